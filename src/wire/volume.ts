import * as z from 'zod/mini';
import { AllocationStub } from './allocation.ts';
import { count, flag, listOf, mapOf, maybe, text } from './fields.ts';

/** A row of `/v1/volumes?type=csi`. The fields from `Zone` on are Drover's own. */
export const VolumeStub = z.object({
  ID: z.string(),
  Name: text,
  Namespace: text,
  ExternalID: text,
  PluginID: text,
  /** `ebs.csi.aws.com` or `efs.csi.aws.com`. */
  Provider: text,
  Schedulable: flag,
  /** That of the first holder, and empty without one. */
  AccessMode: text,
  /** Empty for EFS. */
  Zone: text,
  /** In bytes, and 0 for EFS. */
  Capacity: count,
  /** `creating`, `available`, `attaching`, `in-use`, `detaching`, `waiting` or `deleting`. */
  State: text,
  /** The first few allocations that have it or are in line for it. A `Lost` one's node was retired unheard. */
  Holders: listOf(z.object({ AllocID: text, JobID: text, NodeID: text, ReadOnly: flag, Lost: flag })),
  /** What the volume waits for, and what ends the wait. */
  Waiting: maybe(z.object({ Summary: text, Fix: text })),
});
export type VolumeStub = z.infer<typeof VolumeStub>;

/** `/v1/volume/csi/:id`. */
export const Volume = z.extend(VolumeStub, {
  SnapshotID: text,
  RequestedCapabilities: listOf(z.object({ AccessMode: text })),
  MountOptions: maybe(z.object({ FSType: text, MountFlags: listOf(z.string()) })),
  Parameters: mapOf(z.string()),
  /** Whether it will be formatted at its first mount. */
  Blank: flag,
  Allocations: listOf(AllocationStub),
});
export type Volume = z.infer<typeof Volume>;

export const VolumesWritten = z.object({ Volumes: listOf(VolumeStub), Warnings: text });

export const VolumeSnapshot = z.object({
  ID: z.string(),
  Name: text,
  /** Empty if its volume is no longer registered. */
  SourceVolumeID: text,
  ExternalSourceVolumeID: text,
  SizeBytes: count,
  /** In Unix seconds. */
  CreateTime: count,
  IsReady: flag,
});
export type VolumeSnapshot = z.infer<typeof VolumeSnapshot>;

export const VolumeSnapshots = z.object({ Snapshots: listOf(VolumeSnapshot), NextToken: text });

export const Plugin = z.object({ ID: z.string(), Provider: text, NodesHealthy: count, NodesExpected: count });
export type Plugin = z.infer<typeof Plugin>;
