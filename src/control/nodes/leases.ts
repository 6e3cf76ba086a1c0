import pMap from 'p-map';
import type { Platform } from '../../platform/platform.ts';
import { perWorker } from '../../store/core/per-worker.ts';
import {
  deleteLease,
  getLastTick,
  getLease,
  type Lease,
  markLapsed,
  readLeases,
  recordTick,
} from '../../store/leases.ts';
import { Rejection } from '../rejection.ts';
import { changeNode } from './nodes.ts';
import { withStatus } from './transitions.ts';

export const SYNCS_PER_LEASE = 3;
/** Leases lengthen with the fleet, which holds its heartbeats to 100 a second in all. */
const LEASE_MS_PER_NODE = 30;
const FLEET_SIZE_TTL_MS = 60_000;
/** Expiries are rationed, since a fault that silences the whole fleet must not replace the whole fleet at once. */
const MIN_EXPIRIES_PER_TICK = 10;
const MAX_EXPIRED_SHARE_PER_TICK = 0.05;
const EXPIRIES_AT_ONCE = 10;

const fleetSize = perWorker(() => ({ nodes: 0, readAt: Number.NEGATIVE_INFINITY }));
const lengthFor = ({ settings }: Platform, nodes: number) => Math.max(settings.leaseMs, nodes * LEASE_MS_PER_NODE);

export async function leaseLength(platform: Platform): Promise<number> {
  const known = fleetSize(platform);
  const now = platform.clock.now();
  if (now - known.readAt > FLEET_SIZE_TTL_MS) {
    known.nodes = (await getLastTick(platform))?.nodes ?? 0;
    known.readAt = now;
  }
  return lengthFor(platform, known.nodes);
}

/** The time between ticks, in whole seconds, since the queue delays by those. */
export const tickSeconds = ({ settings }: Platform): number =>
  Math.min(10, Math.max(1, Math.floor(settings.leaseMs / SYNCS_PER_LEASE / 1000)));

/**
 * Keeps leases from expiring after a known outage. A run of short ones leaves no gap in the ticks, and can still keep
 * every sync out.
 */
export async function holdLeases(platform: Platform): Promise<void> {
  const nodes = (await getLastTick(platform))?.nodes ?? 0;
  const now = platform.clock.now();
  const holdUntil = now + lengthFor(platform, nodes) + tickSeconds(platform) * 1000;
  await recordTick(platform, { tickedAt: now, nodes, holdUntil });
}

async function expire(platform: Platform, { nodeId }: Lease): Promise<void> {
  const lease = await getLease(platform, nodeId);
  if (!lease || lease.expiresAt > platform.clock.now()) return;
  try {
    await changeNode(platform, nodeId, (node, now) => withStatus(node, now, 'down', 'heartbeat-missed'));
    await markLapsed(platform, lease);
  } catch (error) {
    if (!(error instanceof Rejection)) throw error;
    // The lease has no node: the join never finished, or the node was retired during a sync.
    await deleteLease(platform, nodeId);
  }
}

/** Marks silent nodes down, unless the silence may be ours: a gap in the ticks, or a `sync` that does not answer. */
export async function expireLeases(platform: Platform): Promise<void> {
  const [lastTick, leases] = await Promise.all([getLastTick(platform), readLeases(platform)]);
  const held = leases.filter((lease) => !lease.lapsed);
  const reachable = held.length === 0 || (await platform.probeSync());
  const now = platform.clock.now();
  const leaseMs = lengthFor(platform, leases.length);
  const tickMs = tickSeconds(platform) * 1000;
  // A shorter gap cannot cost a lease that is renewed every third of its length.
  const gap = !lastTick || now - lastTick.tickedAt > Math.max(leaseMs / 2, 1.5 * tickMs);
  const holdUntil = gap || !reachable ? now + leaseMs + tickMs : undefined;
  await recordTick(platform, { tickedAt: now, nodes: leases.length, holdUntil });
  platform.metrics.record('NodesDown', leases.length - held.length, 'Count');
  if (!reachable) platform.log.warn('sync does not answer, so no lease will expire');
  if (now < (holdUntil ?? lastTick?.holdUntil ?? 0)) return;

  const most = Math.max(MIN_EXPIRIES_PER_TICK, Math.floor(leases.length * MAX_EXPIRED_SHARE_PER_TICK));
  const expired = held.filter((lease) => lease.expiresAt <= now).sort((a, b) => a.expiresAt - b.expiresAt);
  await pMap(expired.slice(0, most), (lease) => expire(platform, lease), { concurrency: EXPIRIES_AT_ONCE });
}
