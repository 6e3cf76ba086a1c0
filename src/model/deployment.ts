import { z } from 'zod';
import { type Allocation, healthOf, isHealthyNow, isLive } from './allocation.ts';

export const GroupRollout = z.object({
  name: z.string(),
  desiredTotal: z.int(),
  desiredCanaries: z.int(),
  promoted: z.boolean(),
  /** The last promoted version. Until promotion, it replaces what stops or fails. */
  baseVersion: z.int().optional(),
  autoRevert: z.boolean(),
  autoPromote: z.boolean(),
  progressDeadlineMs: z.number(),
  /** When the next allocation must be healthy. Absent while the group is not waiting for any. */
  requireProgressBy: z.number().optional(),
  /** The most allocations that have been proven at once. Only a rise in this is progress. */
  mostProven: z.int().optional(),
  /** This and the fields below are counted from the allocations, by `withProgress`. */
  placed: z.int(),
  healthy: z.int(),
  unhealthy: z.int(),
  canaries: z.array(z.string()),
});
export type GroupRollout = z.infer<typeof GroupRollout>;

export const Deployment = z.object({
  id: z.string(),
  namespace: z.string(),
  jobId: z.string(),
  incarnation: z.string(),
  version: z.int(),
  status: z.enum(['running', 'paused', 'successful', 'failed', 'cancelled']),
  /** Why the deployment failed or was cancelled. */
  cause: z.enum(['unhealthy', 'progress-deadline', 'operator', 'job-stopped', 'newer-version']).optional(),
  /** Why a failed deployment with `auto_revert` does not roll back. */
  noRevert: z
    .discriminatedUnion('code', [
      z.object({ code: z.literal('no-stable-version') }),
      z.object({ code: z.literal('same-job'), version: z.int() }),
    ])
    .optional(),
  /** The stable version that this failed deployment rolls back to. */
  revertTo: z.int().optional(),
  groups: z.array(GroupRollout),
  jobModifyIndex: z.int(),
  createIndex: z.int(),
  modifyIndex: z.int(),
});
export type Deployment = z.infer<typeof Deployment>;

export const isActive = ({ status }: Deployment): boolean => status === 'running' || status === 'paused';

export const awaitsPromotion = (group: GroupRollout): boolean => group.desiredCanaries > 0 && !group.promoted;

/** Counts an active deployment's allocations afresh. A finished one keeps the counts that it ended with. */
export function withProgress(deployment: Deployment, allocations: Iterable<Allocation>): Deployment {
  if (!isActive(deployment)) return deployment;
  const groups = new Map(
    deployment.groups.map((group): [string, GroupRollout] => [
      group.name,
      { ...group, placed: 0, healthy: 0, unhealthy: 0, canaries: group.promoted ? group.canaries : [] },
    ]),
  );
  for (const allocation of allocations) {
    const group = allocation.deploymentId === deployment.id ? groups.get(allocation.group) : undefined;
    if (!group) continue;
    const health = healthOf(allocation);
    const present = isLive(allocation) && allocation.disconnectedAt === undefined;
    group.placed++;
    if (health === false) group.unhealthy++;
    else if (present && isHealthyNow(allocation)) group.healthy++;
    if (allocation.canary && present && !group.promoted) group.canaries.push(allocation.id);
  }
  for (const group of groups.values()) group.canaries = group.canaries.toSorted();
  return { ...deployment, groups: [...groups.values()] };
}
