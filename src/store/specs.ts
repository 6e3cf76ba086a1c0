import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import { Submission } from '../model/head.ts';
import { Job } from '../model/job.ts';
import type { Platform } from '../platform/platform.ts';
import type { Key, Operation } from '../platform/table.ts';
import { getItem } from './core/access.ts';
import { sortable } from './core/keys.ts';
import { perWorker } from './core/per-worker.ts';
import { checkFormat, FIRST_FORMAT, pack, unpack } from './core/record.ts';

/** The immutable bodies of job versions, and the text that each came from. */

export interface VersionRef {
  incarnation: string;
  version: number;
}

type Part = 'job' | 'source';

/** Larger bodies go to Blobs, which keeps a submission's transaction small. */
const INLINE_BYTES = 100 * 1024;
const CACHE_BYTES = 16 * 1024 * 1024;

const keyOf = ({ incarnation, version }: VersionRef, part: Part): Key => ({
  pk: `spec#${incarnation}`,
  sk: `${sortable(version)}#${part}`,
});
const blobPrefix = ({ incarnation, version }: VersionRef): string => `specs/${incarnation}/${version}/`;

const cache = perWorker(
  () => new LRUCache<string, Job>({ maxSize: CACHE_BYTES, sizeCalculation: (job) => JSON.stringify(job).length }),
);

/** The blob's name is its own, so that a submission that loses the race cannot overwrite the winner's. */
async function putPart(platform: Platform, ref: VersionRef, part: Part, value: unknown): Promise<Operation> {
  const data = pack(value);
  const row = { ...keyOf(ref, part), kind: 'spec', format: FIRST_FORMAT };
  if (typeof data === 'string' || data.length <= INLINE_BYTES) return { kind: 'put', item: { ...row, data } };
  const blob = blobPrefix(ref) + platform.random.uuid();
  await platform.blobs.put(blob, data);
  return { kind: 'put', item: { ...row, blob } };
}

async function getPart(platform: Platform, ref: VersionRef, part: Part): Promise<unknown> {
  const item = await getItem(platform, keyOf(ref, part));
  if (!item) return undefined;
  checkFormat(item);
  const data = item.blob === undefined ? item.data : await platform.blobs.get(z.string().parse(item.blob));
  return data === undefined ? undefined : unpack(data);
}

export function putSpec(platform: Platform, ref: VersionRef, job: Job, source?: Submission): Promise<Operation[]> {
  const sources = source ? [putPart(platform, ref, 'source', source)] : [];
  return Promise.all([putPart(platform, ref, 'job', job), ...sources]);
}

/** Replaces a version's text, for an edit that leaves the job as it is. */
export const putSubmission = (platform: Platform, ref: VersionRef, source: Submission): Promise<Operation> =>
  putPart(platform, ref, 'source', source);

/** Reads a version's body. Callers share the value, and must not change it. */
export async function getSpec(platform: Platform, ref: VersionRef): Promise<Job | undefined> {
  const name = blobPrefix(ref);
  const cached = cache(platform).get(name);
  if (cached) return cached;
  const job = Job.optional().parse(await getPart(platform, ref, 'job'));
  if (job) cache(platform).set(name, job);
  return job;
}

export const getSubmission = async (platform: Platform, ref: VersionRef): Promise<Submission | undefined> =>
  Submission.optional().parse(await getPart(platform, ref, 'source'));

export const deleteSpec = (ref: VersionRef): Operation[] =>
  (['job', 'source'] as const).map((part) => ({ kind: 'delete', key: keyOf(ref, part) }));

export const specBlobs = blobPrefix;
