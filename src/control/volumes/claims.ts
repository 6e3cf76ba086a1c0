import type { Claim, ClaimedVolume } from '../../model/allocation.ts';
import type { Report } from '../../model/report.ts';
import type { VolumeRef } from '../../model/volume.ts';
import type { Platform } from '../../platform/platform.ts';
import type { Operation } from '../../platform/table.ts';
import { groupBy } from '../../scheduler/grouping.ts';
import { amendVolume, getClaim } from '../../store/claims.ts';
import { untilFresh, write } from '../../store/core/access.ts';
import { indexesAfter } from '../../store/core/registry.ts';
import { deleteUses, markLost, putVolumePrompt } from '../../store/volume-uses.ts';
import { getVolume, volumeName, volumes } from '../../store/volumes.ts';

/** What becomes of a claim's volumes as its node reports, changes and ends it. */

/** An operator who revokes a volume deletes its use there and then. */
const heldBy = (claim: Claim): (ClaimedVolume & { ref: VolumeRef })[] =>
  (claim.volumes ?? []).flatMap((volume) =>
    volume.revoked ? [] : { ...volume, ref: { namespace: claim.namespace, id: volume.source } },
  );

/** The most operations that a release takes for each volume: its use, its ledger and its prompt. */
export const OPERATIONS_PER_VOLUME = 3;

/**
 * Frees the volumes of claims that are being released. A claim whose end is unconfirmed may still be writing, so what it was
 * granted stays held.
 */
export function releaseVolumes(platform: Platform, endings: readonly { claim: Claim; unconfirmed?: boolean }[]) {
  const held = endings.flatMap(({ claim, unconfirmed }) =>
    heldBy(claim).map(({ ref, guarded, attached }) => {
      const stays = unconfirmed && guarded && attached;
      return { ref, allocId: claim.allocId, guarded, stays };
    }),
  );
  return [...groupBy(held, ({ ref }) => volumeName(ref)).values()].flatMap((uses): Operation[] => {
    const ref = uses[0]?.ref;
    if (!ref) return [];
    return [
      ...deleteUses(
        ref,
        uses.filter(({ stays }) => !stays),
      ),
      ...uses.flatMap(({ allocId, stays }) => (stays ? markLost(ref, allocId) : [])),
      putVolumePrompt(platform, ref),
    ];
  });
}

/** Tells the volumes on a node that it has changed. While it is down, their passes ask EC2 whether it is gone. */
export async function promptVolumesOf(platform: Platform, claims: readonly Claim[]): Promise<void> {
  for (const { ref, guarded } of claims.flatMap(heldBy))
    if (guarded) await write(platform, [putVolumePrompt(platform, ref)]);
}

/**
 * Withdraws the leave to format each volume that an agent reports formatted. The volume and the claim lose it in one
 * write, and the agent mounts only once its claim has. So no task writes to a disk that could be formatted again.
 */
export async function recordFormats(platform: Platform, nodeId: string, read: Claim, report: Report): Promise<void> {
  const formatted = new Set(report.volumes?.flatMap(({ name, state }) => (state === 'formatted' ? name : [])));
  for (const { name, ref } of heldBy(read).filter((each) => each.mayFormat && formatted.has(each.name))) {
    await untilFresh(platform, async () => {
      const [claim, volume] = await Promise.all([getClaim(platform, nodeId, read.allocId), getVolume(platform, ref)]);
      if (!claim || !volume || !heldBy(claim).some((each) => each.name === name && each.mayFormat)) return;
      await write(platform, [
        volumes.put(volume, { ...volume, mayFormat: false, ...indexesAfter(platform, volume) }),
        amendVolume(nodeId, claim, ref.id, { mayFormat: undefined }),
      ]);
    });
  }
}
