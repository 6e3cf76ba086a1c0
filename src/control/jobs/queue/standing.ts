import type { Head, JobRef } from '../../../model/head.ts';
import type { Platform } from '../../../platform/platform.ts';
import type { Operation } from '../../../platform/table.ts';
import { checkHead, getHeads } from '../../../store/heads.ts';
import { deleteHeld, type HeldLaunch, standsAt } from '../../../store/queues.ts';

/** Seating or cancelling a launch takes up to eight operations, of a transaction's hundred. */
export const LAUNCHES_AT_ONCE = 12;

/**
 * The heads of the launches that stand where these rows say. Any other row is part of a transaction that is still
 * appearing, and then its repair is refused. Or it is left by a restore of the table, and must not block the line.
 */
export async function readStanding(platform: Platform, parent: JobRef, rows: readonly HeldLaunch[]) {
  const refOf = ({ jobId }: HeldLaunch) => ({ namespace: parent.namespace, jobId });
  const found = new Map((await getHeads(platform, rows.map(refOf))).map((head) => [head.jobId, head]));
  const heads: Head[] = [];
  const repairs: Operation[] = [];
  for (const row of rows) {
    const head = found.get(row.jobId);
    if (head && standsAt(head, row)) heads.push(head);
    else {
      // A launch that is moving in line shows twice, and a transaction may touch its head only once.
      const isAlone = rows.filter(({ jobId }) => jobId === row.jobId).length === 1;
      repairs.push(deleteHeld(parent, row), ...(isAlone ? [checkHead(refOf(row), head)] : []));
    }
  }
  return { heads, repairs };
}
