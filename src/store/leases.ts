import { z } from 'zod';
import type { Platform } from '../platform/platform.ts';
import { type Key, Refused } from '../platform/table.ts';
import { get, queryShards, tryWrite, write } from './core/access.ts';
import { shardOf, shardPartitions } from './core/keys.ts';
import { equals, exists, FIRST_FORMAT, ofKind, openRecord } from './core/record.ts';

const SHARDS = 4;

const Lease = z.object({
  nodeId: z.string(),
  /** When the lease ends by its node's last sync. Beats can put that off. */
  expiresAt: z.number(),
  /** Set if the node's agent can beat. Each beat up to `until` keeps the node up for `leaseMs`. */
  beats: z.object({ syncedAt: z.number().default(0), until: z.number(), leaseMs: z.number() }).optional(),
  /** As on the node, so that its beat can be found without reading it. */
  principal: z.string().optional(),
  /** The sequence of the newest sync. */
  sequence: z.int().optional(),
  /** The node's datacenter, pool and zone, so that a tick can see one fall silent without reading any node. */
  domains: z.array(z.string()).optional(),
  /** The lease's node has been marked down, so ticks can pass it over. */
  lapsed: z.boolean().optional(),
  /** The lease's node has been marked silent, which ticks need not do again. */
  silent: z.boolean().optional(),
});
export type Lease = z.infer<typeof Lease>;

export type LeaseMark = 'lapsed' | 'silent';

const leaseRecord = openRecord('lease', Lease);
const leaseKey = (nodeId: string): Key => ({ pk: `lease#${shardOf(nodeId, SHARDS)}`, sk: nodeId });

/**
 * Renews a lease. Returns the newest sequence seen, which is past the one given when this sync is stale and renewed
 * nothing.
 */
export async function renewLease(platform: Platform, { sequence, ...lease }: Omit<Lease, LeaseMark>) {
  const { nodeId } = lease;
  const set = { kind: leaseRecord.kind, format: FIRST_FORMAT, ...lease, lapsed: undefined, silent: undefined };
  const newest = { name: 'an older sync is ignored', attribute: 'sequence', is: 'atMost' } as const;
  const ordered = sequence !== undefined && { set: { ...set, sequence }, conditions: [{ ...newest, value: sequence }] };
  try {
    await write(platform, [{ kind: 'update', key: leaseKey(nodeId), set, ...ordered }], platform.leases);
    return sequence;
  } catch (error) {
    const found = error instanceof Refused ? error.refusals[0]?.found : undefined;
    if (!found) throw error;
    return leaseRecord.read(found).sequence;
  }
}

export const getLease = (platform: Platform, nodeId: string) =>
  get(platform, leaseRecord, leaseKey(nodeId), platform.leases);

export const readLeases = async (platform: Platform): Promise<Lease[]> =>
  ofKind(leaseRecord, await queryShards(platform, shardPartitions('lease', SHARDS), {}, platform.leases));

export function markLease(platform: Platform, { nodeId, expiresAt }: Lease, mark: LeaseMark): Promise<boolean> {
  const conditions = [equals('not renewed since', 'expiresAt', expiresAt)];
  const key = leaseKey(nodeId);
  return tryWrite(platform, [{ kind: 'update', key, set: { [mark]: true }, conditions }], platform.leases);
}

/** Has a node's later beats count for nothing, unless it has synced since the lease was read. */
export async function endBeats(platform: Platform, { nodeId, beats, sequence = 0 }: Lease): Promise<void> {
  const set = { beats: beats && { ...beats, until: platform.clock.now() } };
  const conditions = [equals('not renewed since', 'sequence', sequence)];
  await tryWrite(platform, [{ kind: 'update', key: leaseKey(nodeId), set, conditions }], platform.leases);
}

/** Has a node's beats count for nothing, until it syncs again. */
export async function disregardBeats(platform: Platform, nodeId: string): Promise<void> {
  const conditions = [exists('a retired node gets no lease')];
  await tryWrite(platform, [{ kind: 'update', key: leaseKey(nodeId), remove: ['beats'], conditions }], platform.leases);
}

export const deleteLease = (platform: Platform, nodeId: string): Promise<void> =>
  write(platform, [{ kind: 'delete', key: leaseKey(nodeId) }], platform.leases);

/** Until this time, silence in a domain is put down to the network. */
const Suspicion = z.object({ domain: z.string(), until: z.number() });
export type Suspicion = z.infer<typeof Suspicion>;

/** The control plane's own heartbeat. */
const LastTick = z.object({
  tickedAt: z.number(),
  /** No lease expires before this, because the silence may have been our fault. */
  holdUntil: z.number().optional(),
  suspicions: z.array(Suspicion).optional(),
  nodes: z.int(),
  epoch: z.string().optional(),
});
export type LastTick = z.infer<typeof LastTick>;

const lastTickRecord = openRecord('pulse', LastTick);
const LAST_TICK: Key = { pk: 'pulse', sk: 'pulse' };

export const getLastTick = (platform: Platform) => get(platform, lastTickRecord, LAST_TICK, platform.leases);

/** Records a tick. Without `holdUntil` it leaves the stored one, which another tick may have just set. */
export function recordTick(platform: Platform, { holdUntil, ...rest }: LastTick): Promise<void> {
  const set = {
    kind: lastTickRecord.kind,
    format: FIRST_FORMAT,
    ...rest,
    ...(holdUntil !== undefined && { holdUntil }),
  };
  return write(platform, [{ kind: 'update', key: LAST_TICK, set }], platform.leases);
}

/** How far the ticks in the queue reach: the time of the first that is not yet queued, and their spacing. */
const QueuedTicks = z.object({ nextAt: z.number(), everyMs: z.number() });

const queuedTicksRecord = openRecord('queued-ticks', QueuedTicks);
const QUEUED_TICKS: Key = { pk: 'pulse', sk: 'queued' };

export const getQueuedTicks = (platform: Platform) => get(platform, queuedTicksRecord, QUEUED_TICKS, platform.leases);

export const recordQueuedTicks = (platform: Platform, queued: z.infer<typeof QueuedTicks>): Promise<void> =>
  write(platform, [{ kind: 'put', item: queuedTicksRecord.item(QUEUED_TICKS, queued) }], platform.leases);
