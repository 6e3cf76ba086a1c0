import { shortId } from '../../../src/model/short-id.ts';

const ONE_WRITER = 'a volume has one writer';
const KEEPS_DATA = 'a volume keeps its data';

/** Judges volumes by what the hosts really run and mount. */
export class VolumeWitness {
  /** The allocations whose volumes an operator has taken by force. They may run on, but without the disk. */
  revoked = new Set();
  /** Those that an operator has asked to take them from. */
  forced = new Set();
  /** The provider's ID of each allocation's volume, as its host mounted it. */
  #diskOf = new Map();
  #written = new Set();

  constructor(readonly witness) {}

  #writersOf(disk, hosts = this.witness.hosts) {
    const running = hosts.flatMap((host) => host.processes.map(({ spec }) => spec.allocation.allocId));
    return running.filter((allocId) => this.#diskOf.get(allocId) === disk && !this.revoked.has(allocId));
  }

  freed(allocId) {
    if (this.forced.has(allocId)) this.revoked.add(allocId);
  }

  /** Told before each step that a host takes with a volume. */
  step(step, { allocId, externalId }) {
    if (step === 'mount') this.#diskOf.set(allocId, externalId);
    if (step === 'format' && this.#written.has(externalId))
      this.witness.found(KEEPS_DATA, `${shortId(allocId)} formats ${externalId}, to which a task has written`);
  }

  *checkStart(host, { allocation: { allocId, group } }) {
    if (Object.keys(group.Volumes).length === 0 || this.revoked.has(allocId)) return;
    const [disk, id] = [this.#diskOf.get(allocId), shortId(allocId)];
    if (!host.instance.mounted.has(disk)) return yield [KEEPS_DATA, `${id} starts without its volume`];
    const rival = this.#writersOf(disk).find((other) => other !== allocId);
    if (rival) yield [ONE_WRITER, `${id} starts on ${disk} while ${shortId(rival)} runs on it`];
    if (this.witness.mirror.all('volume').some(({ externalId, mayFormat }) => externalId === disk && mayFormat))
      yield [KEEPS_DATA, `${id} starts on ${disk}, which may still be formatted`];
    this.#written.add(disk);
  }

  /** Told of each detachment that EC2 has accepted. */
  detaching(disk, instanceId) {
    const hosts = this.witness.hosts.filter((host) => host.instanceId === instanceId);
    const [writer] = this.#writersOf(disk, hosts);
    if (writer) this.witness.found(KEEPS_DATA, `${disk} is detached from under ${shortId(writer)}`);
  }
}
