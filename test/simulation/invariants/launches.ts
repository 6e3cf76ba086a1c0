import { isLive } from '../../../src/model/allocation.ts';

/** Checks a child that its parent's schedule has just launched. A forced launch may overlap, and so may race with one. */
export function* checkLaunch(witness, child) {
  const { mirror } = witness;
  const parent = mirror.head(child.parent.jobId);
  const launch = `${parent.incarnation}/${child.jobId}`;
  if (witness.launched.has(launch)) yield ['writer', `${child.jobId} is launched twice`];
  if (parent.stop) yield ['writer', `${child.jobId} is launched by a job that is stopped`];
  if (parent.paused) yield ['a pause is kept', `${child.jobId} is launched by a job that is paused`];
  const busy = mirror
    .all('allocation')
    .find((each) => isLive(each) && witness.launched.has(`${parent.incarnation}/${each.jobId}`));
  if (busy && mirror.spec(parent).Periodic.ProhibitOverlap)
    yield ['prohibit_overlap is kept', `${child.jobId} is launched while ${busy.jobId} runs`];
  witness.launched.add(launch);
}
