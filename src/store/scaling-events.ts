import { z } from 'zod';
import { type Head, ScalingEvent } from '../model/head.ts';
import type { Platform } from '../platform/platform.ts';
import type { Key, Operation } from '../platform/table.ts';
import { get } from './core/access.ts';
import { jobKey } from './core/keys.ts';
import { packedRecord } from './core/record.ts';

const Log = z.object({ incarnation: z.string(), events: z.array(ScalingEvent) });
const logRecord = packedRecord('scaling-events', Log);
const logKey = (head: Head): Key => ({ pk: `scaling#${jobKey(head)}`, sk: 'events' });

/** A job's scaling events, newest first. */
export async function getScalingEvents(platform: Platform, head: Head): Promise<ScalingEvent[]> {
  const log = await get(platform, logRecord, logKey(head));
  return log?.incarnation === head.incarnation ? log.events : [];
}

export const putScalingEvents = (head: Head, events: ScalingEvent[]): Operation => ({
  kind: 'put',
  item: logRecord.item(logKey(head), { incarnation: head.incarnation, events }),
});

export const deleteScalingEvents = (head: Head): Operation => ({ kind: 'delete', key: logKey(head) });
