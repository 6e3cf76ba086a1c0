import { isDone } from '../../../src/model/allocation.ts';
import { upsert } from '../../../src/scheduler/grouping.ts';

const PROMISE = 'work keeps its order';

const ofVersion = (mirror, ref) =>
  mirror.allocations(ref).filter((each) => each.incarnation === ref.incarnation && each.version === ref.version);

function isGroupDone(mirror, ref, name) {
  const done = ofVersion(mirror, ref).filter((each) => each.group === name && isDone(each));
  const { Count } = mirror.spec(ref).TaskGroups.find(({ Name }) => Name === name);
  return new Set(done.map(({ index }) => index)).size >= Count;
}

function isReady(mirror, jobId) {
  const head = mirror.head(jobId);
  if (!head || head.stop) return false;
  const { TaskGroups } = mirror.spec(head);
  if (head.type === 'batch') return TaskGroups.every(({ Name }) => isGroupDone(mirror, head, Name));
  const runs = ofVersion(mirror, head).some(({ report }) => report?.status === 'running');
  return runs && (mirror.deployment(head)?.status ?? 'successful') === 'successful';
}

/** Whether a group rightly has too few allocations at rest: it waits for another, or has failed for good. */
export const isExcused = (mirror, head, group) =>
  group.After.some((name) => !isGroupDone(mirror, head, name)) ||
  (group.ReschedulePolicy?.Attempts === 0 &&
    !group.ReschedulePolicy.Unlimited &&
    ofVersion(mirror, head).some(
      (each) =>
        each.group === group.Name &&
        !each.next &&
        each.report?.status === 'failed' &&
        !(each.endedAt <= head.retriedUpTo),
    ));

export const needlessHold = (mirror, head) => mirror.spec(head).After.every((jobId) => isReady(mirror, jobId));

/** Nothing takes on a version before each job that it names has been ready, at some time since its submission. */
export class Order {
  #seenReady = new Map();

  *committed(mirror, records) {
    const readyFor = ({ incarnation, version }) =>
      upsert(this.#seenReady, `${incarnation}/${version}`, () => new Set());
    for (const head of mirror.all('job'))
      for (const jobId of mirror.spec(head)?.After ?? []) if (isReady(mirror, jobId)) readyFor(head).add(jobId);
    for (const { kind, before, after } of records) {
      if (kind !== 'allocation' || !after || before?.version === after.version) continue;
      const early = [
        ...mirror.spec(after).After.filter((jobId) => !readyFor(after).has(jobId)),
        ...mirror.group(after).After.filter((name) => !isGroupDone(mirror, after, name)),
      ];
      if (early.length > 0)
        yield [PROMISE, `${after.jobId}.${after.group} has version ${after.version} before ${early}`];
    }
  }
}
