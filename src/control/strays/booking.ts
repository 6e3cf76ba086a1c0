import type { Claim } from '../../model/allocation.ts';
import { type Stray, strayHolds } from '../../model/stray.ts';
import type { VolumeRef } from '../../model/volume.ts';
import type { Platform } from '../../platform/platform.ts';
import type { SyncReply, SyncRequest } from '../../protocol/sync.ts';
import { tryWrite } from '../../store/core/access.ts';
import { getLedgers, lowerLedger } from '../../store/ledgers.ts';
import { bookRunning, deleteStray, putStray, readStrays } from '../../store/strays.ts';
import { deleteStrayUse, putStrayUse, putVolumePrompt } from '../../store/volume-uses.ts';

/** Each is a transaction on the node's one ledger, so they go in turn. The rest wait for the next sync. */
const MAX_CHANGES_PER_SYNC = 40;

const volumesOf = ({ namespace, volumes }: Stray): VolumeRef[] =>
  [...new Set(volumes)].map((id) => ({ namespace, id }));

/** Frees what a stray held. A refusal means that it has changed or gone, and whoever asks next will see how. */
export async function releaseStray(platform: Platform, stray: Stray): Promise<void> {
  const [ledger] = await getLedgers(platform, [stray.nodeId]);
  await tryWrite(platform, [
    deleteStray(stray),
    ...(ledger ? [lowerLedger(ledger, strayHolds(stray))] : []),
    ...volumesOf(stray).flatMap((volume) => [deleteStrayUse(volume, stray.allocId), putVolumePrompt(platform, volume)]),
  ]);
}

const book = (platform: Platform, stray: Stray) =>
  tryWrite(platform, [
    ...putStray(stray),
    bookRunning(stray.nodeId, strayHolds(stray)),
    ...volumesOf(stray).flatMap((volume) => [putStrayUse(volume, stray), putVolumePrompt(platform, volume)]),
  ]);

/**
 * Makes a node's strays what its agent says that they are. Every sync tells of them all, so whatever a lost or late one
 * leaves wrong, the next mends. `owed` asks for that next sync.
 */
export async function recordStrays(
  platform: Platform,
  { claims, strays: booked }: { claims: readonly Claim[]; strays: readonly Stray[] },
  { nodeId, sequence, strays: told }: SyncRequest,
): Promise<{ strays: SyncReply['strays']; owed: boolean }> {
  const known = new Set([...claims, ...booked].map(({ allocId }) => allocId));
  const running = new Set(told?.map(({ allocId }) => allocId));
  const found = (told ?? []).filter(({ allocId }) => !known.has(allocId));
  const gone = told ? booked.filter((stray) => !running.has(stray.allocId) && stray.sequence < sequence) : [];
  const changes = [
    ...found.map((stray) => () => book(platform, { ...stray, nodeId, sequence, desired: 'run' })),
    ...gone.map((stray) => () => releaseStray(platform, stray)),
  ];
  for (const change of changes.slice(0, MAX_CHANGES_PER_SYNC)) await change();
  if (found.length > 0)
    platform.log.warn('a node runs allocations that have no record', { nodeId, count: found.length });
  const strays = changes.length > 0 ? await readStrays(platform, nodeId) : booked;
  return {
    strays: strays.length > 0 ? strays.map(({ allocId, desired }) => ({ allocId, desired })) : undefined,
    owed: changes.length > 0,
  };
}
