import { z } from 'zod';
import type { Platform } from '../platform/platform.ts';
import type { Key, Operation } from '../platform/table.ts';
import { queryShards } from './core/access.ts';
import { jobKey, segment, shardOf, shardPartitions, sortable } from './core/keys.ts';
import { exists, ofKind, openRecord } from './core/record.ts';

const SHARDS = 4;

/** A timer only says when to look. The pass decides what to do. */
export const Timer = z.object({
  dueAt: z.number(),
  owner: z.union([
    z.object({ namespace: z.string(), jobId: z.string() }),
    z.object({ nodeId: z.string() }),
    z.object({ bindingId: z.string() }),
    z.object({ namespace: z.string(), volumeId: z.string() }),
  ]),
});
export type Timer = z.infer<typeof Timer>;

export const timerRecord = openRecord('timer', Timer);

function nameOf(owner: Timer['owner']): string {
  if ('volumeId' in owner) return `volume#${segment(owner.namespace)}#${segment(owner.volumeId)}`;
  return 'jobId' in owner ? jobKey(owner) : segment('nodeId' in owner ? owner.nodeId : owner.bindingId);
}

function timerKey({ dueAt, owner }: Timer): Key {
  const name = nameOf(owner);
  return { pk: `timer#${shardOf(name, SHARDS)}`, sk: `${sortable(dueAt)}#${name}` };
}

export const putTimer = (timer: Timer): Operation => ({ kind: 'put', item: timerRecord.item(timerKey(timer), timer) });
export const deleteTimer = (timer: Timer): Operation => ({ kind: 'delete', key: timerKey(timer) });
export const takeTimer = (timer: Timer): Operation => ({ ...deleteTimer(timer), conditions: [exists('fires once')] });

export async function readDueTimers(platform: Platform, now: number): Promise<Timer[]> {
  const range = { to: sortable(Math.floor(now) + 1) };
  return ofKind(timerRecord, await queryShards(platform, shardPartitions('timer', SHARDS), { range }));
}
