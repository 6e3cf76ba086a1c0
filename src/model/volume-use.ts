import { z } from 'zod';
import { AccessMode, isReaderOnly, isSingleNode, type Volume, type VolumeRef } from './volume.ts';

/** Who holds a volume, and how far its attachment has come. */

/** The resource of a node's ledger that counts its EBS volumes. */
export const ATTACHMENTS = 'attachments';

export interface Access {
  accessMode: AccessMode;
  readOnly: boolean;
}

const writes = ({ accessMode, readOnly }: Access): boolean => !readOnly && !isReaderOnly(accessMode);
const writesAlone = (access: Access): boolean => access.accessMode === 'multi-node-single-writer' && writes(access);

/** Whether an access shuts any other out. */
export const isSole = (access: Access): boolean => isSingleNode(access.accessMode) || writesAlone(access);

export const conflicts = (a: Access, b: Access): boolean =>
  isSingleNode(a.accessMode) || isSingleNode(b.accessMode) || (writes(a) && writes(b) && (isSole(a) || isSole(b)));

/** One claim's hold on a volume. It is written and deleted in the transactions that write and delete the claim. */
export const VolumeUse = z.object({
  allocId: z.string(),
  nodeId: z.string(),
  jobId: z.string(),
  accessMode: AccessMode,
  readOnly: z.boolean(),
  /** Of two uses that conflict, the later is granted the volume only once the earlier has gone. */
  order: z.int(),
  /** The use shuts others out, or was booked behind one that does. Only a volume's pass grants it the volume. */
  guarded: z.boolean(),
  /** The node was retired without a word from its agent. The use outlives its claim, until the instance is gone. */
  lost: z.boolean().optional(),
});
export type VolumeUse = z.infer<typeof VolumeUse>;

/** The sum of a volume's uses, on which a booking's conditions stand. */
export const VolumeLedger = z.object({
  /** The volume's token, while the volume may be booked. */
  open: z.string().optional(),
  /** Rises with each booking, and with each change of the volume that a plan rests on. */
  serial: z.int(),
  uses: z.int(),
  guarded: z.int(),
});
export type VolumeLedger = z.infer<typeof VolumeLedger>;

/** A volume as the scheduler is given it. `uses` is left empty where every use and every ask can share. */
export interface VolumeLoad {
  volume: Volume;
  ledger: VolumeLedger;
  uses: readonly VolumeUse[];
}

/** One placement's use of a volume, and what its plan took for granted. */
export interface Booking {
  ref: VolumeRef;
  token: string;
  use: VolumeUse;
  /** Whether the plan rests on which uses there are. If not, it needs only that none is guarded. */
  strict: boolean;
}

const Place = z.object({ instanceId: z.string(), device: z.string() });

const wait = <Code extends string, Details extends z.ZodRawShape>(code: Code, details: Details) =>
  z.object({ code: z.literal(code), ...details });

/** What a volume's last pass found in the way. `src/wording/volumes.ts` puts it into words. */
export const VolumeWait = z.discriminatedUnion('code', [
  wait('attaching', { nodeId: z.string() }),
  wait('detaching', { nodeId: z.string() }),
  /** The disk is attached to an instance, and not by Drover. */
  wait('foreign', { instanceId: z.string() }),
  /** An allocation that the cluster had no record of may be writing to the volume. */
  wait('stray', { allocId: z.string(), nodeId: z.string() }),
  /** EC2 shows the disk in a state in which it cannot be attached, or `missing`. */
  wait('disk', { state: z.string() }),
  wait('no-instance', { nodeId: z.string() }),
  wait('refused', { reason: z.string(), message: z.string() }),
]);
export type VolumeWait = z.infer<typeof VolumeWait>;

/** What a volume's passes remember. Every call to EC2 is recorded here before it is made. */
export const VolumeProgress = z.object({
  version: z.int(),
  /** Once `leaving`, an attachment is never used again, so a late call to detach it harms nothing. */
  attachment: Place.extend({
    nodeId: z.string(),
    since: z.number(),
    leaving: z.boolean().optional(),
    /** An operator has said not to wait for the host to unmount. */
    force: z.boolean().optional(),
  }).optional(),
  /** The latest attachments before it. A late call may bring one back, and it is then known for Drover's own. */
  earlier: z.array(Place),
  /** How many attachments there have been, which picks the next one's device. */
  attachments: z.int(),
  wait: VolumeWait.optional(),
  waitingSince: z.number().optional(),
  /** Says how the ledger stood when the jobs that wait were last prompted. */
  announced: z.int().optional(),
  timerAt: z.number().optional(),
});
export type VolumeProgress = z.infer<typeof VolumeProgress>;

export const NO_PROGRESS: VolumeProgress = { version: 0, earlier: [], attachments: 0 };

/** The uses that no earlier one stands in the way of. */
export const firstInLine = (uses: readonly VolumeUse[]): VolumeUse[] =>
  uses.filter((use) => !use.guarded || !uses.some((other) => other.order < use.order && conflicts(other, use)));
