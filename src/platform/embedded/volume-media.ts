import type { Instance } from '../volumes.ts';

export interface EmbeddedInstance extends Pick<Instance, 'state' | 'zone'> {
  maxAttachments: number;
}

/** What lies behind the embedded EBS and EFS: the hosts, and the data. Every change is safe to repeat. */
export interface VolumeMedia {
  instance(id: string): EmbeddedInstance | undefined;
  /** Makes the data of a volume or a snapshot: empty, or a copy of another's. */
  make(id: string, from?: string): Promise<void>;
  destroy(id: string): Promise<void>;
  /** Lets a host see a volume, as its device appearing does. */
  plug(id: string, instanceId: string): void;
  unplug(id: string, instanceId: string): void;
  isMounted(id: string, instanceId: string): boolean;
  /** Lets every host see a directory of a file system under the ID of an access point. */
  share(accessPointId: string, fileSystemId: string, path: string, mode: number): Promise<void>;
  unshare(accessPointId: string): Promise<void>;
}

interface MemoryHost extends EmbeddedInstance {
  /** The volumes whose devices the host sees, and those of them that it has mounted. */
  devices: Set<string>;
  mounted: Set<string>;
}

/** Hosts that a test or the simulation plays, and no data. */
export class MemoryMedia implements VolumeMedia {
  readonly hosts = new Map<string, MemoryHost>();

  /** The caller stops or terminates the host by setting its `state`. */
  launch(id: string, zone: string, maxAttachments = 25): MemoryHost {
    const host: MemoryHost = { state: 'running', zone, maxAttachments, devices: new Set(), mounted: new Set() };
    this.hosts.set(id, host);
    return host;
  }

  instance(id: string): EmbeddedInstance | undefined {
    return this.hosts.get(id);
  }

  plug(id: string, instanceId: string): void {
    this.hosts.get(instanceId)?.devices.add(id);
  }

  unplug(id: string, instanceId: string): void {
    this.hosts.get(instanceId)?.devices.delete(id);
    this.hosts.get(instanceId)?.mounted.delete(id);
  }

  isMounted(id: string, instanceId: string): boolean {
    return this.hosts.get(instanceId)?.mounted.has(id) ?? false;
  }

  async make(): Promise<void> {}
  async destroy(): Promise<void> {}
  async share(): Promise<void> {}
  async unshare(): Promise<void> {}
}
