import { type Allocation, healthOf, isLive } from '../model/allocation.ts';
import { awaitsPromotion, type Deployment, type GroupRollout, withProgress } from '../model/deployment.ts';
import type { Version } from '../model/head.ts';
import { isSameJob } from '../model/job.ts';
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
  if (!culprits.some((group) => group.autoRevert)) return ended;
  const version = lastStable(state)?.version;
  const stable = version === undefined ? undefined : state.specs.get(version);
  if (version === undefined || !stable) return { ...ended, noRevert: { code: 'no-stable-version' } };
  // Going back to the same job would fail the same way, for ever.
  return isSameJob(stable, state.job)
    ? { ...ended, noRevert: { code: 'same-job', version } }
    : { ...ended, revertTo: version };
}

function healthyCanaries(deployment: Deployment, allocations: readonly Allocation[]): (group: GroupRollout) => number {
  const good = (each: Allocation) =>
    each.canary && each.deploymentId === deployment.id && isLive(each) && healthOf(each);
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

/** Counts again, and restarts a group's deadline whenever one more allocation has become healthy. */
function recounted(stored: Deployment, allocations: readonly Allocation[], now: number): Deployment {
  const deployment = withProgress(stored, allocations);
  if (deployment.status !== 'running') return deployment;
  const canaries = healthyCanaries(deployment, allocations);
  const groups = deployment.groups.map((group, at) => {
    const waiting = awaitsPromotion(group)
      ? canaries(group) < group.desiredCanaries
      : group.healthy < group.desiredTotal;
    if (!waiting || group.placed === 0 || group.progressDeadlineMs === 0)
      return { ...group, requireProgressBy: undefined };
    const progressed = group.healthy > (stored.groups[at]?.healthy ?? 0);
    const deadline = progressed ? undefined : group.requireProgressBy;
    return { ...group, requireProgressBy: deadline ?? now + group.progressDeadlineMs };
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
  const done = deployment.groups.every((group) => !awaitsPromotion(group) && group.healthy >= group.desiredTotal);
  if (deployment.status !== 'running' || !done) return deployment;
  return { ...deployment, status: 'successful' };
}
