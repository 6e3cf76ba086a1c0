import { z } from 'zod';
import type { JobRef } from '../model/head.ts';
import type { Platform } from '../platform/platform.ts';
import type { Key, Operation } from '../platform/table.ts';
import { get } from './core/access.ts';
import { jobKey } from './core/keys.ts';
import { equals, openRecord } from './core/record.ts';

/**
 * An operator's change has lost a race for a job's fence, and passes must let it through. No transaction touches the
 * row, so writing it cannot lose a race too.
 */
const WaitingOrder = z.object({ token: z.string(), until: z.number() });
export type WaitingOrder = z.infer<typeof WaitingOrder>;

const orderRecord = openRecord('waiting-order', WaitingOrder);
const orderKey = (job: JobRef): Key => ({ pk: `order#${jobKey(job)}`, sk: 'order' });

export const getWaitingOrder = (platform: Platform, job: JobRef) => get(platform, orderRecord, orderKey(job));

export const putWaitingOrder = (job: JobRef, order: WaitingOrder): Operation => ({
  kind: 'put',
  item: orderRecord.item(orderKey(job), order),
});

export const deleteWaitingOrder = (job: JobRef, token: string): Operation => ({
  kind: 'delete',
  key: orderKey(job),
  conditions: [equals('another order keeps its turn', 'token', token)],
});
