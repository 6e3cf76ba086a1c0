import type { Head } from '../model/head.ts';
import { ALL_POOLS } from '../model/node.ts';
import { Blocked } from '../model/prompt.ts';
import type { Platform } from '../platform/platform.ts';
import type { Key, Operation } from '../platform/table.ts';
import { iterate, merge, queryShards } from './core/access.ts';
import { segment, sortable } from './core/keys.ts';
import { listById, listedById } from './core/listing.ts';
import { packedRecord } from './core/record.ts';

type Position = { pool: string; place: string };

/** Pages are small, since most wakes are taken by one of the first few jobs. */
const PAGE = 25;

const blockedRecord = packedRecord('blocked', Blocked);
const line = (pool: string): string => `blocked#${segment(pool)}`;
const blockedKey = ({ pool, place }: Position): Key => ({ pk: line(pool), sk: place });

/** Sorts by priority, then by age. A job that is already in line keeps its age. */
export function placeInLine(head: Head, earlier: string | undefined, now: number): string {
  const since = earlier?.split('#')[1] ?? sortable(now);
  return `${String(999 - head.priority).padStart(3, '0')}#${since}#${head.incarnation}`;
}

export const blockedSince = ({ place }: Position): number => Number(place.split('#')[1]);

export const putBlocked = (position: Position, blocked: Blocked): Operation => ({
  kind: 'put',
  item: blockedRecord.item(blockedKey(position), blocked, listedById(blockedRecord.kind, blocked.evalId)),
});

export const deleteBlocked = (position: Position): Operation => ({ kind: 'delete', key: blockedKey(position) });

/** The jobs that wait for a node of this pool, in turn, from behind a place. */
export async function* waitingFor(platform: Platform, pool: string, behind?: string) {
  const range = behind === undefined ? undefined : { from: behind };
  const pools = [...new Set([pool, ALL_POOLS])];
  const lines = pools.map((each) => iterate(platform, { partition: line(each), range, limit: PAGE }));
  for await (const item of merge(lines, 'sk')) {
    if (item.sk !== behind) yield { place: item.sk, blocked: blockedRecord.read(item) };
  }
}

/** Counts the jobs in these pools' lines, a dozen or so to the read unit. */
export const countWaiting = async (platform: Platform, pools: readonly string[]): Promise<number> =>
  (await queryShards(platform, pools.map(line))).length;

/** Lists the blocked records: one for each blocked evaluation, since the two are written together. */
export const listBlocked = (platform: Platform) => listById(platform, blockedRecord);
