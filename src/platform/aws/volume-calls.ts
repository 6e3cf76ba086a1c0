import { createHash } from 'node:crypto';
import { Declined } from '../outside.ts';
import { CLUSTER_TAG, type Tagged, type Tags } from '../volumes.ts';

/** What the calls on EBS and on EFS share: tokens and tags. */

const MAX_TAG_VALUE = 256;

export type TagList = { Key?: string | undefined; Value?: string | undefined }[];

export function unlessMissing(error: unknown): undefined {
  if (error instanceof Declined && error.code === 'missing') return undefined;
  throw error;
}

/** A token of the 64 characters that AWS allows, which no other cluster of the account uses. */
export const clientToken = (cluster: string, token: string): string =>
  createHash('sha256').update(`${cluster}\n${token}`).digest('hex');

export function tagList(cluster: string, name: string, more?: Tags): { Key: string; Value: string }[] {
  // EFS refuses other characters in a tag, such as the brackets of `per_alloc`.
  const Name = name.replace(/[^\p{L}\p{N} _.:/=+@-]/gu, '_').slice(0, MAX_TAG_VALUE);
  return Object.entries({ Name, ...more, [CLUSTER_TAG]: cluster }).map(([Key, Value]) => ({ Key, Value }));
}

export function readTags(cluster: string, list: TagList = []): Tagged {
  const tags = Object.fromEntries(list.map(({ Key = '', Value = '' }) => [Key, Value]));
  return { tags, lacksTag: tags[CLUSTER_TAG] === cluster ? undefined : { key: CLUSTER_TAG, value: cluster } };
}
