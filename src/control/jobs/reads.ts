import { type Allocation, isEnded } from '../../model/allocation.ts';
import type { Evaluation } from '../../model/evaluation.ts';
import type { JobRef, JobStatus } from '../../model/head.ts';
import { isParent } from '../../model/job-kind.ts';
import { timeOfIndex } from '../../model/stamp.ts';
import type { Platform } from '../../platform/platform.ts';
import { listNodeAllocations } from '../../store/allocations.ts';
import { readChildren } from '../../store/children.ts';
import { collect } from '../../store/core/listing.ts';
import { type Details, getSequencedDetails } from '../../store/details.ts';
import { listJobEvaluations } from '../../store/evaluations.ts';
import { getHead } from '../../store/heads.ts';
import { readJobRows } from '../../store/job-rows.ts';
import type { JobView } from './job-view.ts';
import { heldBy } from './queue/hold.ts';

/** Look-ups and lists of what a job owns. None of these decides anything, so they may use the indexes. */

export { findAllocation, getAllocation, listAllocations } from '../../store/allocations.ts';
export type { Child } from '../../store/children.ts';
export { type Details, getDetails } from '../../store/details.ts';
export { getEvaluation, getEvaluations, listEvaluations } from '../../store/evaluations.ts';
export { listHeads } from '../../store/heads.ts';
export { findDeployment, getVersion, listDeployments } from '../../store/job-rows.ts';
export { getScalingEvents } from '../../store/scaling-events.ts';
export { getSpec } from '../../store/specs.ts';

/** A job's allocations and deployments. Unless `all` is set, those from before its last purge are left out. */
export async function readWork(platform: Platform, job: JobRef, all = false) {
  const { head, allocations = [], deployments = [] } = (await readJobRows(platform, job)) ?? {};
  const isListed = ({ incarnation }: { incarnation: string }) => all || incarnation === head?.incarnation;
  return { head, allocations: allocations.filter(isListed), deployments: deployments.filter(isListed) };
}

/** A job's evaluations, newest first. Unless `all` is set, those from before its last purge are left out. */
export async function readEvaluations(platform: Platform, job: JobRef, all = false): Promise<Evaluation[]> {
  const [head, evaluations] = await Promise.all([
    all ? undefined : getHead(platform, job),
    collect(listJobEvaluations(platform, job)),
  ]);
  return evaluations.filter(({ createIndex }) => createIndex >= (head?.createIndex ?? 0));
}

export type LaunchCounts = Record<JobStatus, number>;

export const childrenOf = async (platform: Platform, { head, job }: Pick<JobView, 'head' | 'job'>) =>
  isParent(job) ? readChildren(platform, head) : [];

/** How many of a job's launches have each status. Those that are held are pending. */
export async function countLaunches(platform: Platform, view: Pick<JobView, 'head' | 'job'>): Promise<LaunchCounts> {
  const [children, held] = await Promise.all([childrenOf(platform, view), heldBy(platform, view.head)]);
  const counts = { pending: held, running: 0, dead: 0 };
  for (const { status } of children) counts[status]++;
  return counts;
}

export const allocationsOnNode = (platform: Platform, nodeId: string): Promise<Allocation[]> =>
  collect(listNodeAllocations(platform, nodeId));

/** The events of an allocation's tasks, up to the report that an earlier copy of its record has. No output of a task is in them. */
export async function detailsAsOf(platform: Platform, allocation: Allocation): Promise<Details | undefined> {
  const { id, report, sequence = 0 } = allocation;
  const stored = report && (await getSequencedDetails(platform, id));
  if (!stored) return undefined;
  // Events have their host's times, so they are judged by the report's only if a later one has added to them.
  const until = stored.sequence > sequence && !isEnded(allocation) ? timeOfIndex(report.index) : Infinity;
  const tasks = report.tasks.map((task) => {
    const { events = [] } = stored.details.tasks.find(({ name }) => name === task.name) ?? {};
    return { ...task, events: events.filter(({ at }) => at <= until) };
  });
  return { tasks, checks: [] };
}
