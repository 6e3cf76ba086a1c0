import type { Head, JobRef } from '../../../model/head.ts';
import { isSystemType } from '../../../model/job-kind.ts';
import type { Cause } from '../../../model/prompt.ts';
import type { Platform } from '../../../platform/platform.ts';
import type { Operation } from '../../../platform/table.ts';
import { advance, getHead, registerSystemJob } from '../../../store/heads.ts';
import { addToTally, awaitQueueRows, readLine, readSeats, seatName } from '../../../store/queues.ts';
import { withEvaluation } from '../new-version.ts';
import { clearCancelled } from './cancel.ts';
import { countUnderWay } from './count-in.ts';
import { QueueFence } from './fence.ts';
import { LAUNCHES_AT_ONCE, readStanding } from './standing.ts';

/** The part of a job's pass that gives seats to the launches at the front of its line. */

function seating(platform: Platform, read: Head, parentId: string): Operation[] {
  const next = advance(read, platform.clock.now());
  const head = { ...next, queued: undefined, seat: { parentId, since: next.modifyIndex } };
  const trigger = read.jobId.startsWith(`${parentId}/periodic-`) ? 'periodic-job' : 'job-register';
  const { operations } = withEvaluation(platform, read, head, {
    trigger,
    forceReschedule: read.queued?.forceReschedule,
  });
  return isSystemType(head.type) && !head.launchOver ? [...operations, registerSystemJob(head)] : operations;
}

async function countFree({ platform, parent, queue }: QueueFence): Promise<number> {
  if (!queue) return 0;
  return queue.limit === undefined
    ? Number.POSITIVE_INFINITY
    : queue.limit - (await readSeats(platform, parent)).length;
}

/** Gives as many of the free seats as one transaction holds. Says how many, and whether more may follow. */
async function seatSome(fence: QueueFence, free: number): Promise<{ seated: number; hasMore: boolean }> {
  const { platform, parent, queue } = fence;
  const none = { seated: 0, hasMore: false };
  if (!queue || free <= 0) return none;
  const front = await readLine(platform, parent, queue.line, { limit: Math.min(free, LAUNCHES_AT_ONCE) });
  if (front.length === 0) return none;
  const { heads, repairs } = await readStanding(platform, parent, front);
  const operations = heads.flatMap((head) => seating(platform, head, parent.jobId));
  await fence.commit([...operations, ...repairs, addToTally(parent, queue.line, -front.length)], {
    newest: heads.map(({ jobId }) => seatName(jobId)),
  });
  return { seated: heads.length, hasMore: front.length === LAUNCHES_AT_ONCE || repairs.length > 0 };
}

/** Brings a queue up to date, and says whether that was done in time. */
export async function tendQueue(platform: Platform, parent: JobRef, causes: Cause[], until: number): Promise<boolean> {
  const head = await getHead(platform, parent);
  // A seat that is given and not yet seen would be given twice, and one that is freed and not yet seen would stay empty.
  const changed = causes.flatMap((cause) => (cause.kind === 'queue' ? (cause.row ?? []) : []));
  await awaitQueueRows(platform, parent, [...(head?.queue?.newest ?? []), ...changed]);
  const fence = new QueueFence(platform, parent, head);
  if (head && !(await countUnderWay(fence, head, until))) return false;
  let free = 0;
  while (platform.clock.now() < until) {
    // Reading every seat for each transaction would make a high limit's cost quadratic.
    if (free < LAUNCHES_AT_ONCE) free = await countFree(fence);
    const { seated, hasMore } = await seatSome(fence, free);
    free -= seated;
    if (!(await clearCancelled(fence)) && !hasMore) return true;
  }
  return false;
}
