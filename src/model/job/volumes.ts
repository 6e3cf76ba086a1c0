import type { TaskGroup } from '../job.ts';

export type VolumeRequest = TaskGroup['Volumes'][string];

export const hostVolumesOf = ({ Volumes }: TaskGroup): VolumeRequest[] =>
  Object.values(Volumes).filter(({ Type }) => Type === 'host');

/** The group's EBS and EFS volumes. */
export const csiVolumesOf = ({ Volumes }: TaskGroup): VolumeRequest[] =>
  Object.values(Volumes).filter(({ Type }) => Type === 'csi');

/** The ID of the volume that the allocation at an index mounts. */
export const volumeIdFor = ({ Source, PerAlloc }: VolumeRequest, index: number): string =>
  PerAlloc ? `${Source}[${index}]` : Source;

/** An ID without the index that `per_alloc` adds. */
export const withoutIndex = (id: string): string => id.replace(/\[\d+\]$/, '');
