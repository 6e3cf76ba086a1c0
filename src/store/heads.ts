import { Head, type JobRef } from '../model/head.ts';
import { isDormant } from '../model/queue.ts';
import type { Span } from '../model/span.ts';
import { nextIndex } from '../model/stamp.ts';
import type { Platform } from '../platform/platform.ts';
import type { Condition, Key, Operation } from '../platform/table.ts';
import { get, getItems, queryAll } from './core/access.ts';
import { jobKey, jobPartition, segment } from './core/keys.ts';
import { listByName, listedByName } from './core/listing.ts';
import { equals, isNew, ofKind, openRecord } from './core/record.ts';

export const ONE_WRITER = 'one writer per job';

export const headRecord = openRecord('job', Head);
/**
 * The head sorts first in its partition. A query is no snapshot, and a row that is read after the head is at least as
 * new as the head says.
 */
const headKey = (job: JobRef): Key => ({ pk: jobPartition(job), sk: '#head' });

/** A space sorts below all that an encoded namespace can hold, so jobs list by namespace and then by ID. */
const listName = ({ namespace, jobId }: JobRef): string => `${segment(namespace)} ${jobId}`;

export const getHead = (platform: Platform, job: JobRef): Promise<Head | undefined> =>
  get(platform, headRecord, headKey(job));

export const getHeads = async (platform: Platform, jobs: readonly JobRef[]): Promise<Head[]> =>
  ofKind(headRecord, await getItems(platform, [...new Map(jobs.map((job) => [jobKey(job), headKey(job)])).values()]));

const fenceOf = (read: Head | undefined): Condition[] =>
  read
    ? [equals(ONE_WRITER, 'fence', read.fence), equals(ONE_WRITER, 'incarnation', read.incarnation)]
    : [isNew(ONE_WRITER)];

/** The head that a commit leaves. A writer that read only the head gives no count, and so passes the last one on. */
export function advance(read: Head, now: number, stampedRows?: number): Head {
  const fence = read.fence + 1;
  const stamped = stampedRows === undefined ? read.stamped : { fence, rows: stampedRows };
  return { ...read, fence, stamped, summary: undefined, modifyIndex: nextIndex(read.modifyIndex, now) };
}

export const putHead = (read: Head | undefined, next: Head): Operation => ({
  kind: 'put',
  item: headRecord.item(headKey(next), next, isDormant(next) ? {} : listedByName(headRecord.kind, listName(next))),
  conditions: fenceOf(read),
});

export const deleteHead = (read: Head): Operation => ({
  kind: 'delete',
  key: headKey(read),
  conditions: fenceOf(read),
});

export const checkHead = (job: JobRef, read: Head | undefined): Operation => ({
  kind: 'check',
  key: headKey(job),
  conditions: fenceOf(read),
});

export const checkNoHead = (job: JobRef): Operation => checkHead(job, undefined);

/** Lists heads by namespace and ID, purged ones too, and no dormant launch. Without a namespace, it lists them all. */
export function listHeads(platform: Platform, scope: Omit<Span, 'from'> & { namespace?: string; from?: JobRef } = {}) {
  const { namespace, prefix = '', descending } = scope;
  const from = scope.from && listName(scope.from);
  if (namespace !== undefined) {
    return listByName(platform, headRecord, { prefix: listName({ namespace, jobId: prefix }), from, descending });
  }
  return listByName(platform, headRecord, { from, descending }, (name) =>
    name.startsWith(prefix, name.indexOf(' ') + 1),
  );
}

/** System jobs must hear of every node that changes, and an index would be too late for that. */
const systemJobRecord = openRecord('system-job', Head.pick({ namespace: true, jobId: true }));
const SYSTEM_JOBS = 'system-jobs';
const systemJobKey = (job: JobRef): Key => ({ pk: SYSTEM_JOBS, sk: jobKey(job) });

export const readSystemJobs = async (platform: Platform): Promise<JobRef[]> =>
  ofKind(systemJobRecord, await queryAll(platform, { partition: SYSTEM_JOBS }));

export const registerSystemJob = ({ namespace, jobId }: JobRef): Operation => ({
  kind: 'put',
  item: systemJobRecord.item(systemJobKey({ namespace, jobId }), { namespace, jobId }),
});

export const unregisterSystemJob = (job: JobRef): Operation => ({ kind: 'delete', key: systemJobKey(job) });
