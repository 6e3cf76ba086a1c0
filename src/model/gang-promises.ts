import type { Allocation, Claim } from './allocation.ts';
import type { Reservation } from './gang.ts';
import type { Head } from './head.ts';
import { shortId } from './short-id.ts';

export interface GangRecords {
  reservations: Reservation[];
  /** How many reservations the scheduler's settings say that each pool has. */
  counts: ReadonlyMap<string, number>;
}

/** No member has run unless its gang was opened, and its agent has been told what the job's records say. */
export function* checkMember({ id, jobId, gang, report }: Allocation, claim: Claim | undefined): Generator<string> {
  if (!gang) return;
  const name = `allocation ${shortId(id)} of job ${jobId}`;
  if (!gang.open && report?.tasks.some(({ startedAt }) => startedAt !== undefined))
    yield `${name} has started, and its gang was never opened`;
  if (claim?.desired === 'run' && claim.gang?.open !== gang.open)
    yield `${name} and its claim disagree on whether its gang is open`;
}

/** Room is set aside only for jobs that wait, and every pass can tell that it is. */
export function* checkReservations({ reservations, counts }: GangRecords, heads: readonly Head[]): Generator<string> {
  const name = ({ jobId }: { jobId: string }, { pool, place }: { pool: string; place: string }) =>
    `job ${jobId} at ${place} in pool ${pool}`;
  const stored = new Set(reservations.map((each) => name(each, each)));
  const named = new Set(heads.flatMap((head) => (head.gang?.row ? name(head, head.gang.row) : [])));
  for (const each of stored) if (!named.has(each)) yield `room is reserved for ${each}, which does not wait for it`;
  for (const each of named) if (!stored.has(each)) yield `the reservation of ${each} is missing or not counted`;
  for (const pool of new Set([...counts.keys(), ...reservations.map((each) => each.pool)])) {
    const [counted = 0, found] = [counts.get(pool), reservations.filter((each) => each.pool === pool).length];
    if (counted !== found) yield `pool ${pool} has ${found} reservations, and counts ${counted}`;
  }
}
