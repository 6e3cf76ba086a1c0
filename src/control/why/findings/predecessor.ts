import { type Allocation, allocationIndex, type Claim, isLive, isStopping } from '../../../model/allocation.ts';
import { toMs } from '../../../model/job/duration.ts';
import { isBatchType } from '../../../model/job-kind.ts';
import { timeOfIndex } from '../../../model/stamp.ts';
import { getAllocation } from '../../../store/allocations.ts';
import { getClaim } from '../../../store/claims.ts';
import { getSpec } from '../../../store/specs.ts';
import type { Evidence, Finder } from '../finding.ts';
import { lasting, onNode, type Sighting, sentence, toldOnce } from '../phrases.ts';
import { ownerOf } from './port.ts';

/** Bounds the waiting allocations looked into: each is a few reads, and those of one rollout wait alike. */
const MAX_WAITERS = 5;
const MAX_PREDECESSORS = 5;

/**
 * The latest time by which a predecessor is gone. Tasks that stop side by side are counted one after another, and a
 * node may cap `kill_timeout`.
 */
async function goneBy({ platform, permissions }: Evidence, claim: Claim): Promise<number | undefined> {
  if (!permissions.onJob(claim, 'read-job')) return undefined;
  const [allocation, job] = await Promise.all([
    getAllocation(platform, claim, claim.allocId),
    getSpec(platform, claim),
  ]);
  const group = job?.TaskGroups.find(({ Name }) => Name === claim.group);
  if (!allocation || !group || allocation.desired === 'run' || allocation.report?.awaits) return undefined;
  // A withdrawal can take minutes, and a report marks its end.
  const hasServices = [group, ...group.Tasks].some(({ Services }) => Services.length > 0);
  const since = hasServices ? allocationIndex(allocation) : allocation.modifyIndex;
  const delays = claim.skipShutdownDelay ? [] : [group, ...group.Tasks].map(({ ShutdownDelay }) => ShutdownDelay ?? 0);
  const waits = [...delays, ...group.Tasks.map(({ KillTimeout }) => KillTimeout)];
  return timeOfIndex(since) + toMs(waits.reduce((sum, each) => sum + each, 0));
}

async function wait(evidence: Evidence, allocation: Allocation, awaited: string[], subject: string) {
  const reads = awaited.slice(0, MAX_PREDECESSORS).map((id) => getClaim(evidence.platform, allocation.nodeId, id));
  const claim = (await Promise.all(reads)).find((each) => each !== undefined);
  if (!claim) return [];
  const shared = allocation.ports.filter(({ value }) => claim.ports.some((held) => held.value === value));
  const ports = shared.length > 0 ? ` and free port ${shared.map(({ value }) => value).join(', ')}` : '';
  const left = ((await goneBy(evidence, claim)) ?? Number.NaN) - evidence.now;
  const late = left <= 0;
  const time = left > 0 ? `, which takes at most ${lasting(left)} more` : late ? ', which is overdue' : '';
  const finding = {
    kind: 'predecessor',
    summary: sentence(`${subject} waits for ${ownerOf(evidence, claim)} to exit${ports}${time}`),
    fix: late
      ? `Look on node ${allocation.nodeName} for a poststop task that still runs, or a process that cannot be killed.`
      : 'Wait: it starts by itself. A shorter `kill_timeout` or `shutdown_delay` shortens such waits.',
  };
  return [{ allocation, likeness: `${late}`, finding }] satisfies Sighting[];
}

export const predecessor: Finder = async (evidence) => {
  const { current, allocations, view, desired } = evidence;
  const followers = current.filter(
    (each) => isLive(each) && each.follows?.length && (each.report?.status ?? 'pending') === 'pending',
  );
  // Batch work gets no successor until it is known not to have finished.
  const undecided = isBatchType(view.head.type) && current.length < desired;
  const leaving = undecided ? allocations.filter((each) => isStopping(each) && each.next === undefined) : [];
  const waits = [
    ...followers.slice(0, MAX_WAITERS).map((each) => wait(evidence, each, each.follows ?? [], onNode(each))),
    ...leaving.slice(0, MAX_WAITERS).map((each) => wait(evidence, each, [each.id], 'the next allocation')),
  ];
  return toldOnce((await Promise.all(waits)).flat());
};
