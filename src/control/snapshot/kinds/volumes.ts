import { z } from 'zod';
import { VOLUME_ID, Volume } from '../../../model/volume.ts';
import { isEbsId } from '../../../model/volume-mount.ts';
import type { Platform } from '../../../platform/platform.ts';
import { getDiskOwner, getVolume, volumeName, volumes } from '../../../store/volumes.ts';
import { describeResource, registerVolume } from '../../volumes/define.ts';
import { askingAws, soleResource } from '../../volumes/ownership.ts';
import { compare, each, noting, WITHOUT_INDEXES } from '../compare.ts';
import { hold, type Kind, ref } from '../kind.ts';

/** A snapshot holds what a volume is, and none of its data. A restore registers it, so it is never formatted. */

const Spec = Volume.omit({
  ...WITHOUT_INDEXES,
  token: true,
  state: true,
  zone: true,
  sizeGiB: true,
  mayFormat: true,
}).extend({
  id: z.string().regex(VOLUME_ID),
  externalId: z.string(),
});
const SavedVolume = Spec.extend({ wasBlank: z.boolean() });

/** The cluster has no record of the disk, so whoever has it attached is someone else. */
async function holderOf(
  platform: Platform,
  { provider, externalId }: z.infer<typeof Spec>,
): Promise<string | undefined> {
  if (provider !== 'ebs' || !isEbsId(externalId)) return undefined;
  return (await askingAws(platform.ebs.describe(externalId)))?.attachments[0]?.instanceId;
}

export const VOLUME: Kind<z.infer<typeof SavedVolume>> = {
  name: 'volume',
  records: ['volume', 'volume-disk', 'volume-ledger'],
  schema: SavedVolume,
  nameOf: volumeName,
  links: ({ namespace }) => ({ needs: [ref('namespace', namespace)] }),
  list: (platform, from) =>
    each(volumes.list(platform, { from }), volumeName, ({ state, externalId, mayFormat, ...volume }) =>
      state === 'ready' && externalId ? { ...volume, externalId, wasBlank: mayFormat } : undefined,
    ),

  async judge({ operator, platform }, { wasBlank, ...spec }) {
    const { namespace, provider, externalId } = spec;
    const write = () => registerVolume(operator, spec);
    const here = await getVolume(platform, spec);
    if (here) {
      if (here.externalId !== externalId || here.state !== 'ready')
        return hold(`the volume here is not ${externalId}, and is kept`);
      // How a disk was made cannot be changed, so that is not compared.
      const { parameters, snapshotId } = spec;
      return compare(Spec, { ...here, externalId, parameters, snapshotId }, spec, write);
    }
    const resource = soleResource(spec);
    const other = resource && (await getDiskOwner(platform, resource));
    if (other) return hold(`${resource} is the volume ${volumeName(other)} here`);
    const holder = await holderOf(platform, spec);
    if (holder)
      return hold(
        `${externalId} is attached to ${holder}, as if another cluster held it; stop its job there, and restore again`,
      );
    await describeResource(platform, provider, externalId, namespace);
    return noting(
      { action: 'create', index: 0, write },
      wasBlank &&
        'it had no file system yet, and is never formatted; if it is still empty, delete it and create it anew',
      provider === 'efs' && 'nothing shows whether another cluster has it mounted',
    );
  },
};
