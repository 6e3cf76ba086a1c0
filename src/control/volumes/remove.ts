import { shortId } from '../../model/short-id.ts';
import type { Volume, VolumeRef } from '../../model/volume.ts';
import { parseEfsId } from '../../model/volume-mount.ts';
import { Declined } from '../../platform/outside.ts';
import type { Platform } from '../../platform/platform.ts';
import { write } from '../../store/core/access.ts';
import { indexesAfter } from '../../store/core/registry.ts';
import {
  deleteVolumeRows,
  getProgress,
  glanceAtVolume,
  putVolumePrompt,
  readStrayUses,
  setVolumeOpen,
} from '../../store/volume-uses.ts';
import { deleteDiskOwner, getVolume, volumes } from '../../store/volumes.ts';
import { commit, inSteps, type Operator, type Proposal } from '../commit.ts';
import { Rejection } from '../rejection.ts';
import { onVolume, provision, readyVolume } from './define.ts';
import { askingAws, checkOwner, despiteThrottling, soleResource } from './ownership.ts';
import { requireVolume } from './reads.ts';

/** `volume deregister`, which forgets a volume, and `volume delete`, which alone destroys data. */

/** A volume's last allocation may have only just ended. The wait for its detachment ends well inside the gateway's 30 s. */
const DETACH_WAIT_MS = 12_000;
const LOOK_EVERY_MS = 500;

async function checkUnused(platform: Platform, volume: Volume): Promise<void> {
  const [stray] = await readStrayUses(platform, volume);
  if (stray)
    throw new Rejection(
      'conflict',
      `volume ${volume.id} is in use by the stray allocation ${shortId(stray.allocId)}; see "drover operator strays list"`,
    );
  const { ledger, uses } = await glanceAtVolume(platform, volume);
  if (!ledger?.uses) return;
  const [use] = uses;
  const holder = use ? ` by allocation ${shortId(use.allocId)} of job "${use.jobId}"` : '';
  const remedy = use?.lost
    ? `its node was lost, so release it with "volume detach ${volume.id} ${use.nodeId}"`
    : 'stop the job, and wait until it has ended';
  throw new Rejection('conflict', `volume ${volume.id} is in use${holder}; ${remedy}`);
}

/** Tries a step that needs the disk detached. The step returns what is still in the way. */
async function onceDetached({ clock }: Platform, step: () => Promise<string | undefined>): Promise<void> {
  const until = clock.now() + DETACH_WAIT_MS;
  for (let obstacle = await step(); obstacle; obstacle = await step()) {
    if (clock.now() >= until) throw new Rejection('conflict', obstacle);
    await clock.sleep(LOOK_EVERY_MS);
  }
}

async function awaitDetachment(platform: Platform, volume: Volume): Promise<void> {
  await onceDetached(platform, async () => {
    await checkUnused(platform, volume);
    const { attachment } = await getProgress(platform, volume);
    return (
      attachment &&
      `volume ${volume.id} is still being detached; try again, or force that with "volume detach ${volume.id} ${attachment.nodeId}"`
    );
  });
}

function forgetting(volume: Volume): Proposal<void> {
  const resource = soleResource(volume);
  const operations = [
    volumes.delete(volume),
    ...deleteVolumeRows(volume),
    ...(resource ? [deleteDiskOwner(resource)] : []),
  ];
  return { operations, result: undefined, facts: { externalId: volume.externalId } };
}

/** `force` does not wait for the disk to be detached. Nothing deregisters a volume that is in use. */
export async function deregisterVolume(operator: Operator, ref: VolumeRef, force: boolean): Promise<void> {
  const { platform } = operator;
  if (!force) await awaitDetachment(platform, await requireVolume(platform, ref));
  await commit(operator, onVolume('deregister', ref), async () => {
    const volume = await requireVolume(platform, ref);
    await checkUnused(platform, volume);
    return forgetting(volume);
  });
}

/** Refuses what AWS would, before the volume is closed to jobs. */
async function checkDeletable(platform: Platform, volume: Volume): Promise<void> {
  const { provider, externalId = '', id, namespace } = volume;
  if (provider === 'efs' && !parseEfsId(externalId)?.accessPointId)
    throw new Rejection(
      'invalid',
      `volume ${id} is an EFS file system, which Drover never deletes; use "volume deregister"`,
    );
  await awaitDetachment(platform, volume);
  const disk = provider === 'ebs' ? await askingAws(platform.ebs.describe(externalId)) : undefined;
  if (!disk) return;
  checkOwner(disk, externalId, namespace);
  const { earlier } = await getProgress(platform, volume);
  const foreign = disk.attachments.find(
    (each) => !earlier.some(({ instanceId, device }) => instanceId === each.instanceId && device === each.device),
  );
  if (foreign)
    throw new Rejection(
      'conflict',
      `volume ${id} is in use: something other than Drover has attached it to ${foreign.instanceId}`,
    );
}

function restate(platform: Platform, read: Volume, state: 'ready' | 'deleting'): Proposal<Volume> {
  const volume = { ...read, state, ...indexesAfter(platform, read) };
  const open = setVolumeOpen(read, state === 'ready' ? read.token : undefined);
  return {
    operations: [volumes.put(read, volume), open, putVolumePrompt(platform, read)],
    result: volume,
    facts: { externalId: read.externalId },
  };
}

async function destroy(platform: Platform, volume: Volume): Promise<void> {
  const { provider, externalId = '', id } = volume;
  if (provider === 'efs') return platform.efs.delete(externalId);
  await onceDetached(platform, async () => {
    const refusal = await platform.ebs.delete(externalId);
    // A late call may have brought one of the volume's earlier attachments back, which its pass undoes.
    if (refusal?.code === 'in-use') await write(platform, [putVolumePrompt(platform, volume)]);
    return refusal && `volume ${id} cannot be deleted yet, so try again: ${refusal.message}`;
  });
}

/** A creation that was cut short is finished first, since only that tells which disk it made. */
async function finishCreation(operator: Operator, begun: Volume): Promise<void> {
  const { platform } = operator;
  const made = despiteThrottling(platform, 'volume delete', () => provision(platform, begun));
  const externalId = await made.catch((error) => (error instanceof Declined ? undefined : Promise.reject(error)));
  await commit(operator, onVolume('delete', begun), async (): Promise<Proposal<unknown>> => {
    const read = await getVolume(platform, begun);
    if (read?.token !== begun.token || read.state !== 'creating') return { operations: [], result: undefined };
    return externalId ? readyVolume(platform, read, { ...read, externalId }) : forgetting(read);
  });
}

export async function deleteVolume(asker: Operator, ref: VolumeRef): Promise<void> {
  const { platform } = asker;
  const named = await requireVolume(platform, ref);
  const action = { ...onVolume('delete', ref), externalId: named.externalId };
  const operator = inSteps(asker, action);
  /** Changes the volume, unless it has gone or another has taken its ID. */
  const change = <T>(propose: (read: Volume) => Promise<Proposal<T>> | Proposal<T>) =>
    commit<T | undefined>(operator, action, async () => {
      const read = await getVolume(platform, ref);
      return read?.token === named.token ? propose(read) : { operations: [], result: undefined };
    });
  if (named.state === 'creating') await finishCreation(operator, named);
  if (named.state === 'ready') await checkDeletable(platform, named);
  const closed = await change(async (read) => {
    await checkUnused(platform, read);
    return read.state === 'deleting' ? { operations: [], result: read } : restate(platform, read, 'deleting');
  });
  if (!closed) return;
  await despiteThrottling(platform, 'volume delete', () => destroy(platform, closed)).catch(async (error: unknown) => {
    if (!(error instanceof Declined)) throw error;
    // If an earlier try began the deletion, the disk may be going, and no job may have it again.
    if (named.state !== 'deleting') await change((read) => restate(platform, read, 'ready'));
    throw new Rejection('invalid', `AWS refused to delete volume ${ref.id}: ${error.message}`);
  });
  await change(forgetting);
}
