import { type Allocation, isEnded } from '../../model/allocation.ts';
import type { Head } from '../../model/head.ts';
import { incidentOf } from '../../model/incident.ts';
import type { Job, Periodic } from '../../model/job.ts';
import { periodicId } from '../../model/launch.ts';
import { latestLaunch, nextLaunch } from '../../model/periodic.ts';
import type { Failure } from '../../model/placement-failure.ts';
import { type Run, type RunStatus, runOfAllocation, statusOfAllocation } from '../../model/run.ts';
import { timeOfIndex } from '../../model/stamp.ts';
import type { Platform } from '../../platform/platform.ts';
import type { Operation } from '../../platform/table.ts';
import { stagesOf } from '../../scheduler/dependencies.ts';
import { awaitVisible } from '../../store/core/access.ts';
import { putUnsent } from '../../store/outbox.ts';
import { getRunOf, putRun, runKeyOf } from '../../store/runs.ts';

/** The records of launches, and of work that never had a node. */

/** What decides a launch's outcome, if its allocations differ. */
const WORST_FIRST: readonly RunStatus[] = ['failed', 'lost', 'stopped', 'running', 'pending', 'complete'];

export function unplacedOf(failures: readonly Failure[]): Run['unplaced'] {
  const count = failures.reduce((sum, failure) => sum + failure.count, 0);
  return count > 0 ? { count, reason: failures[0]?.reasons[0] } : undefined;
}

/** Of the last attempt in each place, the one that went worst. A place whose next attempt never came keeps its last. */
function tellingOf(allocations: readonly Allocation[]): Allocation | undefined {
  const rank = (each: Allocation) => WORST_FIRST.indexOf(statusOfAllocation(each));
  const newestFirst = allocations.toSorted((a, b) => b.createIndex - a.createIndex);
  return newestFirst.filter(({ next }) => next === undefined).sort((a, b) => rank(a) - rank(b))[0] ?? newestFirst[0];
}

/** The allocation's record, which was written with its end and so may not be visible yet. */
async function recordOf(platform: Platform, allocation: Allocation): Promise<Run> {
  if (!isEnded(allocation) || !allocation.recorded) return runOfAllocation(allocation);
  const read = () => getRunOf(platform, allocation);
  return (
    (await read()) ?? (await awaitVisible(platform, [runKeyOf(allocation)]).then(read)) ?? runOfAllocation(allocation)
  );
}

/** A launch as it stands. */
export function launchRun(
  head: Head,
  allocations: readonly Allocation[],
  failures: readonly Failure[],
  telling?: Run,
): Run {
  const { namespace, jobId, parent, version } = head;
  const starts = allocations.flatMap(({ report }) => report?.tasks.flatMap(({ startedAt }) => startedAt ?? []) ?? []);
  const ends = allocations.map(({ endedAt }) => endedAt ?? 0);
  const unplaced = unplacedOf(failures);
  const isUndone = !telling || (unplaced !== undefined && telling.status === 'complete');
  const outcome = isUndone ? (head.stop && !unplaced ? 'stopped' : 'unplaced') : telling.status;
  return {
    kind: 'launch',
    ...{ namespace, jobId, parentId: parent?.jobId, version, unplaced },
    // An allocation that was stopped on a node that is down has not ended, and its launch does not wait for it.
    status: head.status !== 'dead' ? head.status : outcome === 'pending' || outcome === 'running' ? 'lost' : outcome,
    createdAt: Math.floor(timeOfIndex(head.createIndex)),
    startedAt: starts.length > 0 ? starts.reduce((a, b) => Math.min(a, b)) : undefined,
    endedAt: head.status === 'dead' ? ends.reduce((a, b) => Math.max(a, b), head.statusAt) : 0,
    allocation: telling?.allocation,
    allocations: allocations.length,
    cutOff: head.cutOff,
  };
}

export function openLaunch(head: Head, allocations: readonly Allocation[], failures: readonly Failure[]): Run {
  const telling = tellingOf(allocations.filter((each) => !isEnded(each))) ?? tellingOf(allocations);
  return launchRun(head, allocations, failures, telling && runOfAllocation(telling));
}

export async function endedLaunch(
  platform: Platform,
  records: { head: Head; job: Job; allocations: readonly Allocation[] },
  failures: readonly Failure[],
): Promise<Run> {
  const { head, allocations } = records;
  const telling = tellingOf(allocations);
  const run = launchRun(head, allocations, failures, telling && (await recordOf(platform, telling)));
  // Only the job can tell whether work is left that never had an allocation, as a later group's or one without room.
  const isWhole = [...stagesOf(records).values()].every((stage) => stage === 'succeeded');
  if (run.status === 'complete' && head.stop && !isWhole) return { ...run, status: 'stopped', allocation: undefined };
  // A job whose counts are all 0 has nothing to do.
  return !telling && !head.stop && isWhole ? { ...run, status: 'complete' } : run;
}

function unmade({ namespace, jobId }: Head, at: number, now: number) {
  return {
    kind: 'launch',
    namespace,
    jobId: periodicId(jobId, at),
    parentId: jobId,
    createdAt: at,
    endedAt: now,
  } as const;
}

/** Without `overlaps`, the job's queue was full. */
export const skippedLaunch = (parent: Head, at: number, overlaps: string | undefined, now: number): Operation =>
  putRun({ ...unmade(parent, at, now), status: 'skipped', overlaps });

/** One record for the times that were due before `latest`, and that no pass came for. */
export function missedLaunches(parent: Head, periodic: Periodic, latest: number, now: number): Operation[] {
  const first = nextLaunch(periodic, parent.launchedUpTo ?? now);
  if (first === undefined || first >= latest) return [];
  const missedUpTo = latestLaunch(periodic, first, latest - 1);
  return [
    putRun({ ...unmade(parent, first, now), status: 'missed', missedUpTo }),
    missIncident(parent, 'late', first, now),
  ];
}

/** Tells people that the launch which was due at a time was not made. */
export const missIncident = (
  { namespace, jobId }: Head,
  cause: 'overlap' | 'late' | 'queue-full',
  dueAt: number,
  now: number,
) => putUnsent(incidentOf(now, { type: 'launch.missed', namespace, jobId, cause, dueAt }));
