import { z } from 'zod';
import { Trigger } from './evaluation.ts';

/** Why a job needs a pass. */
export const Cause = z.discriminatedUnion('kind', [
  /** Someone holds this evaluation's ID and waits for it. */
  z.object({
    kind: z.literal('evaluation'),
    evalId: z.string(),
    trigger: Trigger,
    /** An operator has deleted the evaluation. What it asked for is still done, and is not recorded under its ID. */
    deleted: z.boolean().optional(),
    forceReschedule: z.boolean().optional(),
    stop: z.object({ allocId: z.string(), skipShutdownDelay: z.boolean() }).optional(),
  }),
  /** Written in the transaction that ends these allocations, so a pass reads until it sees them ended. */
  z.object({ kind: z.literal('ended'), nodeId: z.string(), allocIds: z.array(z.string()) }),
  z.object({ kind: z.literal('health'), nodeId: z.string() }),
  z.object({ kind: z.literal('node'), nodeId: z.string() }),
  /** The node has room. `place` is this job's place in the line, from which the offer goes on. */
  z.object({ kind: z.literal('wake'), nodeId: z.string(), place: z.string() }),
  /** The quota has room, and `place` is as for `wake`. */
  z.object({ kind: z.literal('quota'), quota: z.string(), place: z.string() }),
  z.object({ kind: z.literal('preempted'), allocId: z.string(), by: z.string() }),
  /** The job's queue has changed. A launch that changed it names the row, and prompts under a shard of its own. */
  z.object({ kind: z.literal('queue'), shard: z.int().optional(), row: z.string().optional() }),
  /** Another job has begun to wait for this one. */
  z.object({ kind: z.literal('awaited') }),
  /** A job that this one waited for is ready, and has deleted this one's row. */
  z.object({ kind: z.literal('freed') }),
  z.object({ kind: z.literal('timer') }),
  /** A pass asks for another: to go on with a long plan, or to look again just after blocking. */
  z.object({ kind: z.literal('again') }),
  z.object({ kind: z.literal('collect') }),
]);
export type Cause = z.infer<typeof Cause>;

/** A pending row. One of the same cause overwrites it, which bounds the work that a job can have queued. */
export const Prompt = z.object({
  namespace: z.string(),
  jobId: z.string(),
  cause: Cause,
  /** A pass deletes the row only if its token is still the one that the pass read. */
  token: z.string(),
  at: z.number(),
});
export type Prompt = z.infer<typeof Prompt>;

/** Values of a node's attribute that a distinct constraint allows the job no more of. `null` is a node without it. */
export const SpentValues = z.object({ attribute: z.string(), values: z.array(z.string().nullable()) });
export type SpentValues = z.infer<typeof SpentValues>;

/** Room that would help one group of a blocked job. Empty `holds` means that any room might. */
export const WantedRoom = z.object({
  group: z.string(),
  version: z.int(),
  holds: z.record(z.string(), z.number()),
  /** The group may preempt claims of this priority or less, so their room counts as free. */
  preemptsUpTo: z.int().optional(),
  /** The group is being updated, so the room of the job's own claims counts as free. */
  replaces: z.boolean().optional(),
  spent: z.array(SpentValues).optional(),
  /** Room that is reserved for a gang ahead of the job is of no use to the group. */
  behindGang: z.boolean().optional(),
});
export type WantedRoom = z.infer<typeof WantedRoom>;

export const Blocked = z.object({
  namespace: z.string(),
  jobId: z.string(),
  incarnation: z.string(),
  /** The blocked evaluation, which says why the job waits. */
  evalId: z.string(),
  /** The room that would help. Absent when there is too much to list. */
  needs: z.array(WantedRoom).optional(),
  /** For a system job, the short IDs of the nodes that it waits on. Absent for any node. */
  nodes: z.array(z.string()).optional(),
});
export type Blocked = z.infer<typeof Blocked>;
