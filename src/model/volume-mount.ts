import { z } from 'zod';

/** What a node and the control plane say to each other about volumes. */

export const VolumeProvider = z.enum(['ebs', 'efs']);
export type VolumeProvider = z.infer<typeof VolumeProvider>;

/** The file systems that an agent makes and mounts on EBS. The first is the default. */
export const FILE_SYSTEMS = ['ext4', 'xfs', 'ext3', 'ext2'] as const;

/** The zone of a local node that names none. */
export const LOCAL_ZONE = 'local-1a';

/** What a node says of itself. A node that can mount no volume leaves it out. */
export const VolumeHost = z.object({
  /** The `VolumeProvider`s for which the host has the tools. */
  providers: z.array(z.string()),
  zone: z.string().min(1).max(64),
  /** How many EBS volumes the host can take, besides those that it was launched with. */
  maxAttachments: z.int().min(0),
  /** What the embedded provider calls a local node. On AWS only the node's `instanceId` counts, for which IAM vouches. */
  localInstance: z.string().max(64).optional(),
});
export type VolumeHost = z.infer<typeof VolumeHost>;

/** One `volume` block of type `csi`, as its allocation's agent is told of it. */
export const AssignedVolume = z.object({
  /** The block's label. */
  name: z.string(),
  /** The volume's ID in the cluster, with the index of `per_alloc`. */
  source: z.string(),
  provider: VolumeProvider,
  /** The provider's ID. It may be absent until the volume is `attached`. */
  externalId: z.string().optional(),
  /** By default, whatever is on the device, or ext4 for a blank one. */
  fsType: z.string().optional(),
  mountFlags: z.array(z.string()).optional(),
  readOnly: z.boolean().optional(),
  /**
   * Drover made the volume, and no agent has reported it formatted. The agent formats it if it is blank, reports
   * `formatted` either way, and mounts it only once a claim comes without this. So no task writes before that is stored.
   */
  mayFormat: z.boolean().optional(),
  /** The volume is granted to this claim, and attached if it is on EBS. The agent touches nothing before. */
  attached: z.boolean().optional(),
  /** An operator has forced the volume away. The agent kills the tasks at once, and fails the allocation. */
  revoked: z.boolean().optional(),
});
export type AssignedVolume = z.infer<typeof AssignedVolume>;

export const VolumeFaultCode = z.enum([
  /** The volume is said to be attached, and the host shows no such device. */
  'no-device',
  'unreadable',
  /** The device is blank, and the agent may not format it. */
  'blank',
  /** The device holds something other than the file system that was asked for. */
  'other-content',
  'format',
  'mount',
  'unmount',
]);
export type VolumeFaultCode = z.infer<typeof VolumeFaultCode>;

export const MAX_VOLUME_FAULT = 512;

/** An allocation's end is reported only once all of its volumes are unmounted. */
export const VolumeReport = z.object({
  name: z.string(),
  /** `formatted` answers `mayFormat`, and stays until the claim changes. A step that has `failed` is tried again. */
  state: z.enum(['waiting', 'formatted', 'mounted', 'unmounted', 'failed']),
  fault: z.object({ code: VolumeFaultCode, message: z.string().max(MAX_VOLUME_FAULT) }).optional(),
});
export type VolumeReport = z.infer<typeof VolumeReport>;

export interface EfsAddress {
  fileSystemId: string;
  path: string;
  accessPointId?: string | undefined;
}

const EFS_ID = /^(fs-[0-9a-f]{8,40})(?::([^:\0\n]*)(?::(fsap-[0-9a-f]{8,40})?)?)?$/;

/** Reads `fs-…`, `fs-…:/path`, `fs-…::fsap-…` or `fs-…:/path:fsap-…`. Undefined for anything else. */
export function parseEfsId(id: string): EfsAddress | undefined {
  const [, fileSystemId, path = '', accessPointId] = EFS_ID.exec(id) ?? [];
  const parts = path.split('/').filter((part) => part !== '' && part !== '.');
  if (!fileSystemId || parts.includes('..')) return undefined;
  return { fileSystemId, path: `/${parts.join('/')}`, accessPointId };
}

export const isEbsId = (id: string): boolean => /^vol-([0-9a-f]{8}|[0-9a-f]{17})$/.test(id);

/** These make `mount` act on something other than the volume, or run a program of the job's choice as root. */
const BARRED_FLAGS =
  /^(r?bind|move|remount|loop|offset|sizelimit|u?helper|r?shared|r?slave|x-.*|verity\..*|journal_(dev|path)|logdev|rtdev|errors=panic|dev|suid)(=|$)/i;
/** These would send the mount to another server or directory, in the clear, or with credentials of the job's choice. */
const BARRED_EFS_FLAGS =
  /^(notls|tlsport|accesspoint|mounttargetip|addr|port|netns|cafile|aws.*|rolearn|jwtpath|region|crossaccount)(=|$)/i;

/** Why a text of `mount_flags` cannot be used, if it cannot. One text may hold several flags, with commas between. */
export function mountFlagProblem(text: string, provider?: VolumeProvider): string | undefined {
  for (const flag of text.split(',')) {
    if (!/^\w[\w.-]*(=[\w.:/@+-]+)?$/.test(flag))
      return `${JSON.stringify(flag)} is not a mount flag, such as noatime or commit=30`;
    if (BARRED_FLAGS.test(flag) || (provider === 'efs' && BARRED_EFS_FLAGS.test(flag)))
      return `the mount flag ${JSON.stringify(flag)} is not allowed, since it reaches beyond the volume`;
  }
  return undefined;
}
