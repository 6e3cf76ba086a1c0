import type { JobRef } from '../model/head.ts';
import { type Cause, Prompt } from '../model/prompt.ts';
import type { Platform } from '../platform/platform.ts';
import type { Item, Key, Operation } from '../platform/table.ts';
import { getItems, queryAll, queryShards } from './core/access.ts';
import { jobPartition, shardOf, shardPartitions, sortable } from './core/keys.ts';
import { equals, ofKind, openRecord } from './core/record.ts';

const PENDING_SHARDS = 8;
export const PENDING_PREFIX = 'pending#';

export const promptRecord = openRecord('prompt', Prompt);

function slotOf(cause: Cause): string {
  if ('evalId' in cause) return `${cause.kind}#${cause.evalId}`;
  if ('nodeId' in cause) return `${cause.kind}#${cause.nodeId}`;
  if ('allocId' in cause) return `${cause.kind}#${cause.allocId}`;
  return 'shard' in cause ? `${cause.kind}#${cause.shard}` : cause.kind;
}

const promptKey = (job: JobRef, cause: Cause): Key => ({ pk: jobPartition(job), sk: PENDING_PREFIX + slotOf(cause) });

/** Lists a row for the sweep that re-sends what has been pending too long. */
export const pendingSince = (key: Key, now: number) => ({
  ipk: `pending#${shardOf(key.pk + key.sk, PENDING_SHARDS)}`,
  isk: sortable(now),
});

export function promptRow({ namespace, jobId }: JobRef, cause: Cause, token: string, at: number): Operation {
  const key = promptKey({ namespace, jobId }, cause);
  return { kind: 'put', item: promptRecord.item(key, { namespace, jobId, cause, token, at }, pendingSince(key, at)) };
}

export const putPrompt = ({ clock, random }: Platform, job: JobRef, cause: Cause): Operation =>
  promptRow(job, cause, random.uuid(), clock.now());

export const settlePrompt = (prompt: Prompt): Operation => ({
  kind: 'delete',
  key: promptKey(prompt, prompt.cause),
  conditions: [equals('no lost work', 'token', prompt.token)],
});

export const readPrompts = async (platform: Platform, job: JobRef): Promise<Prompt[]> =>
  ofKind(promptRecord, await queryAll(platform, { partition: jobPartition(job), range: { prefix: PENDING_PREFIX } }));

/** Jobs' and nodes' prompts that were written before a time, the oldest first. */
export async function readOverdue(platform: Platform, before: number, limit: number) {
  const partitions = shardPartitions('pending', PENDING_SHARDS);
  const entries = await queryShards(platform, partitions, { index: 'byId', range: { to: sortable(before) } });
  const oldest = entries.sort((a, b) => Number(a.isk) - Number(b.isk)).slice(0, limit);
  const keys = oldest.map(({ pk, sk }) => ({ pk, sk }));
  const items = (await getItems(platform, keys)).filter((item): item is Item => item !== undefined);
  return { items, since: Math.min(...items.map((item) => Number(item.isk))) };
}
