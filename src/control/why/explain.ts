import type { Permissions } from '../../model/acl.ts';
import { isDone, isEnded } from '../../model/allocation.ts';
import type { JobRef } from '../../model/head.ts';
import { isBatchType, isParameterized, isPeriodic } from '../../model/job-kind.ts';
import { nextLaunch } from '../../model/periodic.ts';
import type { Platform } from '../../platform/platform.ts';
import { groupBy } from '../../scheduler/grouping.ts';
import { readLeases } from '../../store/leases.ts';
import { counted } from '../../wording/text.ts';
import type { JobView } from '../jobs/job-view.ts';
import { readJobView } from '../jobs/job-view.ts';
import { DEPTHS, type Depth, gather } from './evidence.ts';
import type { Evidence, Finding } from './finding.ts';
import { consumers } from './findings/consumers.ts';
import { unscheduledFinding } from './findings/unscheduled.ts';
import { explainHeld } from './held.ts';
import { ADVICE, FINDERS, IN_PROGRESS, NOTES } from './list.ts';
import { command, lasting } from './phrases.ts';

export interface GroupExplanation {
  name: string;
  desired: number;
  running: number;
  /** What stands in the way, and then what is only worth knowing. */
  findings: Finding[];
}

export interface Explanation {
  healthy: boolean;
  /** The answer in one line. */
  summary: string;
  /** The finding that the summary tells of. */
  chief?: Finding;
  groups: GroupExplanation[];
}

async function examine(evidence: Evidence, advises: boolean) {
  const { group, desired, running, view } = evidence;
  const [problems, notes, advice]: [Finding[], Finding[], Finding[]] = [[], [], []];
  const counts = { name: group.Name, desired, running, problems, notes, advice };
  if (view.head.stop) return { ...counts, notes: await consumers(evidence), troubled: false };
  for (const finder of FINDERS) problems.push(...(await finder(evidence)));
  const troubled = problems.length > 0;
  for (const finder of IN_PROGRESS) if (problems.length === 0) problems.push(...(await finder(evidence)));
  for (const finder of NOTES) notes.push(...(await finder(evidence)));
  if (advises && problems.length === 0) for (const finder of ADVICE) advice.push(...(await finder(evidence)));
  return { ...counts, troubled };
}

function whenStopped({ allocations }: JobView): string {
  const left = allocations.filter((each) => !isEnded(each)).length;
  const exiting = left > 0 ? `, with ${counted(left, 'allocation')} still to exit` : '';
  return `is stopped${exiting}. Run it again to start it.`;
}

const whenPaused = (head: JobRef): string =>
  `is paused. To let it launch again: ${command(head, 'job periodic resume', head.jobId)}.`;

function whenWell({ head, job }: JobView, groups: Evidence[], now: number): string {
  if (isParameterized(job)) return 'is parameterized: it runs when it is dispatched.';
  if (head.paused) return whenPaused(head);
  if (isPeriodic(job)) {
    const next = job.Periodic?.Enabled ? nextLaunch(job.Periodic, now) : undefined;
    return `is periodic, and ${next === undefined ? 'has no launch ahead' : `launches next in ${lasting(next - now)}`}.`;
  }
  const sum = (count: (group: Evidence) => number) => groups.reduce((total, group) => total + count(group), 0);
  const [desired, running] = [sum((group) => group.desired), sum((group) => group.running)];
  if (desired === 0) return 'asks for no allocations: its count is 0.';
  if (isBatchType(head.type)) {
    const done = sum(({ current }) => current.filter(isDone).length);
    return running === 0 ? 'has finished.' : `is healthy: ${running} running, ${done} of ${desired} complete.`;
  }
  return `is healthy: ${running} of ${desired} running.`;
}

/** What stands between a job and healthy, as far as the holder of these permissions may know. */
export async function explainJob(
  platform: Platform,
  view: JobView,
  permissions: Permissions,
  depth: Depth = DEPTHS.full,
): Promise<Explanation> {
  // A launch in line waits for its turn first, however its dependencies stand.
  if (view.head.hold && !view.head.stop && !view.head.queued)
    return explainHeld(platform, view, permissions, (inForce) => explainJob(platform, inForce, permissions, depth));
  const unscheduled = await unscheduledFinding(platform, view.head);
  const ofLaunch = depth.quotes > 0 ? DEPTHS.launch : depth;
  const chiefOf = async (launch: JobView) => (await explainJob(platform, launch, permissions, ofLaunch)).chief;
  const evidence = (await gather(platform, view, permissions, unscheduled ? DEPTHS.glance : depth)).map((each) => ({
    ...each,
    chiefOf,
  }));
  const examined = [];
  // Groups are explained in turn, so that the first ones get the trials.
  for (const each of evidence) examined.push(await examine(each, depth === DEPTHS.full));
  const groups = examined.map(({ name, desired, running, problems, notes, advice }) => ({
    ...{ name, desired, running },
    findings: [...problems, ...notes, ...advice],
  }));

  const id = `"${view.head.jobId}"`;
  if (unscheduled) {
    groups[0]?.findings.unshift(unscheduled);
    return {
      healthy: false,
      summary: `Job ${id} is not being scheduled. ${unscheduled.summary}`,
      chief: unscheduled,
      groups,
    };
  }
  const kinds = groupBy(
    examined.flatMap(({ notes }) => notes),
    ({ kind }) => kind,
  );
  const noted = [...kinds.values()].map(([first]) => ` ${first?.summary}`).join('');
  if (view.head.stop) return { healthy: false, summary: `Job ${id} ${whenStopped(view)}${noted}`, groups };
  const worst = examined.find(({ troubled }) => troubled) ?? examined.find(({ problems }) => problems.length > 0);
  const chief = worst?.problems[0];
  if (!worst || !chief) {
    return { healthy: true, summary: `Job ${id} ${whenWell(view, evidence, platform.clock.now())}${noted}`, groups };
  }
  const subject = groups.length > 1 ? `Group "${worst.name}" of job ${id}` : `Job ${id}`;
  const state = worst.desired > 0 ? `${subject} has ${worst.running} of ${worst.desired} running. ` : '';
  // A schedule is often paused because its launches fail, and that failure is told until a later launch ends.
  const paused = view.head.paused ? ` Job ${id} ${whenPaused(view.head)}` : '';
  return { healthy: false, summary: state + chief.summary + noted + paused, chief, groups };
}

/** The nodes that would be down, were the network not suspected. One read serves a whole list of jobs. */
export const silentNodes = async (platform: Platform): Promise<ReadonlySet<string>> =>
  new Set((await readLeases(platform)).flatMap(({ nodeId, silent, lapsed }) => (silent && !lapsed ? nodeId : [])));

/** A job's health in one line of a list. It runs no planner, and reads only a few allocations' details. */
export async function glanceAtJob(
  platform: Platform,
  ref: JobRef,
  permissions: Permissions,
  silent: ReadonlySet<string>,
) {
  const view = await readJobView(platform, ref);
  if (!view) return undefined;
  const { healthy, chief, groups } = await explainJob(platform, view, permissions, { ...DEPTHS.glance, silent });
  const sum = (count: 'desired' | 'running') => groups.reduce((total, group) => total + group[count], 0);
  return { view, healthy, chief, desired: sum('desired'), running: sum('running') };
}
