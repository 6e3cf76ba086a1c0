import pMap from 'p-map';
import { shortId } from '../../model/short-id.ts';
import type { VolumeRef } from '../../model/volume.ts';
import type { VolumeUse } from '../../model/volume-use.ts';
import type { Platform } from '../../platform/platform.ts';
import type { Operation } from '../../platform/table.ts';
import { amendVolume, getClaim } from '../../store/claims.ts';
import { HalfVisible, untilFresh } from '../../store/core/access.ts';
import { getNode } from '../../store/nodes.ts';
import { deleteUses, putProgress, putVolumePrompt, readVolumeRows } from '../../store/volume-uses.ts';
import { commit, inSteps, type Operator } from '../commit.ts';
import { stopAllocation } from '../jobs/jobs.ts';
import { Rejection } from '../rejection.ts';
import { onVolume } from './define.ts';
import { requireVolume } from './reads.ts';

/** Each use takes two operations, and its claim's job is told apart. */
const MAX_REVOKED = 40;

/** The uses to take away. Those of a node that answers are its agent's to end. */
async function usesOn(
  platform: Platform,
  { id }: VolumeRef,
  nodeId: string,
  all: readonly VolumeUse[],
): Promise<VolumeUse[]> {
  const uses = all.filter((use) => use.nodeId === nodeId).slice(0, MAX_REVOKED);
  const node = await getNode(platform, nodeId);
  const [use] = uses;
  if (use && node?.status === 'ready' && node.silentSince === undefined) {
    const holder = `allocation ${shortId(use.allocId)} of job "${use.jobId}"`;
    throw new Rejection(
      'conflict',
      `node ${node.fingerprint.name} is ready, and ${holder} has volume ${id} there; stop that instead`,
    );
  }
  return uses;
}

/**
 * Takes a volume from a node that does not answer, or forces a detachment that is stuck. What the node had not yet written
 * is lost. Should the node return, its agent finds the volume revoked, and kills the tasks.
 */
export async function forceDetach(asker: Operator, ref: VolumeRef, nodeId: string): Promise<void> {
  const { platform } = asker;
  const action = { ...onVolume('detach', ref), nodeId };
  const operator = inSteps(asker, action);
  await requireVolume(platform, ref);
  // The allocations are ordered to stop first, so that no pass prefers one to its replacement if its node returns.
  for (const { lost, jobId, allocId } of await usesOn(
    platform,
    ref,
    nodeId,
    (await untilFresh(platform, () => readVolumeRows(platform, ref))).uses,
  )) {
    const claim = lost ? undefined : await getClaim(platform, nodeId, allocId);
    if (claim?.desired === 'run') await stopAllocation(operator, { namespace: ref.namespace, jobId }, allocId, true);
  }
  await commit(operator, action, async () => {
    const { progress, uses: all } = await readVolumeRows(platform, ref);
    const uses = await usesOn(platform, ref, nodeId, all);
    const attachment = progress.attachment?.nodeId === nodeId ? progress.attachment : undefined;
    if (uses.length === 0 && !attachment) {
      const elsewhere = all[0]?.nodeId ?? progress.attachment?.nodeId;
      if (!elsewhere) return { operations: [], result: undefined };
      throw new Rejection('invalid', `volume ${ref.id} is not on that node, but on ${elsewhere}`);
    }
    const revoke = async ({ allocId, lost }: VolumeUse): Promise<Operation[]> => {
      const claim = await getClaim(platform, nodeId, allocId);
      if (!claim && !lost) throw new HalfVisible(`a claim on volume ${ref.id} is being written or released`);
      return claim
        ? [amendVolume(nodeId, claim, ref.id, { revoked: true, attached: undefined, mayFormat: undefined })]
        : [];
    };
    const forced = attachment && { attachment: { ...attachment, leaving: true, force: true } };
    const operations = [
      ...(await pMap(uses, revoke)).flat(),
      ...deleteUses(ref, uses),
      putProgress(ref, { ...progress, ...forced, waitingSince: undefined, version: progress.version + 1 }),
      putVolumePrompt(platform, ref),
    ];
    return { operations, result: undefined };
  });
}
