import type { Permissions } from '../../model/acl.ts';
import { type Allocation, clientStatus, isHandingOver, isLive } from '../../model/allocation.ts';
import { awaitsPromotion, type Deployment, isActive } from '../../model/deployment.ts';
import { beginsRelease } from '../../model/head.ts';
import type { Job, TaskGroup } from '../../model/job.ts';
import { isParent, isSystemType } from '../../model/job-kind.ts';
import type { Node } from '../../model/node.ts';
import type { Platform } from '../../platform/platform.ts';
import { groupBy } from '../../scheduler/grouping.ts';
import type { Unplaced } from '../../scheduler/place/failure.ts';
import { lastOf } from '../../scheduler/reconcile/vacancy.ts';
import { needsItsNode } from '../../scheduler/roll.ts';
import { untilFresh } from '../../store/core/access.ts';
import { readBindingStatuses } from '../discovery/bindings/status.ts';
import { dryRun, rehearse } from '../jobs/dry-run.ts';
import type { JobView } from '../jobs/job-view.ts';
import { stateOf } from '../scheduling/job-state.ts';
import { asTheyStand, readLoads } from '../scheduling/loads.ts';
import { viewWithoutFreeText, withoutFreeText } from './discretion.ts';
import type { Evidence } from './finding.ts';
import { isShortOfDisk } from './findings/full-disk.ts';
import { logTail } from './output.ts';
import { culpritsOf, looksWell, readSample, suspectsOf } from './sample.ts';

/**
 * How much an answer may cost. Each sampled allocation is a read, each quoted stdout a few, and each trial one or two
 * runs of the planner.
 */
export const DEPTHS = {
  /** The depth for a list of jobs. */
  glance: { samplePerGroup: 2, samplePerJob: 10, plans: false, trials: 0, quotes: 0, drains: false },
  /** The depth for a job that a node's drain waits for. */
  drain: { samplePerGroup: 0, samplePerJob: 0, plans: false, trials: 0, quotes: 0, drains: true },
  /** The depth for a launch, in the answer about the job that launched it. */
  launch: { samplePerGroup: 2, samplePerJob: 10, plans: false, trials: 0, quotes: 1, drains: false },
  /** The depth for an answer that leaves the cluster. */
  notification: {
    samplePerGroup: 5,
    samplePerJob: 20,
    plans: false,
    trials: 0,
    quotes: 0,
    drains: false,
    discreet: true,
  },
  full: { samplePerGroup: 100, samplePerJob: 500, plans: true, trials: 8, quotes: 10, drains: true },
};
/** A glance reads no node for an allocation that looks well, unless it is told that the node is among the `silent`. */
export type Depth = (typeof DEPTHS)[keyof typeof DEPTHS] & { silent?: ReadonlySet<string> };

/** A pass sets the time of a failed allocation's replacement well within this. */
const NOTICED_WITHIN_MS = 60_000;

const deploymentOf = ({ deployments, head }: JobView) =>
  deployments.findLast(({ version }) => version === head.version);

/** Whether the last allocation in an empty place is the reason that it is empty. */
function explainsVacancy(view: JobView, group: TaskGroup, last: Allocation, now: number): boolean {
  const { head } = view;
  if (last.desired !== 'run' || last.index >= group.Count || last.report?.status === 'lost') return false;
  // A reschedule whose time has passed is not shown: the node no longer takes the job, or the planner's failure speaks
  // for it.
  const dueAt = last.rescheduleAt ?? (head.type === 'system' ? (last.endedAt ?? now) + NOTICED_WITHIN_MS : now);
  if (isSystemType(head.type) && dueAt < now) return false;
  const deployment = deploymentOf(view);
  const rollout = deployment?.groups.find(({ name }) => name === group.Name);
  const gated = rollout !== undefined && awaitsPromotion(rollout);
  if (last.canary && !isSystemType(head.type)) {
    return gated && deployment !== undefined && isActive(deployment) && last.deploymentId === deployment.id;
  }
  // The present version takes an earlier one's empty place at once, unless its rollout holds it back.
  const heldBack = gated || deployment?.status === 'paused' || deployment?.status === 'failed';
  return last.version === head.version || (heldBack && last.rescheduleAt !== undefined);
}

function currentOf(view: JobView, group: TaskGroup, allocations: Allocation[], now: number): Allocation[] {
  const system = isSystemType(view.head.type);
  const places = groupBy(allocations, (each) => (system ? each.nodeId : `${each.index} ${each.canary ?? false}`));
  return [...places.values()].flatMap((history) => {
    const live = history.filter(isLive);
    const last = lastOf(history);
    return live.length === 0 && last && explainsVacancy(view, group, last, now) ? [last] : live;
  });
}

/** The failed deployment of the present version, or the one that this version undid, if the group had not finished it. */
function failedOf(view: JobView, group: TaskGroup): Deployment | undefined {
  const own = deploymentOf(view);
  // Scales that follow a revert belong to it.
  const release = view.versions.findLast(beginsRelease)?.version ?? view.head.version;
  const undone = view.deployments.findLast(
    ({ version, revertTo }) => version === release - 1 && revertTo !== undefined,
  );
  const failed = own?.status === 'failed' ? own : undone;
  const rollout = failed?.groups.find(({ name }) => name === group.Name);
  return rollout && (rollout.healthy < rollout.desiredTotal || awaitsPromotion(rollout)) ? failed : undefined;
}

async function nodesOf(platform: Platform, allocations: Allocation[]): Promise<Map<string, Node>> {
  const ids = [...new Set(allocations.map(({ nodeId }) => nodeId))];
  if (ids.length === 0) return new Map();
  const loads = await asTheyStand(readLoads(platform, ids));
  return new Map([...loads].map(([id, { node }]) => [id, node]));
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

/** The places in which something runs. An original and its replacement count once. */
function runningOf(current: Allocation[], allocations: Allocation[]): number {
  const runs = (each: Allocation) => clientStatus(each) === 'running' && !each.canary;
  const running = current.filter(runs);
  const taken = new Set(running.map(({ index }) => index));
  return (
    running.length + allocations.filter((each) => isHandingOver(each) && runs(each) && !taken.has(each.index)).length
  );
}

/** What the job's own records and the planner say of one group. */
function standingOf(view: JobView, group: TaskGroup, allocations: Allocation[], now: number, plan?: Unplaced[]) {
  const { head, job, failures } = view;
  const deployment = deploymentOf(view);
  const current = currentOf(view, group, allocations, now);
  const unplaced = plan?.find((each) => each.failure.group === group.Name);
  const failure = plan ? unplaced?.failure : failures.find((each) => each.group === group.Name);
  // A node whose update is blocked is counted already.
  const unplacedNodes = unplaced?.asks.filter(({ reason }) => reason !== 'update').length ?? failure?.count ?? 0;
  const wanted = isSystemType(head.type) ? current.length + unplacedNodes : group.Count;
  return {
    ...{ now, view, group, allocations, current, deployment, failure, unplaced },
    rollout: deployment?.groups.find(({ name }) => name === group.Name),
    failed: failedOf(view, group),
    desired: head.stop || isParent(job) ? 0 : wanted,
    running: runningOf(current, allocations),
  };
}

/** Gathers the evidence for each group, in the job's order. */
export async function gather(platform: Platform, read: JobView, permissions: Permissions, depth: Depth) {
  const isDiscreet = 'discreet' in depth;
  const view = isDiscreet ? viewWithoutFreeText(read) : read;
  const { head, job, failures } = view;
  const now = platform.clock.now();
  const plan = depth.plans && failures.length > 0 && !head.stop ? await planNow(platform, view) : undefined;
  const byGroup = groupBy(view.allocations, ({ group }) => group);
  let { trials, quotes, samplePerJob: unsampled } = depth;
  const afford = (allocations: Allocation[]) => {
    const taken = head.stop ? [] : allocations.slice(0, Math.min(unsampled, depth.samplePerGroup));
    unsampled -= taken.length;
    return taken;
  };

  const groups = job.TaskGroups.map((group) => {
    const known = standingOf(view, group, byGroup.get(group.Name) ?? [], now, plan);
    return { known, suspects: afford(suspectsOf(known)), culprits: afford(culpritsOf(known)) };
  });
  const sampled = groups.flatMap(({ suspects, culprits }) => [...suspects, ...culprits]);
  const unwell = sampled.filter((each) => !looksWell(each, now));
  const watched = view.allocations.filter(
    (each) => (isLive(each) || isHandingOver(each)) && (depth.drains || depth.silent?.has(each.nodeId)),
  );
  const serves = job.TaskGroups.some((group) => [group, ...group.Tasks].some(({ Services }) => Services.length > 0));
  const bindings =
    (depth.plans || depth.drains) && serves ? await readBindingStatuses(platform, { namespace: head.namespace }) : [];
  const [details, nodes] = await Promise.all([
    readSample(platform, sampled),
    nodesOf(platform, [...unwell, ...watched, ...view.allocations.filter((each) => needsItsNode(head, each))]),
  ]);
  const detailed = (allocations: Allocation[]) =>
    allocations.flatMap((each) => details.get(each) ?? []).map((each) => (isDiscreet ? withoutFreeText(each) : each));

  return groups.map(({ known, suspects, culprits }): Omit<Evidence, 'chiefOf'> => {
    const all = detailed(suspects.filter((each) => !culprits.includes(each)));
    const shortOfDisk = all.filter((each) => isShortOfDisk(each, nodes.get(each.allocation.nodeId)));
    const rest = all.filter((each) => !shortOfDisk.includes(each));
    return {
      ...known,
      ...{ platform, permissions, isDiscreet, nodes, shortOfDisk, bindings },
      isGlance: !depth.plans,
      sample: rest.filter(({ allocation }) => allocation.version === head.version),
      outdated: rest.filter(({ allocation }) => allocation.version !== head.version),
      culprits: detailed(culprits),
      fits: async (changed) => trials-- > 0 && fits(platform, changed, known.group, known.current.length > 0),
      stdoutOf: async (allocId, task) => (quotes-- > 0 ? logTail(platform, { allocId, task, stream: 'stdout' }) : ''),
    };
  });
}
