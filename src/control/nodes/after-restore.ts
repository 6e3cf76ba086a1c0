import pMap from 'p-map';
import type { Platform } from '../../platform/platform.ts';
import { type Lease, renewLease } from '../../store/leases.ts';
import { readAllLedgers } from '../../store/ledgers.ts';
import { summonNodes } from './summon.ts';

const WRITES_AT_ONCE = 16;

/**
 * The table may have been put back to an earlier time, and the leases have not. So a node that has since gone is ready
 * again with no lease to expire, and one that rests would not say for minutes what it runs.
 */
export async function meetNodesAgain(platform: Platform, leases: readonly Lease[], leaseMs: number): Promise<void> {
  const ledgers = (await readAllLedgers(platform)).filter(({ status }) => status !== 'retired');
  const held = new Set(leases.flatMap(({ nodeId, lapsed }) => (lapsed ? [] : nodeId)));
  const unleased = ledgers.filter(({ nodeId, status }) => status === 'ready' && !held.has(nodeId));
  const expiresAt = platform.clock.now() + leaseMs;
  await pMap(unleased, ({ nodeId }) => renewLease(platform, { nodeId, expiresAt }), { concurrency: WRITES_AT_ONCE });
  await summonNodes(platform, held);
}
