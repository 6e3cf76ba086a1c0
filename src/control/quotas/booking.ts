import type { Allocation } from '../../model/allocation.ts';
import { type Amounts, combine } from '../../model/amounts.ts';
import { Charges, excess, largest } from '../../model/charges.ts';
import { type Booking, bookedOn, type QuotaLedger } from '../../model/quota.ts';
import type { Operation } from '../../platform/table.ts';
import { adjustQuota, raiseQuota } from '../../store/quotas.ts';

/** A job's booking changes only with its head, and its quota's ledger changes by as much in the same transaction. */

/** The ledger of the quota that the job leaves, and of the one that it has. */
export const MAX_BOOKING_OPERATIONS = 2;

export interface Rebooked {
  booking: Booking | undefined;
  /** What this adds to the usage of the job's present quota. */
  change: Amounts;
  operations: Operation[];
}

const isNothing = (amounts: Amounts): boolean => Object.keys(amounts).length === 0;

function rebook(
  before: Booking | undefined,
  quota: string | undefined,
  amounts: Amounts,
  write: (quota: string, change: Amounts) => Operation,
): Rebooked {
  const left = before && before.quota !== quota ? [adjustQuota(before.quota, combine({}, before.amounts, -1))] : [];
  if (quota === undefined) return { booking: undefined, change: {}, operations: left };
  const change = combine(amounts, bookedOn(before, quota), -1);
  const operations = isNothing(change) ? left : [...left, write(quota, change)];
  return { booking: isNothing(amounts) ? undefined : { quota, amounts }, change, operations };
}

/** Books what a job already holds, which no limit can refuse. */
export const bookAsItStands = (before: Booking | undefined, quota: string | undefined, allocations: Allocation[]) =>
  rebook(before, quota, new Charges(allocations).total, adjustQuota);

export interface PieceOfPlan {
  /** The job's allocations before the piece, and those that the piece places. */
  existing: Iterable<Allocation>;
  placed: readonly Allocation[];
  /** What the job would come to if all of its plan were placed. Absent for the last piece of a pass. */
  expected?: Amounts;
}

/**
 * Every booking of a quota meets on one row, so a plan of many pieces books for the later ones too. It takes no more than
 * half of what is free, so that a plan which then finds no nodes has not kept everyone else waiting.
 */
function bookAhead({ caps, usage }: QuotaLedger, booked: Amounts, needed: Amounts, expected: Amounts): Amounts {
  const ahead = Object.entries(excess(expected, needed)).map(([resource, wanted]) => {
    const used = (usage[resource] ?? 0) - (booked[resource] ?? 0) + (needed[resource] ?? 0);
    const free = (caps[resource] ?? Number.POSITIVE_INFINITY) - used;
    return [resource, Math.max(0, Math.min(wanted, Math.floor(free / 2)))] as const;
  });
  return combine(needed, Object.fromEntries(ahead));
}

/**
 * Books one piece of a plan. Only the last piece gives anything back, so the room of an allocation that has ended stays
 * with its job until the pass has had the chance to replace it.
 */
export function bookPiece(before: Booking | undefined, ledger: QuotaLedger | undefined, piece: PieceOfPlan): Rebooked {
  if (!ledger) return rebook(before, undefined, {}, adjustQuota);
  const booked = bookedOn(before, ledger.name);
  const charges = new Charges(piece.existing);
  const kept = largest(booked, charges.total);
  for (const allocation of piece.placed) charges.add(allocation);
  let amounts = piece.expected ? largest(kept, charges.total) : charges.total;
  const rises = !isNothing(excess(amounts, kept));
  if (rises && piece.expected && ledger.counting.length === 0)
    amounts = bookAhead(ledger, booked, amounts, piece.expected);
  const raise = (_: string, change: Amounts) => raiseQuota(ledger, change, Object.keys(excess(amounts, kept)));
  return rebook(before, ledger.name, amounts, rises ? raise : adjustQuota);
}
