import type { Volume, VolumeSnapshot, VolumeStub } from '../../wire/volume.ts';
import { bytes, time } from '../output/format.ts';
import { entries, fields, section, table } from '../output/layout.ts';
import type { Block } from '../output/text.ts';
import type { Session } from '../session.ts';

const size = (count: number): string => (count > 0 ? bytes(count) : '');

export const volumeTable = (session: Session, volumes: VolumeStub[]): Block =>
  table(
    volumes,
    [
      ['ID', ({ ID }) => ID],
      session.namespace === '*' && ['Namespace', ({ Namespace }) => Namespace],
      ['External ID', ({ ExternalID }) => ExternalID],
      ['Zone', ({ Zone }) => Zone],
      ['Size', ({ Capacity }) => size(Capacity)],
      ['State', ({ State }) => State],
      ['Job', ({ Holders }) => [...new Set(Holders.map(({ JobID }) => JobID))].join(',')],
    ],
    'No volumes',
  );

export function volumeView(session: Session, volume: Volume): Block[] {
  const { Waiting, MountOptions, Allocations } = volume;
  const statusOf = (allocId: string) => Allocations.find(({ ID }) => ID === allocId)?.ClientStatus ?? '';
  return [
    fields([
      ['ID', volume.ID],
      ['Name', volume.Name],
      ['Namespace', volume.Namespace],
      ['Plugin ID', volume.PluginID],
      ['External ID', volume.ExternalID],
      ['Zone', volume.Zone],
      ['Size', size(volume.Capacity)],
      ['From Snapshot', volume.SnapshotID],
      ['State', volume.State + (volume.Blank ? ' (it is formatted at its first mount)' : '')],
      ['Access Modes', volume.RequestedCapabilities.map(({ AccessMode }) => AccessMode).join(', ')],
      ['File System', MountOptions?.FSType],
      ['Mount Flags', MountOptions?.MountFlags.join(',')],
    ]),
    section('Waiting', Waiting ? [Waiting.Summary, Waiting.Fix] : []),
    section('Parameters', entries(volume.Parameters)),
    section(
      'Allocations',
      table(volume.Holders, [
        ['ID', ({ AllocID }) => session.id(AllocID)],
        ['Job ID', ({ JobID }) => JobID],
        ['Node ID', ({ NodeID }) => session.id(NodeID)],
        ['Access', ({ ReadOnly }) => (ReadOnly ? 'read' : 'write')],
        ['Status', ({ AllocID, Lost }) => (Lost ? 'lost' : statusOf(AllocID))],
      ]),
    ),
  ];
}

export const snapshotTable = (snapshots: VolumeSnapshot[]): Block =>
  table(
    snapshots,
    [
      ['ID', ({ ID }) => ID],
      ['Name', ({ Name }) => Name],
      ['Volume', ({ SourceVolumeID, ExternalSourceVolumeID }) => SourceVolumeID || ExternalSourceVolumeID],
      ['Size', ({ SizeBytes }) => size(SizeBytes)],
      ['Created', ({ CreateTime }) => time(CreateTime * 1000)],
      ['Ready', ({ IsReady }) => IsReady],
    ],
    'No snapshots',
  );
