import pMap from 'p-map';
import { withoutIndex } from '../../model/job/volumes.ts';
import type { Node } from '../../model/node.ts';
import { instanceOf, type VolumeRef } from '../../model/volume.ts';
import { firstInLine, type VolumeUse, type VolumeWait } from '../../model/volume-use.ts';
import { Declined } from '../../platform/outside.ts';
import type { Platform } from '../../platform/platform.ts';
import { amendVolume, getClaim } from '../../store/claims.ts';
import { HalfVisible, tryWrite, untilFresh, write } from '../../store/core/access.ts';
import { getNode } from '../../store/nodes.ts';
import { putPrompt } from '../../store/prompts.ts';
import {
  awaitVolumePrompt,
  deleteUses,
  getProgress,
  getVolumeLedgers,
  getVolumePrompt,
  putVolumePrompt,
  readStrayUses,
  readVolumeRows,
  settleVolumePrompt,
  type VolumeRows,
} from '../../store/volume-uses.ts';
import { getVolume, readWaiters } from '../../store/volumes.ts';
import { retireTerminated } from '../nodes/instances.ts';
import { moveDisk, recoverAttachment } from './attachment.ts';
import { pauseAfter, VolumePass } from './volume-pass.ts';

/** A pass over a volume: it frees what a terminated host held, attaches and detaches, and grants the volume to its claims. */

/** EC2 does not show an instance that is very new, or long terminated. After this much silence it cannot be new. */
const UNSHOWN_IS_GONE_MS = 10 * 60_000;
const WRITES_AT_ONCE = 16;

const isSilent = (node: Node): boolean => node.status !== 'ready' || node.silentSince !== undefined;
const silentFor = ({ clock }: Platform, node: Node): number => clock.now() - (node.silentSince ?? node.statusAt);

/** A stopped instance is not gone: it can be started again, with the disk and the agent's orders as they were. */
async function isGone(platform: Platform, node: Node): Promise<boolean> {
  const instanceId = instanceOf(node, platform.settings.platform);
  if (!instanceId) return false;
  const instance = await platform.ebs.instance(instanceId);
  return instance ? instance.state === 'terminated' : silentFor(platform, node) > UNSHOWN_IS_GONE_MS;
}

/** Asks EC2 about the silent node of a use. If its instance is gone, the node is retired, and then its use is freed. */
async function watch(pass: VolumePass, use: VolumeUse, node: Node): Promise<void> {
  const { platform, volume } = pass;
  if (instanceOf(node, platform.settings.platform)) pass.lookAgain(pauseAfter(silentFor(platform, node)));
  if (!(await isGone(platform, node))) return;
  if (use.lost) await pass.save({}, [...deleteUses(volume, [use]), putVolumePrompt(platform, volume)]);
  else if (node.status !== 'retired') await retireTerminated({ platform, system: 'volumes' }, node.id);
}

/** Brings a use that is first in line towards its grant, which is what lets its agent mount. */
async function serve(pass: VolumePass, use: VolumeUse): Promise<VolumeWait | undefined> {
  const { platform, volume } = pass;
  const [node, claim] = await Promise.all([getNode(platform, use.nodeId), getClaim(platform, use.nodeId, use.allocId)]);
  if (!node || (!claim && !use.lost))
    throw new HalfVisible(`a claim on volume ${volume.id} is being written or released`);
  if (use.lost || isSilent(node)) await watch(pass, use, node);
  const held = claim?.volumes?.find(({ source }) => source === volume.id);
  if (!claim || !held || held.attached || held.revoked || claim.desired === 'stop' || isSilent(node)) return undefined;
  const wait = volume.provider === 'ebs' ? await moveDisk(pass, node) : undefined;
  if (wait) return wait;
  const grant = { attached: true, mayFormat: volume.mayFormat || undefined };
  await pass.save({}, [amendVolume(node.id, claim, volume.id, grant)]);
  return undefined;
}

async function advance(pass: VolumePass, uses: readonly VolumeUse[]): Promise<VolumeWait | undefined> {
  const isDisk = pass.volume.provider === 'ebs';
  const isExclusive = isDisk || uses.some(({ guarded }) => guarded);
  const [stray] = isExclusive ? await readStrayUses(pass.platform, pass.volume) : [];
  try {
    if (stray) {
      const node = isDisk && (await getNode(pass.platform, stray.nodeId));
      if (node) await recoverAttachment(pass, node);
      return { code: 'stray', ...stray };
    }
    if (uses.length === 0) return await moveDisk(pass, undefined);
    let wait: VolumeWait | undefined;
    for (const use of firstInLine(uses)) if (use.guarded) wait = (await serve(pass, use)) ?? wait;
    return wait;
  } catch (error) {
    if (!(error instanceof Declined)) throw error;
    return { code: 'refused', reason: error.code, message: error.message };
  }
}

async function wakeWaiters(platform: Platform, { namespace, id }: VolumeRef): Promise<void> {
  const waiters = (await readWaiters(platform, namespace)).filter(
    ({ sources }) => sources?.includes(withoutIndex(id)) ?? true,
  );
  const prompt = (job: (typeof waiters)[number]) => write(platform, [putPrompt(platform, job, { kind: 'again' })]);
  await pMap(waiters, prompt, { concurrency: WRITES_AT_ONCE });
}

/** A volume that thousands share has nothing to grant, so its uses are not read. */
async function readRows(platform: Platform, ref: VolumeRef): Promise<VolumeRows> {
  const [ledger] = await getVolumeLedgers(platform, [ref]);
  if (ledger && ledger.uses > 0 && ledger.guarded === 0)
    return { ledger, progress: await getProgress(platform, ref), uses: [] };
  return readVolumeRows(platform, ref);
}

async function reconcile(platform: Platform, ref: VolumeRef): Promise<void> {
  const [volume, { ledger, progress, uses }] = await Promise.all([getVolume(platform, ref), readRows(platform, ref)]);
  if (!volume || !ledger) return;
  // This rises when a use is freed or the volume changes, and not when it is booked.
  const announced = ledger.serial - ledger.uses;
  if (announced !== progress.announced) await wakeWaiters(platform, ref);
  const pass = new VolumePass(platform, volume, progress);
  await pass.conclude(await advance(pass, uses), announced);
}

export async function processVolume(platform: Platform, ref: VolumeRef): Promise<void> {
  const prompt = await getVolumePrompt(platform, ref);
  if (!prompt) return;
  await awaitVolumePrompt(platform, ref);
  await untilFresh(platform, () => reconcile(platform, ref));
  await tryWrite(platform, [settleVolumePrompt(prompt)]);
}
