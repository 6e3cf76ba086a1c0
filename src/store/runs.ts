import type { Allocation } from '../model/allocation.ts';
import { digest } from '../model/digest.ts';
import type { JobRef } from '../model/head.ts';
import { launchTime } from '../model/launch.ts';
import { Run } from '../model/run.ts';
import { nextIndex } from '../model/stamp.ts';
import type { Platform } from '../platform/platform.ts';
import type { Key, Operation } from '../platform/table.ts';
import { get, iterate, merge } from './core/access.ts';
import { addendumFor } from './core/addenda.ts';
import { jobKey, shardOf, shardPartitions, sortable } from './core/keys.ts';
import { hydrate, listById, listedById, ownedBy } from './core/listing.ts';
import { packedRecord } from './core/record.ts';

/**
 * A run lies in a partition beside its job's, which no pass reads and no purge touches. One index finds an allocation's
 * by its ID, and the other has all of them in order of their end.
 */

/** Each partition of the index takes 1,000 writes a second. */
const SHARDS = 4;
const PAGE_ROWS = 100;
/** As long as an addendum is kept. */
const INDEX_LAG_MS = 60_000;
const BY_END = 'run-end';

const runRecord = packedRecord('run', Run);

const partitionOf = (job: JobRef): string => `runs#${jobKey(job)}`;
const placeAt = (time: number, name: string): string => `${sortable(time)}-${name}`;

/** A launch's place follows from its ID, so it has one record however often it ends. */
const placeOfLaunch = (jobId: string): string => placeAt(launchTime(jobId) * 1000, digest(jobId).slice(0, 12));

/** Where a run is among those of its job, or of its parent. */
export function placeOf({ kind, jobId, endedAt, allocation }: Run): string {
  return kind === 'launch' ? placeOfLaunch(jobId) : placeAt(endedAt, allocation?.id ?? kind);
}

/** Where a run is among those of the whole cluster. */
export const placeByEnd = (run: Run): string =>
  placeAt(run.endedAt, digest([run.namespace, run.jobId, placeOf(run)]).slice(0, 12));

const keyOf = (run: Run): Key => ({
  pk: partitionOf({ namespace: run.namespace, jobId: run.parentId ?? run.jobId }),
  sk: placeOf(run),
});

export function putRun(run: Run): Operation {
  const [key, place] = [keyOf(run), placeByEnd(run)];
  const byId = run.kind === 'allocation' && run.allocation && listedById(runRecord.kind, run.allocation.id);
  const indexed = { ...byId, ...ownedBy(`${BY_END}#${shardOf(place, SHARDS)}`, place) };
  return { kind: 'put', item: runRecord.item(key, run, indexed) };
}

/** Refused if the record is of a later end by now. */
export const deleteRun = (run: Run): Operation => ({
  kind: 'delete',
  key: keyOf(run),
  conditions: [{ name: 'the run is as read', attribute: 'osk', is: 'equals', value: placeByEnd(run) }],
});

export const runKeyOf = (allocation: Allocation): Key => ({
  pk: partitionOf(allocation),
  sk: placeAt(allocation.endedAt ?? 0, allocation.id),
});

/** For an allocation that is collected so soon that the index may not have its record yet. */
export function pointToRun(allocation: Allocation, now: number): Operation[] {
  if (!allocation.recorded || now - (allocation.endedAt ?? 0) > INDEX_LAG_MS) return [];
  const item = { ...runKeyOf(allocation), ...listedById(runRecord.kind, allocation.id), kind: runRecord.kind };
  return addendumFor([{ kind: 'put', item }], nextIndex(0, now));
}

export const getRunOf = (platform: Platform, allocation: Allocation) => get(platform, runRecord, runKeyOf(allocation));

export const rereadRun = (platform: Platform, run: Run) => get(platform, runRecord, keyOf(run));

export const getLaunchRun = (platform: Platform, parent: JobRef, jobId: string) =>
  get(platform, runRecord, { pk: partitionOf(parent), sk: placeOfLaunch(jobId) });

export const listRunsById = (platform: Platform, prefix: string, from: string) =>
  listById(platform, runRecord, { prefix, from });

/** Places from a time on, and up to another place. */
export interface Places {
  since: number;
  upTo: string;
}

/** A job's runs, newest first. `rows` is how many are read at a time. */
export async function* listRuns(platform: Platform, job: JobRef, { since, upTo }: Places, rows = PAGE_ROWS) {
  const range = { from: sortable(since), to: upTo };
  if (range.from > range.to) return;
  for await (const item of iterate(platform, { partition: partitionOf(job), range, descending: true, limit: rows }))
    yield runRecord.read(item);
}

/** The cluster's runs by their end, as far as the index shows them. */
export async function* listRunsByEnd(platform: Platform, { since, upTo }: Places, descending: boolean) {
  const range = { from: sortable(since), to: upTo };
  if (range.from > range.to) return;
  const shards = shardPartitions(BY_END, SHARDS).map((partition) =>
    iterate(platform, { index: 'byOwner', partition, range, descending, limit: PAGE_ROWS }),
  );
  yield* hydrate(platform, runRecord, 'byOwner', merge(shards, 'osk', descending));
}

/** The place just after all of this time. */
export const placeAfter = (time: number): string => placeAt(Math.max(time, 0), '~');
