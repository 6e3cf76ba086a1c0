import { z } from 'zod';
import { holdsOf } from './allocation.ts';
import type { Amounts } from './amounts.ts';
import { AssignedPort, Assignment } from './assignment.ts';

/** A stray is an allocation that runs on a node and has no claim, as after the table is restored to an earlier time. */

/** Bounds what a node can say of one stray, so that its row stays small and one update of a ledger holds it. */
const MAX_NAME = 512;
const MAX_EXCLUSIVE = 89;
const MAX_VOLUME_ID = 128;
const MAX_VOLUMES = 40;
const name = z.string().min(1).max(MAX_NAME);
const amount = z.int32().min(0);

/** What an agent says of a stray. */
export const StrayReport = Assignment.pick({ allocId: true, oversubscribed: true, canary: true })
  .extend({
    namespace: name,
    jobId: name,
    incarnation: name,
    version: amount,
    group: name,
    index: amount,
    ports: z.array(AssignedPort),
    cores: z.array(amount).optional(),
    cpu: amount,
    memory: amount,
    disk: amount,
    /** The IDs of its volumes, in its namespace. */
    volumes: z.array(z.string().min(1).max(MAX_VOLUME_ID)).max(MAX_VOLUMES).optional(),
  })
  .refine(({ ports, cores = [] }) => ports.length + cores.length <= MAX_EXCLUSIVE);
export type StrayReport = z.infer<typeof StrayReport>;

export const Stray = z.object({
  ...StrayReport.shape,
  nodeId: z.string(),
  /** Only an operator's order, or a drain's deadline, makes it `stop`. */
  desired: z.enum(['run', 'stop']),
  /** The sequence of the sync that told of it. No earlier sync can say that it has gone. */
  sequence: z.int(),
});
export type Stray = z.infer<typeof Stray>;

/** A stray is booked in its node's ledger as a claim is, but counted apart. */
export function strayHolds(stray: StrayReport): Amounts {
  const { claims: _, ...holds } = holdsOf(stray);
  return { ...holds, strays: 1 };
}
