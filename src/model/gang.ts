import { z } from 'zod';

/** A gang is a group whose allocations all start or none does. One try at running it is a formation. */

/** These bounds keep a roster within one item, and its variables within what a process can be given. */
export const GANG_LIMITS = { members: 1000, ports: 10_000 } as const;

/** What an allocation and its claim say of their formation. */
export const Membership = z.object({
  id: z.uuid(),
  /** Orders a group's formations. */
  serial: z.int(),
  size: z.int(),
  /** Until this is set the member is held: its agent makes it ready, and starts no task. */
  open: z.boolean().optional(),
});
export type Membership = z.infer<typeof Membership>;

/** Where each member of a formation is, by rank. It is written as the formation opens, and never changes. */
export const Roster = z.object({
  id: z.uuid(),
  members: z.array(
    z.object({
      address: z.string(),
      ports: z.array(z.object({ label: z.string(), address: z.string(), value: z.int() })),
    }),
  ),
});
export type Roster = z.infer<typeof Roster>;

const Amounts = z.record(z.string(), z.number());

/** A blocked gang's place among those of its pool. Only the first sets room aside, from the jobs that are behind it. */
export const Reservation = z.object({
  namespace: z.string(),
  jobId: z.string(),
  pool: z.string(),
  /** The job's place among the blocked. */
  place: z.string(),
  nodes: z.array(z.object({ nodeId: z.string(), ranks: z.array(z.int()), holds: Amounts })),
  quota: z.object({ name: z.string(), amounts: Amounts }).optional(),
});
export type Reservation = z.infer<typeof Reservation>;

export const setsRoomAside = ({ nodes, quota }: Reservation): boolean => nodes.length > 0 || quota !== undefined;

/** What a job's head says of its blocked gang. */
export const GangWait = z.object({
  group: z.string(),
  version: z.int(),
  /**
   * - `reserved`: it will fit once batch work has ended, and that room is kept for it.
   * - `in-line`: another gang has the pool's reservation.
   * - `lasting`: work that does not end by itself holds the room.
   * - `never`: it would not fit even on empty nodes, with the whole quota.
   */
  outlook: z.enum(['reserved', 'in-line', 'lasting', 'never']),
  judgedAt: z.number(),
  /** Names the job's reservation, if it has one. */
  row: z.object({ pool: z.string(), place: z.string() }).optional(),
});
export type GangWait = z.infer<typeof GangWait>;
