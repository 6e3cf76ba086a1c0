import { type Allocation, isDone, isLive, isUp } from '../model/allocation.ts';
import type { CutOff, Stage, Standing } from '../model/dependencies.ts';
import { type Deployment, isActive } from '../model/deployment.ts';
import { excerptOf } from '../model/excerpt.ts';
import type { Head } from '../model/head.ts';
import type { Job, TaskGroup } from '../model/job.ts';
import { isBatchType, isParent, isSystemType } from '../model/job-kind.ts';
import { keepsJobRunning } from '../model/job-status.ts';
import { latestFormation, mayBeExcused } from './gang/formation.ts';
import { groupBy, upsert } from './grouping.ts';
import { rollsOut } from './reconcile/group-update.ts';
import { isRetried, nextAttempt } from './reconcile/reschedule.ts';
import { lastOf } from './reconcile/vacancy.ts';
import type { JobState } from './state.ts';

/** What `drover_after` holds back, and what has come far enough to free it. All of it is worked out from the records. */

interface Records {
  head: Head;
  job: Job;
  allocations: readonly Allocation[];
}

const currentOf = <T extends { incarnation: string; version: number }>(head: Head, all: readonly T[]): T[] =>
  all.filter(({ incarnation, version }) => incarnation === head.incarnation && version === head.version);

/** A group's stage by its own allocations of the current version. */
function ownStage(head: Head, group: TaskGroup, all: readonly Allocation[]): Stage {
  // What a gang's members did in an earlier formation is done again.
  const allocations = group.Gang ? (latestFormation(all)?.members ?? []) : all;
  const isExcused = group.Gang && mayBeExcused(allocations);
  const system = isSystemType(head.type);
  const places = [...groupBy(allocations, (each) => (system ? each.nodeId : String(each.index))).values()];
  const open = places.filter((history) => !history.some(isDone));
  const isSpent = (last: Allocation | undefined) =>
    last?.desired === 'run' &&
    last.report?.status === 'failed' &&
    !isRetried(head, last) &&
    !(group.ReschedulePolicy && nextAttempt(group.ReschedulePolicy, last));
  if (!isExcused && open.some((history) => isSpent(lastOf(history)))) return 'failed';
  if (allocations.some(keepsJobRunning)) return 'running';
  // A sysbatch job has no count that would miss a node on which it failed, and where a retry could not be placed.
  const isOwed = system && open.some((history) => lastOf(history)?.report?.status === 'failed');
  return !isOwed && places.length - open.length >= group.Count ? 'succeeded' : 'pending';
}

/** The stage of each group of a batch job. */
export function stagesOf({ head, job, allocations }: Records): Map<string, Stage> {
  const groups = new Map(job.TaskGroups.map((group) => [group.Name, group]));
  const byGroup = groupBy(currentOf(head, allocations), (each) => each.group);
  const stages = new Map<string, Stage>();
  const stageOf = (name: string): Stage | undefined => {
    const group = groups.get(name);
    return group && upsert(stages, name, () => judge(group));
  };
  const judge = (group: TaskGroup): Stage => {
    const own = byGroup.get(group.Name) ?? [];
    // A group that has begun is never held again.
    const before = own.length > 0 ? [] : group.After.map(stageOf);
    if (before.some((stage) => stage === 'failed' || stage === 'skipped')) return 'skipped';
    return head.hold || before.some((stage) => stage !== 'succeeded') ? 'held' : ownStage(head, group, own);
  };
  for (const name of groups.keys()) stageOf(name);
  return stages;
}

export const ordersGroups = (job: Job): boolean => job.TaskGroups.some(({ After }) => After.length > 0);

/** The groups of which nothing may run yet. */
export function heldGroups(records: Records): Set<string> {
  const stages = ordersGroups(records.job) ? [...stagesOf(records)] : [];
  return new Set(stages.flatMap(([name, stage]) => (stage === 'held' || stage === 'skipped' ? name : [])));
}

export function cutOffOf(records: Records): CutOff | undefined {
  if (!ordersGroups(records.job)) return undefined;
  const stages = stagesOf(records);
  const skipped = records.job.TaskGroups.filter(({ Name }) => stages.get(Name) === 'skipped');
  const failed = skipped.flatMap(({ After }) => After.filter((name) => stages.get(name) === 'failed'));
  if (skipped.length === 0) return undefined;
  return { failed: excerptOf(failed), skipped: excerptOf(skipped.map(({ Name }) => Name)) };
}

/** A held job's head, as it would be had the held version not been submitted. */
export function headInForce(head: Head): Head {
  const version = head.hold?.serving ?? head.version;
  return { ...head, version, hold: undefined, forced: (head.forced ?? 0) > version ? undefined : head.forced };
}

/**
 * The job that the scheduler keeps up. While a version is held, that is the one before it, which is rescheduled, drained
 * and rolled out as ever. With none before it, the job is as good as stopped.
 */
export function inForce(state: JobState): JobState {
  const { hold, stop } = state.head;
  if (!hold || stop) return state;
  const serving = hold.serving === undefined ? undefined : state.specs.get(hold.serving);
  const head = headInForce(state.head);
  return serving ? { ...state, head, job: serving } : { ...state, head: { ...head, stop: true } };
}

function standingOfBatch(records: Records): Standing {
  const stages = [...stagesOf(records).values()];
  if (stages.includes('failed')) return 'failed';
  if (records.head.blocked) return 'blocked';
  if (records.head.status !== 'dead' || stages.includes('running')) return 'running';
  return stages.every((stage) => stage === 'succeeded') ? 'succeeded' : 'failed';
}

/** Whether a main task has yet to start. Its allocation already counts as running while a prestart task does. */
export function isStarting(job: Job, { group, report }: Allocation): boolean {
  const tasks = job.TaskGroups.find(({ Name }) => Name === group)?.Tasks ?? [];
  const isMain = (name: string) => tasks.some(({ Name, Lifecycle }) => Name === name && !Lifecycle);
  return (
    (report?.status ?? 'pending') === 'pending' ||
    (report?.tasks ?? []).some(({ name, state, restarts }) => state === 'pending' && restarts === 0 && isMain(name))
  );
}

function standingOfService({ head, job, allocations }: Records, deployments: readonly Deployment[]): Standing {
  const [deployment] = currentOf(head, deployments);
  if (deployment?.status === 'failed') return 'failed';
  // A version that is rolled out has no deployment until its first pass.
  if (deployment ? isActive(deployment) : job.TaskGroups.some(rollsOut)) return 'deploying';
  if (!deployment && head.status === 'pending') return head.blocked ? 'blocked' : 'deploying';
  const reachable = currentOf(head, allocations).filter((each) => isLive(each) && each.disconnectedAt === undefined);
  const byGroup = groupBy(reachable, (each) => each.group);
  const isWhole = ({ Name, Count }: TaskGroup) => (byGroup.get(Name)?.length ?? 0) >= Count;
  if (reachable.length === 0 || !job.TaskGroups.every(isWhole)) return 'unhealthy';
  const started = reachable.filter((each) => !isStarting(job, each));
  if (!started.every(isUp)) return 'unhealthy';
  return started.length < reachable.length ? 'deploying' : 'healthy';
}

/** How a job stands for those that depend on it. */
export function standingOf(records: Records & { deployments: readonly Deployment[] }): Standing {
  const { head, job, deployments } = records;
  if (head.purged) return 'missing';
  if (isParent(job)) return 'launcher';
  if (head.stop) return 'stopped';
  if (head.hold) return 'held';
  return isBatchType(head.type) ? standingOfBatch(records) : standingOfService(records, deployments);
}
