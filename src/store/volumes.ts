import { z } from 'zod';
import type { JobRef } from '../model/head.ts';
import { Volume, VolumeRef } from '../model/volume.ts';
import type { Platform } from '../platform/platform.ts';
import type { Key, Operation } from '../platform/table.ts';
import { get, queryAll } from './core/access.ts';
import { segment } from './core/keys.ts';
import { isNew, ofKind, openRecord } from './core/record.ts';
import { registry } from './core/registry.ts';

/** A namespace's name holds no slash, so a prefix lists the volumes of one namespace. */
export const volumeName = ({ namespace, id }: VolumeRef): string => `${namespace}/${id}`;
export const volumes = registry('volume', Volume, volumeName);

export const getVolume = (platform: Platform, ref: VolumeRef) => volumes.get(platform, volumeName(ref));

/** Names the one volume that a disk is registered as. Two would each have a writer. */
const diskRecord = openRecord('volume-disk', VolumeRef);
const diskKey = (externalId: string): Key => ({ pk: `volume-disk#${segment(externalId)}`, sk: 'disk' });

export const getDiskOwner = (platform: Platform, externalId: string) => get(platform, diskRecord, diskKey(externalId));

export const putDiskOwner = (externalId: string, { namespace, id }: VolumeRef): Operation => ({
  kind: 'put',
  item: diskRecord.item(diskKey(externalId), { namespace, id }),
  conditions: [isNew('a disk is one volume')],
});

export const deleteDiskOwner = (externalId: string): Operation => ({ kind: 'delete', key: diskKey(externalId) });

/** A blocked job that waits for volumes. `sources` are their IDs without an index, and absent if too many to list. */
const Waiter = z.object({ namespace: z.string(), jobId: z.string(), sources: z.array(z.string()).optional() });
const waiterRecord = openRecord('volume-waiter', Waiter);
const waitersOf = (namespace: string): string => `volume-waiters#${segment(namespace)}`;
const waiterKey = ({ namespace, jobId }: JobRef): Key => ({ pk: waitersOf(namespace), sk: segment(jobId) });

export const putWaiter = (waiter: z.infer<typeof Waiter>): Operation => ({
  kind: 'put',
  item: waiterRecord.item(waiterKey(waiter), waiter),
});

export const deleteWaiter = (job: JobRef): Operation => ({ kind: 'delete', key: waiterKey(job) });

export const readWaiters = async (platform: Platform, namespace: string) =>
  ofKind(waiterRecord, await queryAll(platform, { partition: waitersOf(namespace) }));
