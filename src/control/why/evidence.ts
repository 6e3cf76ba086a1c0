import pMap from 'p-map';
import type { Permissions } from '../../model/acl.ts';
import { type Allocation, clientStatus, healthOf, isDone, isEnded, isLive } from '../../model/allocation.ts';
import type { Job, TaskGroup } from '../../model/job.ts';
import { isBatchType, isParent, isSystemType } from '../../model/job-kind.ts';
import type { Platform } from '../../platform/platform.ts';
import { groupBy } from '../../scheduler/grouping.ts';
import type { Unplaced } from '../../scheduler/place/failure.ts';
import { lastOf } from '../../scheduler/reconcile/vacancy.ts';
import { untilFresh } from '../../store/core/access.ts';
import { getDetails } from '../../store/details.ts';
import { dryRun, rehearse } from '../jobs/dry-run.ts';
import type { JobView } from '../jobs/job-view.ts';
import { stateOf } from '../scheduling/job-state.ts';
import type { Evidence } from './finding.ts';

/** How much an answer may cost. Each sampled allocation is a read, and each trial one or two runs of the planner. */
export const DEPTHS = {
  /** The depth for a list of jobs. */
  glance: { samplePerGroup: 2, samplePerJob: 10, plans: false, trials: 0 },
  full: { samplePerGroup: 100, samplePerJob: 500, plans: true, trials: 8 },
};
export type Depth = (typeof DEPTHS)[keyof typeof DEPTHS];

const READS_AT_ONCE = 16;
/** A task that crashed this lately is likely to be between two crashes. */
export const RECENT_RESTART_MS = 60_000;

function currentOf({ head }: JobView, group: TaskGroup, allocations: Allocation[], now: number): Allocation[] {
  const system = isSystemType(head.type);
  const places = groupBy(allocations, (each) => (system ? each.nodeId : `${each.index} ${each.canary ?? false}`));
  return [...places.values()].flatMap((history) => {
    const live = history.filter(isLive);
    const last = lastOf(history);
    if (live.length > 0 || !last) return live;
    // A reschedule whose time has passed is not shown: the node no longer takes the job, or the planner's failure
    // speaks for it.
    if (system && (last.rescheduleAt ?? now) < now) return [];
    const counts = last.version === head.version || (last.rescheduleAt !== undefined && !last.canary);
    return counts && last.desired === 'run' && last.index < group.Count && last.report?.status !== 'lost' ? [last] : [];
  });
}

const hasChecks = (group: TaskGroup): boolean =>
  [group, ...group.Tasks].some(({ Services }) => Services.some(({ Checks }) => Checks.length > 0));

/** Only the details say whether a check passes, so a group with checks is sampled even when it looks well. */
function suspectsOf({ view, group, allocations, current, deployment, now }: Omit<Evidence, 'sample'>): Allocation[] {
  const looksWell = (each: Allocation) =>
    each.report?.status === 'running' &&
    (each.deploymentId === undefined || healthOf(each) === true) &&
    each.report.tasks.every((task) => task.state !== 'pending' && now - (task.lastRestartAt ?? 0) > RECENT_RESTART_MS);
  const open = current.filter((each) => each.report && !(isBatchType(view.head.type) && isDone(each)));
  // A failed deployment stops its canaries, which alone know why it failed.
  const culprits = allocations.filter(
    (each) => deployment?.status === 'failed' && each.deploymentId === deployment.id && healthOf(each) === false,
  );
  const suspects = [...open.filter((each) => !looksWell(each)), ...culprits, ...(hasChecks(group) ? open : [])];
  return [...new Set(suspects)].filter((each) => isEnded(each) || each.disconnectedAt === undefined);
}

function planNow(platform: Platform, view: JobView): Promise<Unplaced[]> {
  const rows = { ...view, allocations: [...view.allocations, ...view.earlier] };
  return untilFresh(platform, async () => (await rehearse(platform, await stateOf(platform, rows, []))).unplaced);
}

/** A dry run shows only the first step of a rollout, so a second replaces all that runs at once. */
async function fits(platform: Platform, changed: Job, { Name }: TaskGroup, replaces: boolean): Promise<boolean> {
  const TaskGroups = changed.TaskGroups.map((each) => (each.Name === Name ? { ...each, Update: null } : each));
  for (const job of replaces ? [changed, { ...changed, TaskGroups }] : [changed]) {
    if ((await dryRun(platform, job)).failures.some(({ group }) => group === Name)) return false;
  }
  return true;
}

/** Gathers the evidence for each group, in the job's order. */
export async function gather(platform: Platform, view: JobView, permissions: Permissions, depth: Depth) {
  const { head, job, failures } = view;
  const now = platform.clock.now();
  const plan = depth.plans && failures.length > 0 && !head.stop ? await planNow(platform, view) : undefined;
  const deployment = view.deployments.find(({ version }) => version === head.version);
  const byGroup = groupBy(view.allocations, ({ group }) => group);
  let { trials, samplePerJob: unsampled } = depth;

  const groups = job.TaskGroups.map((group) => {
    const allocations = byGroup.get(group.Name) ?? [];
    const current = currentOf(view, group, allocations, now);
    const unplaced = plan?.find((each) => each.failure.group === group.Name);
    const failure = plan ? unplaced?.failure : failures.find((each) => each.group === group.Name);
    // A node whose update is blocked is counted already.
    const unplacedNodes = unplaced?.asks.filter(({ reason }) => reason !== 'update').length ?? failure?.count ?? 0;
    const wanted = isSystemType(head.type) ? current.length + unplacedNodes : group.Count;
    const known = {
      ...{ platform, permissions, now, view, group, allocations, current, deployment, failure, unplaced },
      rollout: deployment?.groups.find(({ name }) => name === group.Name),
      desired: head.stop || isParent(job) ? 0 : wanted,
      running: current.filter((each) => clientStatus(each) === 'running' && !each.canary).length,
      fits: async (changed: Job) => trials-- > 0 && fits(platform, changed, group, current.length > 0),
    };
    const suspects = head.stop ? [] : suspectsOf(known).slice(0, Math.min(unsampled, depth.samplePerGroup));
    unsampled -= suspects.length;
    return { known, suspects };
  });

  const sampled = groups.flatMap(({ suspects }) => suspects);
  const read = await pMap(sampled, ({ id }) => getDetails(platform, id), { concurrency: READS_AT_ONCE });
  const details = new Map(sampled.map((allocation, at) => [allocation, read[at]]));
  return groups.map(
    ({ known, suspects }): Evidence => ({
      ...known,
      sample: suspects.map((allocation) => ({ tasks: [], checks: [], ...details.get(allocation), allocation })),
    }),
  );
}
