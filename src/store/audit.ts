import { z } from 'zod';
import { AuditEntry } from '../model/audit.ts';
import type { JobRef } from '../model/head.ts';
import { familyOf } from '../model/launch.ts';
import type { Platform } from '../platform/platform.ts';
import type { Operation } from '../platform/table.ts';
import { collect, get, iterate, merge } from './core/access.ts';
import { jobKey, segment, shardOf, shardPartitions, sortable } from './core/keys.ts';
import { hydrate } from './core/listing.ts';
import { equals, isNew, openRecord, packedRecord } from './core/record.ts';

/** Entries are written with the changes that they tell of, so no one partition may take them all. */
const SHARDS = 4;
const PAGE_ROWS = 100;
/** The indexes lag, so the newest entries of a job or a node are looked for among everybody's. */
const INDEX_LAG_MS = 60_000;

const auditRecord = packedRecord('audit', AuditEntry);

export const auditId = (at: number, unique: string): string => `${sortable(at)}-${unique}`;

export const earlierId = (a: string, b: string): string => (Buffer.compare(Buffer.from(a), Buffer.from(b)) < 0 ? a : b);

/** A job's entries are indexed with those of its launches. */
const ofJob = ({ namespace, jobId }: JobRef) => `audit#job#${jobKey({ namespace, jobId: familyOf(jobId) })}`;
const ofNode = (nodeId: string) => `audit#node#${segment(nodeId)}`;

export function putAuditEntry(entry: AuditEntry): Operation {
  const { id, subject } = entry;
  const { namespace, jobId, nodeId } = subject;
  const indexed = {
    ...(typeof namespace === 'string' && typeof jobId === 'string' && { opk: ofJob({ namespace, jobId }), osk: id }),
    ...(typeof nodeId === 'string' && { ipk: ofNode(nodeId), isk: id }),
  };
  return { kind: 'put', item: auditRecord.item({ pk: `audit#${shardOf(id, SHARDS)}`, sk: id }, entry, indexed) };
}

const rows = (platform: Platform, range: { from?: string; to?: string }, descending: boolean) =>
  merge(
    shardPartitions('audit', SHARDS).map((partition) =>
      iterate(platform, { partition, range, descending, limit: PAGE_ROWS }),
    ),
    'sk',
    descending,
  );

export interface AuditSpan {
  since: number;
  /** The ID of the newest entry that is wanted, or anything that sorts as one. */
  upTo: string;
  job?: JobRef | undefined;
  nodeId?: string | undefined;
}

/** Entries, newest first. With a job or a node, these are all of its entries and a few others. */
export async function* listAuditEntries(platform: Platform, span: AuditSpan): AsyncGenerator<AuditEntry> {
  const { upTo, job, nodeId } = span;
  const since = sortable(span.since);
  const narrowed = job
    ? ({ index: 'byOwner', partition: ofJob(job) } as const)
    : nodeId && ({ index: 'byId', partition: ofNode(nodeId) } as const);
  // A bare time is no entry's ID, so the two parts do not overlap.
  const seam = narrowed ? sortable(Math.max(platform.clock.now() - INDEX_LAG_MS, span.since)) : since;
  if (seam <= upTo)
    for await (const item of rows(platform, { from: seam, to: upTo }, true)) yield auditRecord.read(item);
  const range = { from: since, to: earlierId(upTo, seam) };
  if (!narrowed || range.from >= range.to) return;
  const found = iterate(platform, { ...narrowed, range, descending: true, limit: PAGE_ROWS });
  yield* hydrate(platform, auditRecord, narrowed.index, found);
}

export async function deleteAuditEntries(platform: Platform, before: number, limit: number): Promise<Operation[]> {
  const old = await collect(rows(platform, { to: sortable(before) }, false), limit);
  return old.map(({ pk, sk }) => ({ kind: 'delete', key: { pk, sk } }));
}

const RETENTION_KEY = { pk: 'audit-retention#', sk: 'days' };
const RETENTION_AS_READ = 'the retention is as read';
const retentionRecord = openRecord('audit-retention', z.object({ days: z.int() }));

/** The retention that was last stated, if any ever was. */
export const getAuditDays = async (platform: Platform): Promise<number | undefined> =>
  (await get(platform, retentionRecord, RETENTION_KEY))?.days;

export const putAuditDays = (read: number | undefined, days: number): Operation => ({
  kind: 'put',
  item: retentionRecord.item(RETENTION_KEY, { days }),
  conditions: [read === undefined ? isNew(RETENTION_AS_READ) : equals(RETENTION_AS_READ, 'days', read)],
});

/** Always holds. It lets an action that changes no row, such as one made in AWS alone, go through `commit` for its entry. */
export const checkAnyway = (): Operation => ({
  kind: 'check',
  key: { pk: 'audit-none#', sk: 'none' },
  conditions: [isNew('always holds')],
});
