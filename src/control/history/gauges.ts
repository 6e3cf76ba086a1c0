import type { Ledger } from '../../model/node.ts';
import type { Platform } from '../../platform/platform.ts';
import { countWaiting } from '../../store/blocked.ts';
import { readPools } from '../settings/pools.ts';

/** A job can wait only in a pool that exists, and a pool with a job that waits cannot be deleted. */
export async function countBlocked(platform: Platform): Promise<number> {
  const pools = (await readPools(platform)).map(({ name }) => name);
  return countWaiting(platform, pools);
}

export type Gauges = ReturnType<typeof gaugesOf>;

/** The cluster's figures. They are counted from the records each time, so none can drift. */
export function gaugesOf(ledgers: readonly Ledger[]) {
  const nodes = (status: Ledger['status']) => ledgers.filter((ledger) => ledger.status === status).length;
  return {
    nodesReady: nodes('ready'),
    nodesDown: nodes('down'),
    nodesDraining: ledgers.filter(({ draining }) => draining).length,
    claims: ledgers.reduce((sum, { usage }) => sum + (usage.claims ?? 0), 0),
  };
}
