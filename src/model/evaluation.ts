import { z } from 'zod';
import { Failure } from './placement-failure.ts';

export const Trigger = z.enum([
  'job-register',
  'job-deregister',
  'job-scaling',
  'periodic-job',
  'alloc-stop',
  'alloc-failure',
  'node-update',
  'deployment-watcher',
  'queued-allocs',
  'preemption',
  'scheduled',
]);
export type Trigger = z.infer<typeof Trigger>;

export const Evaluation = z.object({
  id: z.string(),
  namespace: z.string(),
  jobId: z.string(),
  type: z.string(),
  priority: z.int(),
  trigger: Trigger,
  status: z.enum(['pending', 'blocked', 'complete', 'canceled']),
  nodeId: z.string().optional(),
  deploymentId: z.string().optional(),
  blockedEval: z.string().optional(),
  /** Set only on a blocked evaluation: the one whose plan left allocations waiting. */
  previousEval: z.string().optional(),
  /** The jobs that the version was held for. */
  heldFor: z.array(z.string()).optional(),
  failures: z.array(Failure),
  jobModifyIndex: z.int(),
  createIndex: z.int(),
  modifyIndex: z.int(),
});
export type Evaluation = z.infer<typeof Evaluation>;
