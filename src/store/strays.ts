import type { Amounts } from '../model/amounts.ts';
import { Stray } from '../model/stray.ts';
import type { Platform } from '../platform/platform.ts';
import type { Key, Operation } from '../platform/table.ts';
import { claimKey } from './claims.ts';
import { queryAll } from './core/access.ts';
import { nodePartition, segment } from './core/keys.ts';
import { equals, exists, isNew, ofKind, openRecord } from './core/record.ts';
import { ledgerKey } from './ledgers.ts';

const BOOKED_ONCE = 'a stray is booked once';
const PREFIX = 'stray#';

export const strayRecord = openRecord('stray', Stray);
const strayKey = ({ nodeId, allocId }: Stray): Key => ({ pk: nodePartition(nodeId), sk: PREFIX + segment(allocId) });

export const readStrays = async (platform: Platform, nodeId: string): Promise<Stray[]> =>
  ofKind(strayRecord, await queryAll(platform, { partition: nodePartition(nodeId), range: { prefix: PREFIX } }));

/** An allocation has a claim or is a stray, and never both. */
export const putStray = (stray: Stray): Operation[] => [
  { kind: 'put', item: strayRecord.item(strayKey(stray), stray), conditions: [isNew(BOOKED_ONCE)] },
  { kind: 'check', key: claimKey(stray.nodeId, stray.allocId), conditions: [isNew(BOOKED_ONCE)] },
];

export const orderStrayToStop = (stray: Stray): Operation => ({
  kind: 'update',
  key: strayKey(stray),
  set: { desired: 'stop' },
  conditions: [exists(BOOKED_ONCE)],
});

export const deleteStray = (stray: Stray): Operation => ({
  kind: 'delete',
  key: strayKey(stray),
  conditions: [equals(BOOKED_ONCE, 'sequence', stray.sequence), equals(BOOKED_ONCE, 'desired', stray.desired)],
});

/** Books what already runs, so it asks for no room. */
export const bookRunning = (nodeId: string, add: Amounts): Operation => ({
  kind: 'update',
  key: ledgerKey(nodeId),
  add: { ...add },
  conditions: [exists('a retired node books nothing')],
});
