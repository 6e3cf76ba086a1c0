import { NAMESPACE_TAG, type Volume } from '../../model/volume.ts';
import type { Platform } from '../../platform/platform.ts';
import type { EbsSnapshot } from '../../platform/volumes.ts';
import { checkAnyway } from '../../store/audit.ts';
import { commit, type Operator, type OperatorAction } from '../commit.ts';
import { Rejection } from '../rejection.ts';
import { onVolume } from './define.ts';
import { askingAws, isOwnedBy } from './ownership.ts';

/** Snapshots are EC2's, and have no record here. Their tags say whose they are. */

/** The audit entry is written before the call, so that no change is made without one. */
const announce = (operator: Operator, action: OperatorAction) =>
  commit(operator, action, async () => ({ operations: [checkAnyway()], result: undefined }));

export async function takeSnapshot(operator: Operator, volume: Volume, name: string): Promise<EbsSnapshot> {
  const { platform } = operator;
  const { provider, externalId: volumeId, state } = volume;
  if (provider !== 'ebs')
    throw new Rejection('invalid', `volume ${volume.id} is on EFS, which has no snapshots; use AWS Backup`);
  if (!volumeId || state !== 'ready')
    throw new Rejection('conflict', `volume ${volume.id} is not ready: it is ${state}`);
  await announce(operator, onVolume('snapshot', volume));
  const tags = { [NAMESPACE_TAG]: volume.namespace };
  return askingAws(platform.ebs.snapshot({ token: platform.random.uuid(), volumeId, name: name || volume.id, tags }));
}

export async function listSnapshots(platform: Platform, namespace: string): Promise<EbsSnapshot[]> {
  const all = await askingAws(platform.ebs.snapshots());
  return all
    .filter((each) => isOwnedBy(each, namespace))
    .sort((a, b) => a.createdAt - b.createdAt || (a.id < b.id ? -1 : 1));
}

export async function deleteSnapshot(operator: Operator, namespace: string, snapshotId: string): Promise<void> {
  const { ebs } = operator.platform;
  const [snapshot] = await askingAws(ebs.snapshots(snapshotId));
  if (!snapshot || !isOwnedBy(snapshot, namespace))
    throw new Rejection('notFound', `namespace "${namespace}" has no snapshot ${snapshotId}`);
  await announce(operator, { code: 'volume.delete-snapshot', namespace, snapshotId });
  await askingAws(ebs.deleteSnapshot(snapshotId));
}
