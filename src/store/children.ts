import { z } from 'zod';
import { digest } from '../model/digest.ts';
import { type Head, type JobRef, JobStatus } from '../model/head.ts';
import type { Platform } from '../platform/platform.ts';
import type { Key, Operation } from '../platform/table.ts';
import { get, queryAll } from './core/access.ts';
import { jobKey, segment } from './core/keys.ts';
import { isNew, ofKind, openRecord } from './core/record.ts';
import { mirrorQueue } from './queues.ts';

/**
 * What a periodic or parameterized job knows of a job that it launched. The child's own commits keep it current. One that
 * is held has a row in the queue instead, so that no reader of these pays for a long line.
 */
const Child = z.object({ jobId: z.string(), status: JobStatus });
export type Child = z.infer<typeof Child>;

const childRecord = openRecord('child', Child);
const tokenRecord = openRecord('dispatch-token', Child.pick({ jobId: true }));

const partition = (parent: JobRef): string => `children#${jobKey(parent)}`;
const tokenKey = (parent: JobRef, token: string): Key => ({ pk: partition(parent), sk: `token#${digest(token)}` });

export const readChildren = async (platform: Platform, parent: JobRef): Promise<Child[]> =>
  ofKind(childRecord, await queryAll(platform, { partition: partition(parent), range: { prefix: 'child#' } }));

export const childByToken = async (platform: Platform, parent: JobRef, token: string): Promise<string | undefined> =>
  (await get(platform, tokenRecord, tokenKey(parent, token)))?.jobId;

const tokenKeysOf = ({ namespace, parent }: Head): Key[] =>
  parent?.token ? [tokenKey({ namespace, jobId: parent.jobId }, parent.token)] : [];

export const forgetToken = (head: Head): Operation[] => tokenKeysOf(head).map((key) => ({ kind: 'delete', key }));

function mirrorToken(read: Head | undefined, next: Head): Operation[] {
  const existed = read !== undefined && !read.purged;
  if (next.purged) return existed ? forgetToken(next) : [];
  const conditions = [isNew('one child for a token')];
  const put = (key: Key): Operation => ({
    kind: 'put',
    item: tokenRecord.item(key, { jobId: next.jobId }),
    conditions,
  });
  return existed ? [] : tokenKeysOf(next).map(put);
}

function mirrorStatus(read: Head | undefined, next: Head): Operation[] {
  const { namespace, jobId, parent } = next;
  const [was, status] = [read, next].map((head) => (head && !head.purged && !head.queued ? head.status : undefined));
  if (!parent || was === status) return [];
  const key = { pk: partition({ namespace, jobId: parent.jobId }), sk: `child#${segment(jobId)}` };
  return [status ? { kind: 'put', item: childRecord.item(key, { jobId, status }) } : { kind: 'delete', key }];
}

/** What keeps the parent's rows in step with a change to a child's head. */
export const mirrorChild = (read: Head | undefined, next: Head): Operation[] => [
  ...mirrorStatus(read, next),
  ...mirrorToken(read, next),
  ...mirrorQueue(read, next),
];
