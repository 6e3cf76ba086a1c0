import { z } from 'zod';
import type { Platform } from '../platform/platform.ts';
import type { Key, Operation } from '../platform/table.ts';
import { get, getItems } from './core/access.ts';
import { segment } from './core/keys.ts';
import { equals, ofKind, openRecord } from './core/record.ts';
import { pendingSince } from './prompts.ts';

/** Says that a namespace's quota has changed, and that its jobs' bookings have yet to follow. */
const Rebooking = z.object({
  namespace: z.string(),
  /** The quota that it has now, if any. */
  quota: z.string().optional(),
  /** New with each change, so that the work for an earlier one cannot settle a later. */
  token: z.string(),
  /** The job to go on from. */
  from: z.string().optional(),
});
export type Rebooking = z.infer<typeof Rebooking>;

export const rebookingRecord = openRecord('rebooking', Rebooking);
const key = (namespace: string): Key => ({ pk: `rebooking#${segment(namespace)}`, sk: 'rebooking' });
const asRead = ({ token }: Rebooking) => [equals('the namespace has not changed its quota again', 'token', token)];

export const getRebooking = (platform: Platform, namespace: string) => get(platform, rebookingRecord, key(namespace));

export const getRebookings = async (platform: Platform, namespaces: readonly string[]): Promise<Rebooking[]> =>
  ofKind(rebookingRecord, await getItems(platform, namespaces.map(key)));

function put({ clock }: Platform, rebooking: Rebooking): Operation {
  const at = key(rebooking.namespace);
  return { kind: 'put', item: rebookingRecord.item(at, rebooking, pendingSince(at, clock.now())) };
}

export const beginRebooking = (platform: Platform, namespace: string, quota: string | undefined): Operation =>
  put(platform, { namespace, quota, token: platform.random.uuid() });

export const continueRebooking = (platform: Platform, read: Rebooking, from: string): Operation => ({
  ...put(platform, { ...read, from }),
  conditions: asRead(read),
});

export const endRebooking = (read: Rebooking): Operation => ({
  kind: 'delete',
  key: key(read.namespace),
  conditions: asRead(read),
});
