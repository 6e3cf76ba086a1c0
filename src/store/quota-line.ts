import { z } from 'zod';
import { Charge } from '../model/quota.ts';
import type { Platform } from '../platform/platform.ts';
import type { Key, Operation } from '../platform/table.ts';
import { iterate } from './core/access.ts';
import { segment } from './core/keys.ts';
import { packedRecord } from './core/record.ts';

/** The jobs that wait for a quota, in the order of their blocked records. A job's row is written with its head. */

const InLine = z.object({
  namespace: z.string(),
  jobId: z.string(),
  /** The least that must be free, for each group that waits. Absent when there is too much to list. */
  needs: z.array(Charge).optional(),
  /** What is reserved for a gang ahead of the job is of no use to it. */
  behindGang: z.boolean().optional(),
});
export type InLine = z.infer<typeof InLine>;

/** Pages are small, since most room is taken by one of the first few jobs. */
const PAGE = 25;

const inLineRecord = packedRecord('quota-wait', InLine);
const line = (quota: string): string => `quota-line#${segment(quota)}`;
const key = (quota: string, place: string): Key => ({ pk: line(quota), sk: place });

export const joinLine = (quota: string, place: string, waiter: InLine): Operation => ({
  kind: 'put',
  item: inLineRecord.item(key(quota, place), waiter),
});

export const leaveLine = (quota: string, place: string): Operation => ({ kind: 'delete', key: key(quota, place) });

export async function* waitingForQuota(platform: Platform, quota: string, behind?: string) {
  const range = behind === undefined ? undefined : { from: behind };
  for await (const item of iterate(platform, { partition: line(quota), range, limit: PAGE })) {
    if (item.sk !== behind) yield { place: item.sk, waiter: inLineRecord.read(item) };
  }
}
