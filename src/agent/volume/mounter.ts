import type { AssignedVolume, VolumeFaultCode } from '../../model/volume-mount.ts';

/** One allocation's use of one volume. */
export interface VolumeUse extends AssignedVolume {
  allocId: string;
}

export class VolumeError extends Error {
  constructor(
    readonly code: VolumeFaultCode,
    message: string,
  ) {
    super(message);
  }
}

/** A task's `user`. Only a number means anything if the task has an image, whose users the host does not know. */
export interface VolumeOwner {
  user: string;
  isOfImage: boolean;
}

/** What the agent does to volumes on its host. Each step is safe to repeat, also after one that was cut short. */
export interface Mounter {
  /** Where the volume is mounted for the allocation, if it is. */
  find(use: VolumeUse): Promise<string | undefined>;
  /** Whether the device could be read, and holds nothing. It rejects if that is not known. */
  isBlank(use: VolumeUse): Promise<boolean>;
  /** Makes a file system, whatever the device holds. */
  format(use: VolumeUse): Promise<void>;
  /** Mounts the volume, and says where. One that is empty and still root's is given to `owner`. */
  mount(use: VolumeUse, owner: VolumeOwner | undefined): Promise<string>;
  /** Resolves once all is written and the host has let go of the device. For a revoked volume it waits for neither. */
  unmount(use: VolumeUse): Promise<void>;
}
