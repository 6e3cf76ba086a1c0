import { z } from 'zod';
import { digest } from '../model/digest.ts';
import type { Head, JobRef } from '../model/head.ts';
import type { Queued } from '../model/queue.ts';
import { timeOfIndex } from '../model/stamp.ts';
import type { Platform } from '../platform/platform.ts';
import type { Item, Key, Operation, Query } from '../platform/table.ts';
import { awaitVisible, collect, iterate, queryAll } from './core/access.ts';
import { jobKey, shardOf, sortable } from './core/keys.ts';
import { exists, FIRST_FORMAT, ofKind, openRecord } from './core/record.ts';
import { promptRow } from './prompts.ts';

/** A queue's partition: its seats, its line in the order of starting, and tallies of the line. Each mirrors a launch's head. */

/** Transactions that meet on a row are cancelled, so launches spread over so many tallies and prompts. */
const SHARDS = 16;
/** The tally that only the queue's own job writes. */
const OWNERS_SHARD = SHARDS;
const TOP_PRIORITY = 100;
/** The most that `mirrorQueue` adds to a launch's commit. */
export const MAX_QUEUE_OPERATIONS = 4;
/** Sorts after any key that starts with the same text. */
const LAST = '~';

const HeldLaunch = z.object({ jobId: z.string(), line: z.int(), priority: z.int(), since: z.int() });
export type HeldLaunch = z.infer<typeof HeldLaunch>;
const SeatedLaunch = z.object({ jobId: z.string(), since: z.int() });
export type SeatedLaunch = z.infer<typeof SeatedLaunch>;

export const heldRecord = openRecord('held-launch', HeldLaunch);
export const seatRecord = openRecord('seat', SeatedLaunch);
const tallyRecord = openRecord('queue-tally', z.object({ held: z.int() }));

const partitionOf = (parent: JobRef): string => `queue#${jobKey(parent)}`;
const keyIn = (parent: JobRef, sk: string): Key => ({ pk: partitionOf(parent), sk });
const linePrefix = (line: number): string => `line#${sortable(line)}#`;
const tallyPrefix = (line: number): string => `tally#${sortable(line)}#`;

export const seatName = (jobId: string): string => `seat#${digest(jobId)}`;

/** Text that sorts a line by priority and then by age. */
export const orderOf = ({ jobId, priority, since }: HeldLaunch): string =>
  `${String(TOP_PRIORITY - priority).padStart(2, '0')}-${sortable(since)}-${digest(jobId)}`;
const heldName = (held: HeldLaunch): string => linePrefix(held.line) + orderOf(held);

export const heldLaunchOf = (jobId: string, { line, priority, since }: Queued): HeldLaunch => ({
  ...{ jobId, line, priority, since },
});

export const standsAt = ({ jobId, queued }: Head, held: HeldLaunch): boolean =>
  queued !== undefined && heldName(heldLaunchOf(jobId, queued)) === heldName(held);

export const deleteHeld = (parent: JobRef, held: HeldLaunch): Operation => ({
  kind: 'delete',
  key: keyIn(parent, heldName(held)),
  conditions: [exists('a launch leaves its line once')],
});

export const addToTally = (parent: JobRef, line: number, held: number, shard = OWNERS_SHARD): Operation => ({
  kind: 'update',
  key: keyIn(parent, tallyPrefix(line) + shard),
  set: { kind: tallyRecord.kind, format: FIRST_FORMAT },
  add: { held },
});

/** The commit of a head is the only one at its fence, which makes that a token. */
const promptBy = (head: Head, parent: JobRef, cause: { shard?: number; row?: string }): Operation =>
  promptRow(parent, { kind: 'queue', ...cause }, `${head.incarnation}/${head.fence}`, timeOfIndex(head.modifyIndex));

function mirrorLaunch(read: Head | undefined, next: Head): Operation[] {
  const { namespace, jobId, seat } = next;
  const { parentId } = next.queued ?? read?.queued ?? seat ?? read?.seat ?? {};
  if (parentId === undefined) return [];
  const parent = { namespace, jobId: parentId };
  const shard = shardOf(jobId, SHARDS);
  const [was, is] = [read?.queued, next.queued].map((queued) => queued && heldLaunchOf(jobId, queued));
  const seatKey = keyIn(parent, seatName(jobId));
  if (seat && !read?.seat) {
    // Only the queue's job seats a launch from the line, and it lowers its own tally once for all that it seats.
    const put: Operation = { kind: 'put', item: seatRecord.item(seatKey, { jobId, since: seat.since }) };
    return was ? [put, { kind: 'delete', key: keyIn(parent, heldName(was)) }] : [put];
  }
  if (read?.seat && !seat)
    return [{ kind: 'delete', key: seatKey }, promptBy(next, parent, { shard, row: seatKey.sk })];
  const moved = is ?? was;
  if (!moved || (was && standsAt(next, was))) return [];
  const operations = [promptBy(next, parent, { shard, row: heldName(moved) })];
  if (was) operations.push({ kind: 'delete', key: keyIn(parent, heldName(was)) });
  if (is) operations.push({ kind: 'put', item: heldRecord.item(keyIn(parent, heldName(is)), is) });
  if (!was || !is) operations.push(addToTally(parent, moved.line, is ? 1 : -1, shard));
  return operations;
}

/** What keeps a queue in step with a change to the head of a launch, or of the queue's own job. */
export function mirrorQueue(read: Head | undefined, next: Head): Operation[] {
  const { queue, purged } = next;
  const isChanged =
    queue && (queue.limit !== read?.queue?.limit || queue.line !== read?.queue?.line || purged !== read.purged);
  return [...mirrorLaunch(read, next), ...(isChanged ? [promptBy(next, next, {})] : [])];
}

/** Returns once the named rows show every transaction that has begun to appear. */
export const awaitQueueRows = (platform: Platform, parent: JobRef, names: readonly string[]): Promise<void> =>
  awaitVisible(
    platform,
    [...new Set(names)].map((name) => keyIn(parent, name)),
  );

function first(platform: Platform, parent: JobRef, query: Pick<Query, 'range' | 'descending'>, limit: number) {
  return collect(iterate(platform, { partition: partitionOf(parent), ...query, limit }), limit);
}

export const readSeats = async (platform: Platform, parent: JobRef): Promise<SeatedLaunch[]> =>
  ofKind(seatRecord, await queryAll(platform, { partition: partitionOf(parent), range: { prefix: 'seat#' } }));

/** A part of a line: from an order on, or with `descending` from the line's end back to it. */
export async function readLine(
  platform: Platform,
  parent: JobRef,
  line: number,
  { limit, from = '', to = LAST, descending }: { limit: number; from?: string; to?: string; descending?: boolean },
): Promise<HeldLaunch[]> {
  const range = { from: linePrefix(line) + from, to: linePrefix(line) + to };
  return range.from > range.to ? [] : ofKind(heldRecord, await first(platform, parent, { range, descending }, limit));
}

/** Every row of every line, for a check. */
export const readAllHeld = async (platform: Platform, parent: JobRef): Promise<HeldLaunch[]> =>
  ofKind(heldRecord, await queryAll(platform, { partition: partitionOf(parent), range: { prefix: 'line#' } }));

export async function countHeld(platform: Platform, parent: JobRef, line: number): Promise<number> {
  const items = await queryAll(platform, { partition: partitionOf(parent), range: { prefix: tallyPrefix(line) } });
  // The tallies are not read at one instant, so one that has fallen may be seen before another has risen.
  return Math.max(
    0,
    ofKind(tallyRecord, items).reduce((sum, { held }) => sum + held, 0),
  );
}

/**
 * The last launches of a line other than the open one. Lines sort by age, so such a line comes first. It is read from its
 * end, since a producer that sends its work again erases it from the front.
 */
export async function readCancelled(platform: Platform, parent: JobRef, open: number | undefined, limit: number) {
  const [oldest] = ofKind(heldRecord, await first(platform, parent, { range: { prefix: 'line#' } }, 1));
  return oldest && oldest.line !== open ? readLine(platform, parent, oldest.line, { limit, descending: true }) : [];
}

/** What deletes the tallies of lines other than the open one. */
export async function clearingTallies(platform: Platform, parent: JobRef, open: number | undefined, limit: number) {
  const isClosed = ({ sk }: Item) => open === undefined || !sk.startsWith(tallyPrefix(open));
  const items = await first(platform, parent, { range: { prefix: 'tally#' } }, limit);
  return items.filter(isClosed).map(({ pk, sk }): Operation => ({ kind: 'delete', key: { pk, sk } }));
}
