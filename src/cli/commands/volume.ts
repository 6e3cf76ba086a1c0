import type { Command } from '@commander-js/extra-typings';
import { RETRY } from '../../client/retry.ts';
import { route } from '../../client/route.ts';
import { Anything } from '../../wire/fields.ts';
import { Volume, VolumeStub, VolumesWritten } from '../../wire/volume.ts';
import { reader, remote, withExamples } from '../declare.ts';
import { FULL_ID, findNode, NODE_HELP, onlyMatch } from '../find.ts';
import type { Session } from '../session.ts';
import { volumeTable, volumeView } from '../views/volume.ts';
import { addSnapshots } from './volume/snapshot.ts';

const WHOLE_ID = "the volume's whole ID";
const FILE_HELP = "Nomad's volume file, in HCL or JSON; - for standard input";

export function register(volume: Command, session: Session): void {
  withExamples(volume, ['volume create data.volume.hcl', 'volume status', 'volume snapshot create data']);
  addStatus(volume, session);
  addDefinitions(volume, session);
  addRemovals(volume, session);
  addSnapshots(volume, session);
}

const onlyCsi = (type: string | undefined): void => {
  if (type !== undefined && type !== 'csi')
    throw new Error('Drover has no dynamic host volumes, so --type can only be csi');
};

function addStatus(volume: Command, session: Session): void {
  reader(volume.command('status'), {
    summary: 'List volumes, or show who holds one and what it waits for',
    examples: ['volume status', "volume status 'db[0]'"],
  })
    .argument('[volume]', 'an ID, or a prefix of one')
    .option('--type <type>', "accepted for Nomad's sake: csi")
    .action(async (typed, { type }) => {
      onlyCsi(type);
      const reply = await session.client.list('/v1/volumes', VolumeStub, { query: { type: 'csi', prefix: typed } });
      if (typed === undefined) return session.show(reply, (volumes) => [volumeTable(session, volumes)]);
      const exact = reply.value.filter(({ ID }) => ID === typed);
      const describe = ({ ID, Namespace }: VolumeStub) => `${ID} (namespace ${Namespace})`;
      const { ID, Namespace } = onlyMatch('volume', typed, exact.length > 0 ? exact : reply.value, describe);
      await session.show(await session.client.in(Namespace).get(route`/v1/volume/csi/${ID}`, Volume), (found) =>
        volumeView(session, found),
      );
    });
}

function addDefinitions(volume: Command, session: Session): void {
  const define = async (file: string, verb: 'create' | 'register') => {
    const { readVolume } = await import('../volume-file.ts');
    const spec = await readVolume(session, file);
    const path = route`/v1/volume/csi/${spec.ID}` + (verb === 'create' ? '/create' : '');
    const client = session.client.in(spec.Namespace ?? '');
    const { Volumes, Warnings } = await client.write('PUT', path, VolumesWritten, {
      body: { Volumes: [spec] },
      retry: RETRY.repeatable,
    });
    for (const warning of Warnings.split('\n').filter(Boolean)) session.terminal.warn(warning);
    for (const { ID, ExternalID, Zone } of Volumes)
      session.terminal.say(`Volume "${ID}" is ${ExternalID}${Zone && `, in ${Zone}`}.`);
  };

  remote(volume.command('create'), {
    summary: 'Make an EBS volume or an EFS access point',
    details: 'Running it again makes no second one. A new EBS volume is formatted at its first mount.',
    examples: ['volume create data.volume.hcl'],
  })
    .argument('<file>', FILE_HELP)
    .action((file) => define(file, 'create'));

  remote(volume.command('register'), {
    summary: 'Let jobs use a disk or a file system that exists',
    details: 'It must be tagged for the cluster and the namespace, and is never formatted.',
    examples: ['volume register data.volume.hcl'],
  })
    .argument('<file>', FILE_HELP)
    .action((file) => define(file, 'register'));
}

/** The node of a volume is named among its holders, since it may have left the list of nodes. */
async function nodeIdOf(session: Session, id: string, typed: string): Promise<string> {
  const { Holders } = await session.client.read(route`/v1/volume/csi/${id}`, Volume);
  const holder = Holders.find(({ NodeID }) => typed.length > 1 && NodeID.startsWith(typed));
  if (holder || FULL_ID.test(typed)) return holder?.NodeID ?? typed;
  return (await findNode(session, typed)).value.ID;
}

function addRemovals(volume: Command, session: Session): void {
  remote(volume.command('deregister'), {
    summary: 'Forget a volume, and keep its data',
    examples: ['volume deregister data'],
  })
    .argument('<volume>', WHOLE_ID)
    .option('--force', 'do not wait for its disk to be detached')
    .action(async (id, { force }) => {
      await session.client.write('DELETE', route`/v1/volume/csi/${id}`, Anything, { query: { force } });
      session.terminal.say(`Deregistered volume "${id}". Its data is kept.`);
    });

  remote(volume.command('delete'), {
    summary: 'Destroy a volume that is not in use',
    details:
      "An EBS volume's data is gone for good, but for its snapshots. An EFS access point's files stay in their file system.",
    examples: ['volume delete data'],
  })
    .argument('<volume>', WHOLE_ID)
    .option('--type <type>', "accepted for Nomad's sake: csi")
    .action(async (id, { type }) => {
      onlyCsi(type);
      await session.client.write('DELETE', route`/v1/volume/csi/${id}/delete`, Anything);
      session.terminal.say(`Deleted volume "${id}".`);
    });

  remote(volume.command('detach'), {
    summary: 'Take a volume by force from a node that does not answer',
    details:
      'What the host has not yet written is lost. If the host is terminated instead, Drover moves the volume by itself.',
    examples: ['volume detach data 9f3c21ab'],
  })
    .argument('<volume>', WHOLE_ID)
    .argument('<node>', NODE_HELP)
    .action(async (id, typed) => {
      const node = await nodeIdOf(session, id, typed);
      await session.client.write('DELETE', route`/v1/volume/csi/${id}/detach`, Anything, { query: { node } });
      session.terminal.say(`Node ${session.id(node)} no longer holds volume "${id}".`);
    });
}
