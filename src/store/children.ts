import { z } from 'zod';
import { digest } from '../model/digest.ts';
import { type Head, type JobRef, JobStatus } from '../model/head.ts';
import type { Platform } from '../platform/platform.ts';
import type { Key, Operation } from '../platform/table.ts';
import { get, queryAll } from './core/access.ts';
import { jobKey, segment } from './core/keys.ts';
import { isNew, ofKind, openRecord } from './core/record.ts';

/** What a periodic or parameterized job knows of a job that it launched. The child's own commits keep it current. */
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

/** What keeps the parent's rows in step with a change to a child's head. */
export function mirrorChild(read: Head | undefined, next: Head): Operation[] {
  const { namespace, jobId, status, parent } = next;
  if (!parent || (read?.status === status && read.purged === next.purged) || (read?.purged && next.purged)) return [];
  const owner = { namespace, jobId: parent.jobId };
  const key = { pk: partition(owner), sk: `child#${segment(jobId)}` };
  const token = parent.token ? [tokenKey(owner, parent.token)] : [];
  if (next.purged) return [key, ...token].map((each) => ({ kind: 'delete', key: each }));
  const row: Operation = { kind: 'put', item: childRecord.item(key, { jobId, status }) };
  if (read && !read.purged) return [row];
  const conditions = [isNew('one child for a token')];
  return [
    row,
    ...token.map((each): Operation => ({ kind: 'put', item: tokenRecord.item(each, { jobId }), conditions })),
  ];
}
