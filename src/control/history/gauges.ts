import type { Ledger } from '../../model/node.ts';
import type { Platform } from '../../platform/platform.ts';
import { listBlocked } from '../../store/blocked.ts';
import { collect } from '../../store/core/listing.ts';
import { readAllLedgers } from '../../store/ledgers.ts';
/** The cluster's present figures. They are counted from the records on every call, so none can drift. */
export async function readGauges(platform: Platform) {
  const [blocked, ledgers] = await Promise.all([collect(listBlocked(platform)), readAllLedgers(platform)]);
  const nodes = (status: Ledger['status']) => ledgers.filter((ledger) => ledger.status === status).length;
  return {
    blockedJobs: blocked.length,
    nodesReady: nodes('ready'),
    nodesDown: nodes('down'),
    nodesDraining: ledgers.filter(({ draining }) => draining).length,
    claims: ledgers.reduce((sum, { usage }) => sum + (usage.claims ?? 0), 0),
  };
}
