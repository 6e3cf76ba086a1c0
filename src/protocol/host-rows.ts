import { z } from 'zod';
import { MAX_RIDING_BYTES, MAX_USAGE_BYTES } from './usage.ts';

/**
 * A host writes three kinds of row in the lease table itself: its beat, its usage, and the increments of its logs. They lie
 * in a partition that is the host's alone. Whatever is in it is the host's word, and counts only for its own node.
 */

export const HOST_PARTITION_PREFIX = 'host#';
/** All that a host's writes name, and so all that IAM lets them name. */
export const HOST_ATTRIBUTES = ['pk', 'sk', 'at', 'summons', 'round', 'data'];

/** A round of increments has this many slots. Full ones still fit one page of a query. */
export const INCREMENT_SLOTS = 100;
/** At about this size, an increment costs as much as to replace the node's tails in the bucket. */
export const MAX_INCREMENT_BYTES = 8 * 1024;

/** Where a host's writes go: straight to the table, or to the route `write`, which makes the same update. */
export const HostRowsAddress = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('dynamodb'), url: z.url(), region: z.string(), table: z.string(), partition: z.string() }),
  z.object({ kind: z.literal('http') }),
]);
export type HostRowsAddress = z.infer<typeof HostRowsAddress>;

const base64Of = (maxBytes: number) => z.base64().max(Math.ceil(maxBytes / 3) * 4);

export const HostWrite = z.discriminatedUnion('kind', [
  /** `at` is the time by the control plane's clock, and `summons` the count that the agent has last seen. */
  z.object({ kind: z.literal('beat'), at: z.int(), summons: z.int(), usage: base64Of(MAX_RIDING_BYTES).optional() }),
  /** A report of usage that no beat has carried. */
  z.object({ kind: z.literal('usage'), data: base64Of(MAX_USAGE_BYTES) }),
  z.object({
    kind: z.literal('increment'),
    round: z.int(),
    slot: z
      .int()
      .min(0)
      .max(INCREMENT_SLOTS - 1),
    data: base64Of(MAX_INCREMENT_BYTES),
  }),
]);
export type HostWrite = z.infer<typeof HostWrite>;

/** A refused beat comes back with its row's count of summonses, unless the row is gone or damaged. */
export const HostWriteResult = z.object({ written: z.boolean(), summons: z.int().optional().catch(undefined) });
export type HostWriteResult = z.infer<typeof HostWriteResult>;

/** Leave to beat in place of syncing, for as long as the node has no news and is not summoned. */
export const Rest = z.object({
  /** The control plane's time. Beats count on from it, so the host's own clock may be wrong. */
  now: z.int(),
  /** When the first beat is due, by that clock. */
  firstAt: z.int(),
  beatMs: z.int(),
  /** The node must sync after this long, whatever happens. */
  forMs: z.int(),
});
export type Rest = z.infer<typeof Rest>;

export const beatSortKey = (nodeId: string): string => `beat#${nodeId}`;
export const usageSortKey = (nodeId: string): string => `usage#${nodeId}`;
export const incrementsPrefix = (nodeId: string): string => `logs#${nodeId}#`;

/** A host's write as an update of the lease table. */
export function hostUpdate(pk: string, nodeId: string, write: HostWrite) {
  const notLate = (attribute: string, value: number) =>
    ({ name: 'a late write is ignored', attribute, is: 'atMost', value }) as const;
  if (write.kind === 'beat') {
    const heard = { name: 'no summons is missed', attribute: 'summons', is: 'equals', value: write.summons } as const;
    const conditions = [heard, notLate('at', write.at)];
    const set = { at: write.at, ...(write.usage && { data: Buffer.from(write.usage, 'base64') }) };
    return { kind: 'update', key: { pk, sk: beatSortKey(nodeId) }, set, conditions } as const;
  }
  if (write.kind === 'usage') {
    const set = { data: Buffer.from(write.data, 'base64') };
    return { kind: 'update', key: { pk, sk: usageSortKey(nodeId) }, set, conditions: [] } as const;
  }
  const { round, slot, data } = write;
  return {
    kind: 'update',
    key: { pk, sk: incrementsPrefix(nodeId) + String(slot).padStart(3, '0') },
    set: { round, data: Buffer.from(data, 'base64') },
    conditions: [notLate('round', round)],
  } as const;
}
