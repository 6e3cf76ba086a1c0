import { z } from 'zod';
import type { Excerpt } from './excerpt.ts';
import { QUOTA_RESOURCES } from './quota.ts';

/** Why allocations found no node, as data. `src/wording/placement.ts` puts it into words. */

const excerpt: z.ZodType<Excerpt> = z.object({ first: z.array(z.string()), more: z.int() });
const reason = <Code extends string, Details extends z.ZodRawShape>(code: Code, details: Details) =>
  z.object({ code: z.literal(code), ...details });

/** Which placement rule. `subject` is what it asks for: a constraint as written, a driver's name, a port's number. */
export const RuleId = z.object({
  code: z.enum([
    'constraint',
    'distinct-hosts',
    'distinct-property',
    'driver',
    'capability',
    'host-volume',
    'host-network',
    'reserved-port',
    'vault',
    'vault-unreached',
    'volume-provider',
    'volume-zone',
    'volume',
    'gang-reservation',
  ]),
  subject: z.string(),
});
export type RuleId = z.infer<typeof RuleId>;

/** Which kind of room. For a static port, `subject` is its label and number, as in `http=80`. */
export const ShortageId = z.object({
  code: z.enum(['cpu', 'memory', 'disk', 'cores', 'dynamic-ports', 'static-port', 'attachments']),
  subject: z.string().optional(),
});
export type ShortageId = z.infer<typeof ShortageId>;

/** Who holds a port. Whoever may read the waiting job sees this, so it names no job of another namespace. */
const PortHolder = z.discriminatedUnion('code', [
  reason('unknown', {}),
  reason('other-namespace', {}),
  reason('allocation', { allocId: z.string(), jobId: z.string(), stopping: z.boolean() }),
]);
export type PortHolder = z.infer<typeof PortHolder>;

/** Why an allocation cannot have a volume, on whichever node. A volume is only ever held from its own namespace. */
const VolumeReason = z.discriminatedUnion('code', [
  reason('volume-missing', { volume: z.string() }),
  reason('volume-unready', { volume: z.string(), deleting: z.boolean() }),
  reason('volume-mode', { volume: z.string(), asked: z.string(), offered: z.array(z.string()) }),
  reason('volume-option', { volume: z.string(), option: z.string() }),
  reason('volume-zones', { volume: z.string(), other: z.string() }),
  reason('volume-held', { volume: z.string(), allocId: z.string(), jobId: z.string() }),
]);
export type VolumeReason = z.infer<typeof VolumeReason>;

export const Reason = z.discriminatedUnion('code', [
  ...VolumeReason.options,
  // No node could be tried.
  reason('no-nodes', {}),
  reason('empty-pool', { pool: z.string(), others: excerpt }),
  reason('empty-datacenters', { datacenters: z.array(z.string()), others: excerpt }),
  reason('closed', { state: z.enum(['down', 'draining', 'revoked', 'ineligible', 'silent']), nodes: excerpt }),
  reason('node-left', {}),
  // A rule excluded these nodes. `found` has the values that a constraint met, and whether any node lacked one.
  reason('constraint', {
    constraint: z.string(),
    excluded: z.int(),
    found: z.array(z.object({ attribute: z.string(), values: excerpt, unset: z.boolean() })),
  }),
  reason('distinct-hosts', { excluded: z.int() }),
  reason('distinct-property', { attribute: z.string(), limit: z.number(), excluded: z.int() }),
  reason('driver', { driver: z.string(), nodes: excerpt, causes: excerpt }),
  reason('capability', { capability: z.string(), nodes: excerpt }),
  reason('host-volume', { volume: z.string(), writable: z.boolean(), nodes: excerpt }),
  reason('host-network', { network: z.string(), nodes: excerpt }),
  reason('reserved-port', { port: z.int(), nodes: excerpt }),
  reason('vault', { cluster: z.string(), nodes: excerpt }),
  reason('vault-unreached', { cluster: z.string(), nodes: excerpt }),
  reason('volume-provider', { provider: z.string(), nodes: excerpt }),
  reason('volume-zone', { zone: z.string(), nodes: excerpt }),
  // These nodes lacked room.
  reason('attachments', { nodes: excerpt }),
  reason('resource', { resource: z.string(), asked: z.number(), free: z.number(), nearest: z.string() }),
  reason('cores', { nodes: excerpt }),
  reason('dynamic-ports', { nodes: excerpt, usable: excerpt }),
  reason('static-port', { port: z.int(), node: z.string(), holder: PortHolder }),
  // The namespace's quota holds the group back. `needed` is what its usage would be with one more allocation.
  reason('quota', {
    quota: z.string(),
    resource: z.enum(QUOTA_RESOURCES),
    asked: z.number(),
    needed: z.number(),
    limit: z.number(),
  }),
  reason('quota-counting', { quota: z.string() }),
  // Only `fit` of a gang's members have room. The reasons that follow are those of the rest.
  reason('gang', { size: z.int(), fit: z.int() }),
  // There is room, and it is kept for a gang, whose job is named if it is in the same namespace.
  reason('gang-reservation', { jobId: z.string().optional(), nodes: excerpt }),
  reason('gang-quota', { jobId: z.string().optional(), quota: z.string() }),
  // Format 1 cut long sentences in the middle, and what is left of one can only be shown as it is.
  reason('verbatim', { text: z.string() }),
]);
export type Reason = z.infer<typeof Reason>;

export const isVolumeReason = (reason: Reason): reason is VolumeReason =>
  'volume' in reason && reason.code !== 'host-volume';

/** Why some allocations of a group found no node. */
export const Failure = z.object({
  group: z.string(),
  /** How many allocations are waiting. */
  count: z.int(),
  nodesInPool: z.int(),
  /** Schedulable nodes, by datacenter. */
  available: z.array(z.tuple([z.string(), z.int()])),
  evaluated: z.int(),
  /** How many nodes each rule excluded. */
  filtered: z.array(z.tuple([RuleId, z.int()])),
  /** How many nodes lacked each kind of room. */
  exhausted: z.array(z.tuple([ShortageId, z.int()])),
  /** The nearest misses first. Unlike the counts, they may not cover every node. */
  reasons: z.array(Reason),
});
export type Failure = z.infer<typeof Failure>;
