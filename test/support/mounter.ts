import { type Mounter, VolumeError, type VolumeUse } from '../../src/agent/volume/mounter.ts';

/**
 * A host's side of volumes, in memory. `host` is what `MemoryMedia.launch` gives, and `formatted` is shared by all hosts:
 * it holds each volume that has a file system.
 */
export class MemoryMounter implements Mounter {
  /** The provider's ID of each mount, by its path. */
  readonly mounts = new Map<string, string>();
  /** Awaited before each step. It may take time, or throw. */
  before: (step: keyof Mounter, use: VolumeUse) => Promise<void> | void = () => {};

  constructor(
    readonly host = { devices: new Set<string>(), mounted: new Set<string>() },
    readonly formatted = new Set<string>(),
  ) {}

  reboot(): void {
    this.mounts.clear();
    this.host.mounted.clear();
  }

  async find(use: VolumeUse) {
    await this.before('find', use);
    return this.mounts.has(pathOf(use)) && this.host.mounted.has(use.externalId) ? pathOf(use) : undefined;
  }

  async isBlank(use: VolumeUse) {
    await this.reach('isBlank', use);
    return use.provider === 'ebs' && !this.formatted.has(use.externalId);
  }

  async format(use: VolumeUse) {
    await this.reach('format', use);
    this.formatted.add(use.externalId);
  }

  async mount(use: VolumeUse) {
    await this.reach('mount', use);
    if (use.provider === 'ebs' && !this.formatted.has(use.externalId))
      throw new VolumeError('blank', 'it has no file system');
    this.mounts.set(pathOf(use), use.externalId);
    this.host.mounted.add(use.externalId);
    return pathOf(use);
  }

  async unmount(use: VolumeUse) {
    await this.before('unmount', use);
    const id = this.mounts.get(pathOf(use));
    this.mounts.delete(pathOf(use));
    if (![...this.mounts.values()].includes(id)) this.host.mounted.delete(id);
  }

  private async reach(step: keyof Mounter, use: VolumeUse) {
    await this.before(step, use);
    if (use.provider === 'ebs' && !this.host.devices.has(use.externalId))
      throw new VolumeError('no-device', `the host shows no device for ${use.externalId}`);
  }
}

const pathOf = ({ allocId, name }: VolumeUse) => `/volumes/${allocId}/${name}`;
