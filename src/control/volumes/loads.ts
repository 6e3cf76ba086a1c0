import pMap from 'p-map';
import { csiVolumesOf, volumeIdFor } from '../../model/job/volumes.ts';
import { isSole, type VolumeLoad } from '../../model/volume-use.ts';
import type { Platform } from '../../platform/platform.ts';
import { accessOf } from '../../scheduler/place/volumes.ts';
import type { Ask } from '../../scheduler/state.ts';
import { HalfVisible } from '../../store/core/access.ts';
import { getVolumeLedgers, readVolumeRows } from '../../store/volume-uses.ts';
import { volumeName, volumes } from '../../store/volumes.ts';

const READS_AT_ONCE = 16;
const CLOSED = { serial: 0, uses: 0, guarded: 0 };

/** Reads the volumes that some asks name, by ID. Asks without volumes cost nothing. */
export async function readVolumeLoads(
  platform: Platform,
  namespace: string,
  asks: readonly Pick<Ask, 'group' | 'index'>[],
): Promise<Map<string, VolumeLoad>> {
  const [named, wantedAlone] = [new Set<string>(), new Set<string>()];
  for (const { group, index } of asks) {
    for (const request of csiVolumesOf(group)) {
      const id = volumeIdFor(request, index);
      named.add(id);
      if (isSole(accessOf(request))) wantedAlone.add(id);
    }
  }
  if (named.size === 0) return new Map();
  const names = [...named].map((id) => volumeName({ namespace, id }));
  // A change of a volume raises its ledger's serial, so the ledger is read first.
  const ledgers = await getVolumeLedgers(
    platform,
    [...named].map((id) => ({ namespace, id })),
  );
  const byId = new Map([...named].map((id, at) => [id, ledgers[at] ?? CLOSED]));
  const load = async (volume: VolumeLoad['volume']): Promise<[string, VolumeLoad]> => {
    const ledger = byId.get(volume.id) ?? CLOSED;
    const isShared = ledger.guarded === 0 && !wantedAlone.has(volume.id);
    const uses = isShared || ledger.uses === 0 ? [] : await readAllUses(platform, volume);
    return [volume.id, { volume, ledger, uses }];
  };
  return new Map(await pMap(await volumes.getMany(platform, names), load, { concurrency: READS_AT_ONCE }));
}

/** A booking that is alone must see the shared uses too, which a volume's pass has no need of. */
async function readAllUses(platform: Platform, volume: VolumeLoad['volume']) {
  const { ledger, uses } = await readVolumeRows(platform, volume);
  if (uses.length < (ledger?.uses ?? 0)) throw new HalfVisible(`a use of volume ${volume.id} is not visible yet`);
  return uses;
}
