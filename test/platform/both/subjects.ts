import { embeddedPlatform } from '../../../src/platform/embedded/platform.ts';
import { MemoryMedia } from '../../../src/platform/embedded/volume-media.ts';
import type { QueueName } from '../../../src/platform/topology.ts';
import { emulatorEndpoint } from '../../support/deployed.ts';
import { lmdbForTest } from '../../support/platform.ts';

const emulated = emulatorEndpoint ? await import('../../support/emulated.ts') : undefined;
const embedded = () => embeddedPlatform({ store: lmdbForTest(), indexLagMs: 0 });

/** One part at a time, since not every emulator serves them all. */
export const freshTable = async () => emulated?.emulatedTable('table') ?? embedded().table;
export const freshQueue = async (name: QueueName) => emulated?.emulatedQueue(name) ?? embedded()[name];
export const freshBlobs = async () => emulated?.emulatedBlobs() ?? embedded().blobs;
export const freshRootKey = async () => emulated?.emulatedRootKey() ?? embeddedPlatform().rootKey;

/** Each call comes a second after the last, so that none is throttled. */
function unhurried(options = {}) {
  let now = 0;
  return embeddedPlatform({ ...options, clock: { now: () => (now += 1000), sleep: async () => {} } });
}

export async function freshTargetGroup() {
  if (emulated) return emulated.emulatedTargetGroup();
  const { targetGroups } = unhurried();
  targetGroups.create('web', { drainMs: 300_000, spreadMs: 0 });
  return { targetGroups, group: { id: 'web' } };
}

export async function freshZone(apex: string) {
  if (emulated) return emulated.emulatedZone(apex);
  const { zones } = unhurried();
  zones.create('zone', apex);
  return { zones, zone: { id: 'zone' } };
}

export async function freshVolumes() {
  if (emulated) return emulated.emulatedVolumes();
  const media = new MemoryMedia();
  const { ebs, efs } = unhurried({ volumeMedia: media });
  async function launch(zone: string) {
    const id = `i-${media.hosts.size}`;
    media.launch(id, zone);
    return id;
  }
  return {
    ebs,
    efs,
    launch,
    terminate: async (id: string) => void Object.assign(media.hosts.get(id), { state: 'terminated' }),
  };
}

/** `heard` does what an agent does with the address, and says whether there was a ring. */
export async function freshDoorbells() {
  if (!emulated) {
    const { doorbells } = embedded();
    return { doorbells, heard: (address) => doorbells.listen(address.path.split('/').at(-1), 0) };
  }
  const { SqsQueue } = await import('../../../src/platform/aws/queue.ts');
  const heard = async (address) => {
    const queue = new SqsQueue(emulated.sqs, address.url);
    const rings = await queue.receive({ max: 10, waitSeconds: 0 });
    await queue.acknowledge(rings.map((ring) => ring.receipt));
    return rings.length > 0;
  };
  return { doorbells: await emulated.emulatedDoorbells(), heard };
}

/** `heard` gives what a rule for `source` has been sent so far. */
export async function freshBus() {
  if (emulated) return emulated.emulatedBus();
  const [{ bus }, source, taken] = [embeddedPlatform(), 'test', []];
  bus.onEvent((event) => {
    if (event.source === source) taken.push({ detailType: event.detailType, detail: JSON.parse(event.detail) });
  });
  return { bus, source, heard: async () => taken };
}
