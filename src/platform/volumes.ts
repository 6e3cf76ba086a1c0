/**
 * EBS and EFS. Every method may throw `Declined`: `missing` for an unknown ID, `denied` for something that lacks the
 * cluster's tag, `invalid` for a bad parameter and `full` for a quota. After any other error the outcome is unknown.
 */

/** The tag that marks what a cluster may attach and delete. Its value is the cluster's name. */
export const CLUSTER_TAG = 'drover:cluster';

export type Tags = Record<string, string>;

export interface Tagged {
  tags: Tags;
  /** The tag that its owner must add before the cluster may use it. The cluster cannot add that itself. */
  lacksTag?: { key: string; value: string } | undefined;
}

/** The sizes that each type of EBS volume can have, in GiB. */
export const EBS_SIZES = {
  gp3: [1, 65_536],
  gp2: [1, 16_384],
  io1: [4, 16_384],
  io2: [4, 65_536],
  st1: [125, 16_384],
  sc1: [125, 16_384],
  standard: [1, 1024],
} as const;
export type EbsType = keyof typeof EBS_SIZES;

/** The names that an attachment may ask for. No image or launch template uses them, and a Nitro host ignores them. */
export const DEVICE_NAMES: readonly string[] = [...'bc'].flatMap((first) =>
  [...'abcdefghijklmnopqrstuvwxyz'].map((second) => `/dev/xvd${first}${second}`),
);

export interface NewEbsVolume {
  /** Calls with one token make one volume, even after its deletion. So each new volume needs a new token. */
  token: string;
  /** The `Name` tag, which the EC2 console shows. */
  name: string;
  zone: string;
  sizeGiB: number;
  /** gp3 by default. */
  type?: EbsType | undefined;
  iops?: number | undefined;
  /** In MiB a second. */
  throughput?: number | undefined;
  /** True by default. */
  encrypted?: boolean | undefined;
  kmsKeyId?: string | undefined;
  /** A volume made from a snapshot has data, and must never be formatted. */
  snapshotId?: string | undefined;
  tags?: Tags | undefined;
}

export interface Attachment {
  instanceId: string;
  device: string;
  /** `busy` is a detachment that waits for the host to unmount. */
  state: 'attaching' | 'attached' | 'detaching' | 'busy';
}

export interface EbsVolume extends Tagged {
  id: string;
  state: 'creating' | 'available' | 'in-use' | 'deleting' | 'deleted' | 'error';
  zone: string;
  sizeGiB: number;
  type: string;
  encrypted: boolean;
  snapshotId?: string | undefined;
  /** Whether several instances may attach it at once, so that EC2 would not refuse a second writer. */
  multiAttach: boolean;
  attachments: Attachment[];
}

export interface Instance {
  state: 'pending' | 'running' | 'stopping' | 'stopped' | 'shutting-down' | 'terminated';
  zone: string;
  /** The device names that are in use. */
  devices: string[];
}

export interface EbsSnapshot extends Tagged {
  id: string;
  volumeId: string;
  name: string;
  state: 'pending' | 'completed' | 'error';
  sizeGiB: number;
  createdAt: number;
}

/** EC2 changed nothing, because of the state of the volume or the instance. `message` is EC2's own. */
export interface EbsRefusal {
  code: 'in-use' | 'wrong-state' | 'wrong-zone' | 'attachment-limit' | 'device-in-use' | 'not-attached' | 'no-instance';
  message: string;
}

/** A change only begins with its call. What `describe` and `instance` say may be some seconds old, and may go back. */
export interface Ebs {
  create(volume: NewEbsVolume): Promise<EbsVolume>;
  /** Undefined for a volume that is gone, or too new to show. */
  describe(id: string): Promise<EbsVolume | undefined>;
  /** Refused with `in-use` while the volume is attached anywhere, also to this instance. */
  attach(id: string, instanceId: string, device: string): Promise<EbsRefusal | undefined>;
  /**
   * Without `force` it does not finish while the volume is mounted. With it, unwritten data is lost. It is refused as
   * `not-attached` if the attachment has another instance or `device`, and as `wrong-state` if there is none.
   */
  detach(
    id: string,
    instanceId: string,
    how?: { device?: string | undefined; force?: boolean | undefined },
  ): Promise<EbsRefusal | undefined>;
  /** A volume that is gone is passed over. */
  delete(id: string): Promise<EbsRefusal | undefined>;
  /** Undefined for an instance that is too new to show, or that was terminated more than about an hour ago. */
  instance(id: string): Promise<Instance | undefined>;
  /** EC2 has no token for this, so a repeat within the lag of `snapshots` makes a second snapshot. */
  snapshot(snapshot: { token: string; volumeId: string; name: string; tags?: Tags }): Promise<EbsSnapshot>;
  /** The cluster's own snapshots, or the one with an ID, whoever made it. */
  snapshots(id?: string): Promise<EbsSnapshot[]>;
  /** A snapshot that is gone is passed over. */
  deleteSnapshot(id: string): Promise<void>;
}

/** A directory of a file system, which its users see as the root. */
export interface NewAccessPoint {
  token: string;
  name: string;
  /** By default the cluster's own. If it has none, the call is declined as `invalid`. */
  fileSystemId?: string | undefined;
  path: string;
  /** The owner and the octal mode of the directory, if it has to be made. All access is as this user. */
  uid: number;
  gid: number;
  mode: string;
  tags?: Tags | undefined;
}

/** Its tags are those of the access point, or without one those of the file system. */
export interface EfsVolume extends Tagged {
  /** As the EFS CSI driver writes it: `fs-…`, `fs-…:/path` or `fs-…::fsap-…`. */
  id: string;
  state: 'creating' | 'available' | 'deleting' | 'error';
}

export function splitEfsId(id: string): { fileSystemId: string; accessPointId: string | undefined } {
  const [fileSystemId = '', , accessPointId] = id.split(':');
  return { fileSystemId, accessPointId: accessPointId || undefined };
}

export interface Efs {
  create(accessPoint: NewAccessPoint): Promise<EfsVolume>;
  /** Undefined if the file system or the access point does not exist. */
  describe(id: string): Promise<EfsVolume | undefined>;
  /** Deletes an access point, and leaves its files. One that is gone is passed over, and any other ID is `invalid`. */
  delete(id: string): Promise<void>;
}
