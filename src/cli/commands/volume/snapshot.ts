import type { Command } from '@commander-js/extra-typings';
import { Anything } from '../../../wire/fields.ts';
import { type VolumeSnapshot, VolumeSnapshots } from '../../../wire/volume.ts';
import { group, reader, remote } from '../../declare.ts';
import type { Session } from '../../session.ts';
import { snapshotTable } from '../../views/volume.ts';

const PATH = '/v1/volumes/snapshot';

export function addSnapshots(volume: Command, session: Session): void {
  const snapshot = group(volume, 'snapshot', 'Take, list and delete snapshots of EBS volumes');

  remote(snapshot.command('create'), {
    summary: 'Take a snapshot',
    details:
      'A volume that is in use is caught as a power cut would leave it. To restore, create a volume with snapshot_id.',
    examples: ['volume snapshot create data before-upgrade'],
  })
    .argument('<volume>', "the volume's whole ID")
    .argument('[name]', "by default the volume's ID")
    .action(async (SourceVolumeID, Name) => {
      const made = await session.client.write('PUT', PATH, VolumeSnapshots, {
        body: { Snapshots: [{ SourceVolumeID, Name }] },
      });
      session.terminal.print(snapshotTable(made.Snapshots));
    });

  reader(snapshot.command('list'), { summary: "List the namespace's snapshots", examples: ['volume snapshot list'] })
    .option('--plugin <id>', "accepted for Nomad's sake")
    .action(async ({ plugin: plugin_id }) => {
      const all: VolumeSnapshot[] = [];
      let next_token = '';
      do {
        const page = await session.client.read(PATH, VolumeSnapshots, { query: { plugin_id, next_token } });
        all.push(...page.Snapshots);
        next_token = page.NextToken;
      } while (next_token);
      if (session.options.json) session.terminal.json(JSON.stringify(all));
      else session.terminal.print(snapshotTable(all));
    });

  remote(snapshot.command('delete'), {
    summary: 'Delete a snapshot',
    examples: ['volume snapshot delete snap-0123456789abcdef0'],
  })
    .argument('<snapshot>', "its ID; as in Nomad, a plugin's ID may come first")
    .argument('[id]', "the snapshot's ID, after a plugin's")
    .action(async (first, second) => {
      const snapshot_id = second ?? first;
      await session.client.write('DELETE', PATH, Anything, { query: { snapshot_id } });
      session.terminal.say(`Deleted snapshot ${snapshot_id}.`);
    });
}
