import pMap from 'p-map';
import type { Platform } from '../../platform/platform.ts';
import { perWorker } from '../../store/core/per-worker.ts';
import { countSummons } from '../../store/host-rows.ts';
import {
  deleteLease,
  getLastTick,
  getLease,
  type LastTick,
  type LeaseMark,
  markLease,
  readLeases,
  recordTick,
} from '../../store/leases.ts';
import { Rejection } from '../rejection.ts';
import { meetNodesAgain } from './after-restore.ts';
import { estimateTenures, leaseEnd, type Tenure } from './beats.ts';
import { changeNode, type NodeChange } from './nodes.ts';
import { CLUSTER, isSuspected, silentDomains, standing } from './outages.ts';
import { tickSeconds } from './pace.ts';
import { callRoll, planRollCall } from './roll-call.ts';
import { markedDown, markedSilent } from './transitions.ts';

/** Leases lengthen with the fleet, which holds its heartbeats to 100 a second in all. */
const LEASE_MS_PER_NODE = 30;
const FLEET_SIZE_TTL_MS = 60_000;
/** Expiries are rationed, since a fault that silences the whole fleet must not replace the whole fleet at once. */
const MIN_EXPIRIES_PER_TICK = 10;
const MAX_EXPIRED_SHARE_PER_TICK = 0.05;
const EXPIRIES_AT_ONCE = 10;
/** Marking a node silent replaces nothing, so it is bounded only by what a tick has time to write. */
const MAX_CLOSED_PER_TICK = 200;
/** In a suspected outage, a node stays up for this many leases more. That bounds the wait for a zone that is dead. */
const OUTAGE_LEASES = 3;
/** After a failed probe, `sync` is suspected of flapping for this many leases. */
const FLAPPING_LEASES = 10;
/** A `sync` that flaps can pass one probe by luck, so it must pass this many more before a node is marked down. */
const CONFIRMING_PROBES = 3;
const MAX_PROBE_GAP_MS = 200;
/** An agent that has long been cut off can be this long between two tries: a timeout of 15 s, and a pause of 5 s. */
const AGENT_RETRY_MS = 20_000;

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

/** How long nodes that were cut off get in which to report, once the way to them seems open again. */
export const returnGrace = (platform: Platform, leaseMs: number): number =>
  Math.max(leaseMs, AGENT_RETRY_MS) + tickSeconds(platform) * 1000;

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

/** Changes a node whose lease has run out, and notes that on the lease. */
async function markNode(platform: Platform, { nodeId }: Tenure, mark: LeaseMark, change: NodeChange): Promise<void> {
  const lease = await getLease(platform, nodeId);
  if (!lease || (await leaseEnd(platform, lease)) > platform.clock.now()) return;
  try {
    await changeNode(platform, nodeId, change);
    // Only a sync revives a node, so one that beats after all must be told to make one.
    if (lease.beats) await countSummons(platform, lease);
    await markLease(platform, lease, mark);
  } catch (error) {
    if (!(error instanceof Rejection)) throw error;
    // The lease has no node: the join never finished, or the node was retired during a sync.
    await deleteLease(platform, nodeId);
  }
}

async function answersSteadily(platform: Platform): Promise<boolean> {
  for (let probe = 0; probe < CONFIRMING_PROBES; probe++) {
    await platform.clock.sleep(Math.ceil(platform.random.fraction() * MAX_PROBE_GAP_MS));
    if (!(await platform.probeSync())) return false;
  }
  return true;
}

/** What a tick knows of why nodes may be silent. `holdUntil` is set only by a tick that finds a fault of ours. */
function assess(platform: Platform, last: LastTick | undefined, leases: Tenure[], reachable: boolean) {
  const now = platform.clock.now();
  const leaseMs = lengthFor(platform, leases.length);
  const tickMs = tickSeconds(platform) * 1000;
  // A shorter gap cannot cost a lease that is renewed every third of its length.
  const gap = !last || now - last.tickedAt > Math.max(leaseMs / 2, 1.5 * tickMs);
  const held = leases.filter((lease) => !lease.lapsed);
  // A suspicion outlasts the silence, so that the last nodes to return are not judged alone.
  const until = now + returnGrace(platform, leaseMs);
  const { unanswered } = planRollCall(held, now, leaseMs);
  const found = [...silentDomains(held, now, leaseMs), ...unanswered].map((domain) => ({ domain, until }));
  if (!reachable) found.push({ domain: CLUSTER, until: now + FLAPPING_LEASES * leaseMs });
  // A `sync` that has failed may fail again between two probes, so it must stay well for longer than a gap needs.
  const holdMs = (reachable ? 1 : 1 + OUTAGE_LEASES) * leaseMs + tickMs;
  return {
    tickedAt: now,
    nodes: leases.length,
    epoch: platform.settings.epoch,
    holdUntil: gap || !reachable ? Math.max(now + holdMs, last?.holdUntil ?? 0) : undefined,
    suspicions: standing([...(last?.suspicions ?? []), ...found], now),
  };
}

const heldUntil = (tick: LastTick, last: LastTick | undefined): number => tick.holdUntil ?? last?.holdUntil ?? 0;

/** The leases whose nodes are to be marked down, the longest silent first. */
function dueToExpire(platform: Platform, tick: LastTick, last: LastTick | undefined, leases: Tenure[]): Tenure[] {
  const { tickedAt: now, suspicions = [] } = tick;
  const holdUntil = heldUntil(tick, last);
  const patience = (lease: Tenure) =>
    isSuspected(lease, suspicions) ? OUTAGE_LEASES * lengthFor(platform, leases.length) : 0;
  return leases
    .filter((lease) => !lease.lapsed && Math.max(lease.endsAt + patience(lease), holdUntil) <= now)
    .sort((a, b) => a.endsAt - b.endsAt);
}

/** Marks this tick's ration of nodes down, and returns their leases. */
async function expireSome(platform: Platform, tick: LastTick, leases: Tenure[], due: Tenure[]): Promise<Tenure[]> {
  const { tickedAt: now, suspicions = [] } = tick;
  const most = Math.max(MIN_EXPIRIES_PER_TICK, Math.floor(leases.length * MAX_EXPIRED_SHARE_PER_TICK));
  // Replacements wait until the whole outage is marked down, which gives its first nodes as long to return as its last.
  const silent = leases.filter((lease) => !lease.lapsed && lease.endsAt <= now).length;
  const markingMs = Math.floor(silent / most) * tickSeconds(platform) * 1000;
  const awaitedUntil = now + markingMs + returnGrace(platform, lengthFor(platform, leases.length));
  const mark = (lease: Tenure) =>
    markNode(platform, lease, 'lapsed', (node, at) =>
      markedDown(node, at, isSuspected(lease, suspicions) ? awaitedUntil : undefined),
    );
  const ration = due.slice(0, most);
  await pMap(ration, mark, { concurrency: EXPIRIES_AT_ONCE });
  return ration;
}

/** Closes to new work the nodes that would be down but for a suspicion or the ration. */
async function closeSilent(platform: Platform, now: number, leases: Tenure[], down: Tenure[]): Promise<void> {
  const leaseMs = lengthFor(platform, leases.length);
  const silent = leases.filter((each) => !each.lapsed && !each.silent && each.endsAt <= now && !down.includes(each));
  const close = (lease: Tenure) =>
    markNode(platform, lease, 'silent', (node) => markedSilent(node, lease.endsAt - leaseMs));
  await pMap(silent.slice(0, MAX_CLOSED_PER_TICK), close, { concurrency: EXPIRIES_AT_ONCE });
}

/**
 * Marks silent nodes down. It marks none while the silence may be ours: after a gap in the ticks, or a probe that `sync`
 * did not answer. It waits longer for nodes that fell silent together.
 */
export async function expireLeases(platform: Platform): Promise<void> {
  const [last, stored] = await Promise.all([getLastTick(platform), readLeases(platform)]);
  if (last?.epoch !== platform.settings.epoch)
    await meetNodesAgain(platform, stored, lengthFor(platform, stored.length));
  const leases = await estimateTenures(platform, stored);
  const lapsed = leases.filter((lease) => lease.lapsed).length;
  let reachable = lapsed === leases.length || (await platform.probeSync());
  let tick = assess(platform, last, leases, reachable);
  if (dueToExpire(platform, tick, last, leases).length > 0 && !(await answersSteadily(platform))) {
    reachable = false;
    tick = assess(platform, last, leases, reachable);
  }
  await recordTick(platform, tick);
  platform.metrics.record('NodesDown', lapsed, 'Count');
  if (!reachable) platform.log.warn('sync does not answer, so no lease will expire');
  const known = new Set(last?.suspicions?.map(({ domain }) => domain));
  const domains = tick.suspicions.map(({ domain }) => domain).filter((domain) => !known.has(domain));
  if (reachable && domains.length > 0)
    platform.log.warn('many nodes fell silent together, so they get longer to return', { domains });
  const down = await expireSome(platform, tick, leases, dueToExpire(platform, tick, last, leases));
  if (heldUntil(tick, last) <= tick.tickedAt) await closeSilent(platform, tick.tickedAt, leases, down);
  if (reachable) await callRoll(platform, leases, tick.tickedAt, lengthFor(platform, leases.length));
}
