import type { VolumeRows } from '../../control/volumes/reads.ts';
import type { VolumeFinding } from '../../control/why/volume.ts';
import { GIB, type Volume } from '../../model/volume.ts';
import type { VolumeProvider } from '../../model/volume-mount.ts';
import type { EbsSnapshot } from '../../platform/volumes.ts';
import type * as wire from '../../wire/index.ts';
import { stampsOf } from './stamps.ts';

/** Bounds the holders that a reply names. The counts cover them all. */
export const MAX_HOLDERS = 100;
const MAX_HOLDERS_LISTED = 5;

/** The name of the CSI driver that a provider stands in for. */
export const driverName = (provider: VolumeProvider): string => `${provider}.csi.aws.com`;

export interface VolumeFacts extends VolumeRows {
  volume: Volume;
  finding: VolumeFinding | undefined;
  /** The nodes that can mount the volume, and how many of them are ready. */
  nodes: { expected: number; healthy: number };
}

function stateOf({ volume, uses, progress: { wait }, finding }: VolumeFacts): string {
  if (volume.state !== 'ready') return volume.state;
  if (finding && !finding.isRoutine) return 'waiting';
  if (wait) return wait.code === 'detaching' ? 'detaching' : 'attaching';
  return uses.length > 0 ? 'in-use' : 'available';
}

const topologyOf = (zone: string) => ({ Segments: { 'topology.ebs.csi.aws.com/zone': zone } });

/** The control plane is the one controller, and is healthy whenever it answers. */
export const healthShape = (provider: VolumeProvider, nodes: VolumeFacts['nodes']) => ({
  Provider: driverName(provider),
  ControllerRequired: true,
  ControllersHealthy: 1,
  ControllersExpected: 1,
  NodesHealthy: nodes.healthy,
  NodesExpected: nodes.expected,
});

export function volumeStub(facts: VolumeFacts, holders = MAX_HOLDERS_LISTED) {
  const { volume, uses, finding, nodes } = facts;
  const readers = uses.filter(({ readOnly }) => readOnly).length;
  return {
    ...{ ID: volume.id, Name: volume.name, Namespace: volume.namespace, PluginID: volume.pluginId },
    ExternalID: volume.externalId ?? '',
    Topologies: volume.zone ? [topologyOf(volume.zone)] : [],
    AccessMode: uses[0]?.accessMode ?? '',
    AttachmentMode: uses.length > 0 ? 'file-system' : '',
    CurrentReaders: readers,
    CurrentWriters: uses.length - readers,
    Schedulable: volume.state === 'ready',
    ...healthShape(volume.provider, nodes),
    ...stampsOf(volume),
    Zone: volume.zone ?? '',
    Capacity: (volume.sizeGiB ?? 0) * GIB,
    State: stateOf(facts),
    Holders: uses.slice(0, holders).map(({ allocId, jobId, nodeId, readOnly, lost = false }) => ({
      ...{ AllocID: allocId, JobID: jobId, NodeID: nodeId },
      ...{ ReadOnly: readOnly, Lost: lost },
    })),
    Waiting: finding ? { Summary: finding.summary, Fix: finding.fix } : null,
  } satisfies wire.Sent<typeof wire.VolumeStub>;
}

export function volumeShape(facts: VolumeFacts, Allocations: wire.Sent<typeof wire.AllocationStub>[]) {
  const { volume, uses } = facts;
  const { fsType = '', mountFlags, zones } = volume;
  const allocsThat = (readOnly: boolean) =>
    Object.fromEntries(
      uses.slice(0, MAX_HOLDERS).flatMap((use) => (use.readOnly === readOnly ? [[use.allocId, null]] : [])),
    );
  const asksForZones = zones.required.length + zones.preferred.length > 0;
  return {
    ...volumeStub(facts, MAX_HOLDERS),
    SnapshotID: volume.snapshotId ?? '',
    CloneID: '',
    RequestedCapacityMin: volume.capacity.min,
    RequestedCapacityMax: volume.capacity.max,
    RequestedCapabilities: volume.accessModes.map((AccessMode) => ({ AccessMode, AttachmentMode: 'file-system' })),
    RequestedTopologies: asksForZones
      ? { Required: zones.required.map(topologyOf), Preferred: zones.preferred.map(topologyOf) }
      : null,
    MountOptions: fsType || mountFlags.length > 0 ? { FSType: fsType, MountFlags: mountFlags } : null,
    Parameters: Object.fromEntries(volume.parameters),
    ...{ Secrets: null, Context: null, ReadAllocs: allocsThat(true), WriteAllocs: allocsThat(false) },
    ProviderVersion: 'built-in',
    Blank: volume.mayFormat,
    Allocations,
  } satisfies wire.Sent<typeof wire.Volume>;
}

export const snapshotShape = (snapshot: EbsSnapshot, PluginID: string, SourceVolumeID: string) =>
  ({
    ...{ ID: snapshot.id, Name: snapshot.name, PluginID, SourceVolumeID },
    ExternalSourceVolumeID: snapshot.volumeId,
    SizeBytes: snapshot.sizeGiB * GIB,
    CreateTime: Math.floor(snapshot.createdAt / 1000),
    IsReady: snapshot.state === 'completed',
  }) satisfies wire.Sent<typeof wire.VolumeSnapshot>;
