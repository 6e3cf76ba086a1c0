import { type Allocation, clientStatus, isEnded, isLive } from './allocation.ts';
import type { Head, JobStatus, Summary, Version } from './head.ts';
import type { Job } from './job.ts';
import { isBatchType, isParent } from './job-kind.ts';
import type { Failure } from './placement-failure.ts';

/**
 * An allocation that is stopped or replaced on a node that is down may not be heard of for a day, and no job should
 * wait for it.
 */
export const keepsJobRunning = (allocation: Allocation): boolean =>
  isLive(allocation) || (!isEnded(allocation) && allocation.disconnectedAt === undefined);

/** Whether a failed allocation of the current version is yet to be rescheduled. */
export const awaitsAttempt = (head: Head, allocations: readonly Allocation[]): boolean =>
  allocations.some(
    (each) => each.rescheduleAt !== undefined && each.next === undefined && each.version === head.version,
  );

/** A job's status from the allocations of its present incarnation. `unscheduled` says that a pass is still to come. */
export function jobStatus(head: Head, job: Job, allocations: readonly Allocation[], unscheduled: boolean): JobStatus {
  if (allocations.some(keepsJobRunning)) return 'running';
  if (head.stop) return 'dead';
  // A gang is replaced only once such a member is known to be gone, so the job is not over.
  if (allocations.some((each) => each.gang?.open && !isEnded(each) && each.next === undefined)) return 'running';
  if (head.queued || head.hold) return 'pending';
  if (isParent(job) || head.type === 'system') return 'running';
  if (unscheduled || awaitsAttempt(head, allocations) || head.blocked) return 'pending';
  return allocations.length === 0 && !isBatchType(head.type) ? 'running' : 'dead';
}

const NONE = { queued: 0, pending: 0, running: 0, complete: 0, failed: 0, lost: 0, unknown: 0 };
type GroupCounts = typeof NONE;

/** A job's records, of its present incarnation. */
interface Counted {
  head: Head;
  job: Job;
  status: JobStatus;
  versions: readonly Version[];
  allocations: readonly Allocation[];
  failures: readonly Pick<Failure, 'group' | 'count'>[];
}

/** Counts a job's records. A summary is only ever made here, and never raised or lowered, so it cannot drift. */
export function summarise({ head, job, status, versions, allocations, failures }: Counted): Omit<Summary, 'reports'> {
  const groups = new Map<string, GroupCounts>(job.TaskGroups.map((group) => [group.Name, { ...NONE }]));
  const count = (group: string, state: keyof GroupCounts, amount: number) => {
    const counts = groups.get(group) ?? { ...NONE };
    counts[state] += amount;
    groups.set(group, counts);
  };
  for (const allocation of allocations) count(allocation.group, clientStatus(allocation), 1);
  for (const failure of failures) count(failure.group, 'queued', failure.count);
  return {
    status,
    submitIndex: (versions.find(({ version }) => version === head.version) ?? head).jobModifyIndex,
    reportIndex: allocations.reduce((most, { report }) => Math.max(most, report?.index ?? 0), 0),
    groups: [...groups]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([name, { queued, pending, running, complete, failed, lost, unknown }]) => [
        name,
        queued,
        pending,
        running,
        complete,
        failed,
        lost,
        unknown,
      ]),
  };
}
