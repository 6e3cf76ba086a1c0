import { z } from 'zod';
import type { JobRef } from '../model/head.ts';
import type { Prompt } from '../model/prompt.ts';
import type { Platform } from '../platform/platform.ts';
import type { Key, Operation } from '../platform/table.ts';
import { get, queryAll } from './core/access.ts';
import { jobPartition } from './core/keys.ts';
import { ofKind, openRecord } from './core/record.ts';
import { PENDING_PREFIX, promptRecord } from './prompts.ts';

/** The passes for a job that began and never ended, since its fence last moved. */
const Attempts = z.object({
  incarnation: z.string(),
  atFence: z.int(),
  count: z.int(),
  /** When the last of them began. */
  begunAt: z.number().optional(),
  /** The job is set aside, and gets no pass before this. */
  asideUntil: z.number().optional(),
  /** How many passes in a row have ended in an error, wherever the fence has moved. */
  errors: z.int().optional(),
});
export type Attempts = z.infer<typeof Attempts>;

const attemptsRecord = openRecord('attempts', Attempts);
/** The row lies among the prompts, so that a pass finds it at no cost. */
const attemptsKey = (job: JobRef): Key => ({ pk: jobPartition(job), sk: `${PENDING_PREFIX}#attempts` });

export const getAttempts = (platform: Platform, job: JobRef) => get(platform, attemptsRecord, attemptsKey(job));

export async function readPending(
  platform: Platform,
  job: JobRef,
): Promise<{ prompts: Prompt[]; attempts?: Attempts }> {
  const items = await queryAll(platform, { partition: jobPartition(job), range: { prefix: PENDING_PREFIX } });
  return { prompts: ofKind(promptRecord, items), attempts: ofKind(attemptsRecord, items)[0] };
}

export const putAttempts = (job: JobRef, attempts: Attempts): Operation => ({
  kind: 'put',
  item: attemptsRecord.item(attemptsKey(job), attempts),
});

export const deleteAttempts = (job: JobRef): Operation => ({ kind: 'delete', key: attemptsKey(job) });
