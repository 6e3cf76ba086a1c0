import { createHash } from 'node:crypto';
import type { VolumeUse } from './mounter.ts';

/** A volume's label is the job's text, and so is no part of a path. */
export const keyOf = ({ name }: VolumeUse): string => createHash('sha256').update(name).digest('hex').slice(0, 16);

/** Volumes are mounted outside the allocation's directory, so that nothing which removes or sends that can reach them. */
export const mountPoint = (dataDir: string, use: VolumeUse): string =>
  `${dataDir}/volumes/${use.allocId}/${keyOf(use)}`;

/** Where the embedded provider and its local nodes meet, in place of EC2 and the kernel. */
export const localLayout = (directory: string) => ({
  /** The files of a volume, a snapshot or a file system, or the link from an access point to its directory. */
  data: (id: string) => `${directory}/data/${id}`,
  /** A `LocalHost`, which the node writes. */
  host: (instance: string) => `${directory}/hosts/${instance}/host.json`,
  /** A file that the provider keeps while the volume is attached. */
  device: (instance: string, id: string) => `${directory}/hosts/${instance}/devices/${id}`,
  /** A directory in which the node keeps a file for each mount of the volume. */
  mounts: (instance: string, id: string) => `${directory}/hosts/${instance}/mounts/${id}`,
});

export interface LocalHost {
  zone: string;
  maxAttachments: number;
  /** A file in the node's data directory, relative to the volumes' directory. Without it, the host is terminated. */
  mark: string;
}
