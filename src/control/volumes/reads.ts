import type { Span } from '../../model/span.ts';
import type { Volume, VolumeRef } from '../../model/volume.ts';
import type { Platform } from '../../platform/platform.ts';
import { getVolume, volumes } from '../../store/volumes.ts';
import { Rejection } from '../rejection.ts';

export { glanceAtVolume, type VolumeRows } from '../../store/volume-uses.ts';
export { volumeName } from '../../store/volumes.ts';

export async function requireVolume(platform: Platform, ref: VolumeRef): Promise<Volume> {
  const volume = await getVolume(platform, ref);
  if (!volume) throw new Rejection('notFound', 'volume not found');
  return volume;
}

/** The volumes of a namespace, or of all. `from` is a `volumeName`, and `prefix` the start of an ID. */
export async function* listVolumes(platform: Platform, namespace?: string, { prefix = '', from }: Span = {}) {
  const span = { prefix: namespace === undefined ? '' : `${namespace}/${prefix}`, from };
  for await (const volume of volumes.list(platform, span)) if (volume.id.startsWith(prefix)) yield volume;
}
