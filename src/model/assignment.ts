import { z } from 'zod';
import { Membership } from './gang.ts';
import { AssignedVolume } from './volume-mount.ts';

export const AssignedPort = z.object({
  label: z.string(),
  value: z.int(),
  /** The job's `to`: absent for none, -1 for the same as `value`. */
  to: z.int().optional(),
  address: z.string(),
  dynamic: z.boolean(),
  /** The job's `ignore_collision`: the port is not claimed. */
  shared: z.boolean().optional(),
  /** Set for a port from the old task-level `resources { network }`. */
  task: z.string().optional(),
});
export type AssignedPort = z.infer<typeof AssignedPort>;

/** The part of a claim that its agent sees: what to run, or to stop. */
export const Assignment = z.object({
  allocId: z.uuid(),
  namespace: z.string(),
  jobId: z.string(),
  /** With `version`, this names one immutable job. An in-place update changes `version`. */
  incarnation: z.string(),
  version: z.int(),
  group: z.string(),
  index: z.int(),
  /** Once `stop`, it never returns to `run`. */
  desired: z.enum(['run', 'stop']),
  skipShutdownDelay: z.boolean().optional(),
  ports: z.array(AssignedPort),
  volumes: z.array(AssignedVolume).optional(),
  /** Cores for tasks that ask for `cores`, dealt out in the order of the tasks. */
  cores: z.array(z.int()).optional(),
  /** Whether tasks may use memory up to `memory_max`. Without it, `memory` is the limit. */
  oversubscribed: z.boolean().optional(),
  /** Allocations on this node that must be gone for good before this one starts. */
  follows: z.array(z.uuid()).optional(),
  /** The allocation that this one replaces, for a sticky disk. */
  previous: z.uuid().optional(),
  /** A new deployment asks for a new verdict on health, by the group's `update` block. */
  deploymentId: z.string().optional(),
  /** The allocation replaces a drained one, so the drain waits for a verdict by the group's `migrate` block. */
  migrated: z.boolean().optional(),
  canary: z.boolean().optional(),
  /** A number above the last lets the allocation restart for changed templates, and asks that it be healthy after. */
  turn: z.int().optional(),
  /**
   * The allocation was replaced while its node was down. What runs goes on, and nothing starts until a pass has chosen
   * between the two.
   */
  superseded: z.boolean().optional(),
  gang: Membership.optional(),
});
export type Assignment = z.infer<typeof Assignment>;
