import { type Allocation, isEnded, isHealthyNow, isLive, isUp, verdictOn } from '../model/allocation.ts';
import { awaitsPromotion, type Deployment, type GroupRollout, withProgress } from '../model/deployment.ts';
import type { Version } from '../model/head.ts';
import { isSameJob } from '../model/job.ts';
import { groupBy } from './grouping.ts';
import { PROBATION_MS } from './probation.ts';
import type { JobState } from './state.ts';

/** How a deployment moves from state to state. */

/** Time spent paused does not count against the deadline. */
export const paused = (deployment: Deployment, pause: boolean): Deployment => ({
  ...deployment,
  status: pause ? 'paused' : 'running',
  groups: deployment.groups.map((group) => ({ ...group, requireProgressBy: undefined })),
});

export function promoted(deployment: Deployment, names?: readonly string[]): Deployment {
  const groups = deployment.groups.map((group) =>
    awaitsPromotion(group) && (names?.includes(group.name) ?? true)
      ? { ...group, promoted: true, requireProgressBy: undefined }
      : group,
  );
  return { ...deployment, groups };
}

/** The version that `auto_revert` would go back to. */
export const lastStable = ({ head, versions }: Pick<JobState, 'head' | 'versions'>): Version | undefined =>
  versions.findLast((each) => each.incarnation === head.incarnation && each.stable);

/** Fails the job's current deployment, and rolls back if any of the groups at fault has `auto_revert`. */
export function failed(
  deployment: Deployment,
  culprits: readonly GroupRollout[],
  state: JobState,
  cause: Deployment['cause'],
): Deployment {
  const ended: Deployment = { ...deployment, status: 'failed', cause };
  // A revert would displace the newer version that is held.
  const isLatest = state.versions.every(
    ({ incarnation, version }) => incarnation !== deployment.incarnation || version <= deployment.version,
  );
  if (!isLatest || !culprits.some((group) => group.autoRevert)) return ended;
  const version = lastStable(state)?.version;
  const stable = version === undefined ? undefined : state.specs.get(version);
  if (version === undefined || !stable) return { ...ended, noRevert: { code: 'no-stable-version' } };
  // Going back to the same job would fail the same way, for ever. A forced version differs by its order to replace.
  return isSameJob(stable, state.job) && (state.head.forced ?? 0) <= version
    ? { ...ended, noRevert: { code: 'same-job', version } }
    : { ...ended, revertTo: version };
}

function healthyCanaries(deployment: Deployment, allocations: readonly Allocation[]): (group: GroupRollout) => number {
  const good = (each: Allocation) =>
    each.canary && each.deploymentId === deployment.id && isLive(each) && isHealthyNow(each);
  const healthy = new Set(allocations.filter(good).map((allocation) => allocation.id));
  return (group) => group.canaries.filter((id) => healthy.has(id)).length;
}

/** Why a deployment cannot be promoted yet. Its counts must be fresh. */
export function promotionObstacle(
  deployment: Deployment,
  allocations: readonly Allocation[],
  names?: readonly string[],
) {
  const unknown = names?.find((name) => !deployment.groups.some((group) => group.name === name));
  if (unknown !== undefined) return `the deployment has no group "${unknown}"`;
  const gated = deployment.groups.filter((group) => awaitsPromotion(group) && (names?.includes(group.name) ?? true));
  if (gated.length === 0) return 'the deployment has no canaries to promote';
  const healthy = healthyCanaries(deployment, allocations);
  const short = gated.find((group) => healthy(group) < group.desiredCanaries);
  return short && `group "${short.name}" has ${healthy(short)} of ${short.desiredCanaries} healthy canaries`;
}

/**
 * Whether an allocation was judged healthy and has not died since. Neither a restart nor the replacement of a dead one
 * adds to the count of these, so a crash loop cannot put a deadline off for ever.
 */
function isProven(allocation: Allocation): boolean {
  const died = isEnded(allocation) && allocation.desired === 'run' && allocation.report?.status !== 'lost';
  return verdictOn(allocation)?.healthy === true && !died;
}

/** Whether a promoted group is healthy, and none of it is still known to its consumers only as a canary. */
function isInService({ id }: Deployment, group: GroupRollout, allocations: readonly Allocation[]): boolean {
  const isAwaited = (each: Allocation) =>
    each.deploymentId === id && each.group === group.name && isUp(each) && verdictOn(each)?.asCanary;
  return group.healthy >= group.desiredTotal && !allocations.some(isAwaited);
}

/**
 * Counts again, and restarts a group's deadline whenever one more allocation is proven. The deadline runs even if
 * nothing could be placed, so that every deployment ends.
 */
function recounted(stored: Deployment, allocations: readonly Allocation[], now: number): Deployment {
  const deployment = withProgress(stored, allocations);
  if (deployment.status !== 'running') return deployment;
  const canaries = healthyCanaries(deployment, allocations);
  const ours = allocations.filter((each) => each.deploymentId === deployment.id);
  const provenIn = groupBy(ours.filter(isProven), (each) => each.group);
  const groups = deployment.groups.map((group) => {
    const proven = provenIn.get(group.name) ?? [];
    const mostProven = Math.max(proven.length, group.mostProven ?? 0);
    const waiting = awaitsPromotion(group)
      ? canaries(group) < group.desiredCanaries
      : !isInService(deployment, group, ours);
    if (!waiting || group.progressDeadlineMs === 0) return { ...group, mostProven, requireProgressBy: undefined };
    const deadline = mostProven > (group.mostProven ?? 0) ? undefined : group.requireProgressBy;
    const grace = proven.some((each) => each.probation) ? PROBATION_MS : 0;
    return { ...group, mostProven, requireProgressBy: deadline ?? now + grace + group.progressDeadlineMs };
  });
  return { ...deployment, groups };
}

/** A deployment before a plan: promoted or failed if that is due, which the plan then acts on. */
export function reviewed(stored: Deployment, allocations: readonly Allocation[], state: JobState, now: number) {
  const deployment = recounted(stored, allocations, now);
  if (deployment.status !== 'running') return deployment;
  const unhealthy = deployment.groups.filter((group) => group.progressDeadlineMs === 0 && group.unhealthy > 0);
  if (unhealthy.length > 0) return failed(deployment, unhealthy, state, 'unhealthy');
  const late = deployment.groups.filter(
    (group) => group.requireProgressBy !== undefined && group.requireProgressBy <= now,
  );
  if (late.length > 0) return failed(deployment, late, state, 'progress-deadline');
  const automatic = deployment.groups.filter(awaitsPromotion).every((group) => group.autoPromote);
  return automatic && !promotionObstacle(deployment, allocations) ? promoted(deployment) : deployment;
}

/** A deployment after a plan, so that success is never said before the last old allocation has been ordered to stop. */
export function concluded(stored: Deployment, allocations: readonly Allocation[], now: number): Deployment {
  const deployment = recounted(stored, allocations, now);
  const done = deployment.groups.every(
    (group) => !awaitsPromotion(group) && isInService(deployment, group, allocations),
  );
  if (deployment.status !== 'running' || !done) return deployment;
  return { ...deployment, status: 'successful' };
}
