import { isEnded } from '../../../model/allocation.ts';
import type { Head } from '../../../model/head.ts';
import { awaitsAttempt } from '../../../model/job-status.ts';
import { limitingQueue, placeInQueue } from '../../../model/queue.ts';
import { mirrorChild, readChildren } from '../../../store/children.ts';
import { advance, putHead } from '../../../store/heads.ts';
import { readJobRows } from '../../../store/job-rows.ts';
import { putPrompt } from '../../../store/prompts.ts';
import { awaitQueueRows, readSeats, seatName } from '../../../store/queues.ts';
import type { QueueFence } from './fence.ts';

/**
 * Counts the launches that were made before their job had a limit. One that may have processes takes a seat, even past
 * the limit, and any other goes in line by its age. Says whether all were reached in time.
 */
export async function countUnderWay(fence: QueueFence, parent: Head, until: number): Promise<boolean> {
  const { platform } = fence;
  const queue = limitingQueue(parent);
  if (!queue || queue.counted) return true;
  const [children, seats] = await Promise.all([readChildren(platform, parent), readSeats(platform, parent)]);
  const seated = new Set(seats.map(({ jobId }) => jobId));
  for (const { jobId, status } of children) {
    if (status === 'dead' || seated.has(jobId)) continue;
    if (platform.clock.now() >= until) return false;
    const rows = await readJobRows(platform, { namespace: parent.namespace, jobId }, true);
    // The launch has just taken a seat by itself.
    if (rows?.head.seat) await awaitQueueRows(platform, parent, [seatName(jobId)]);
    if (!rows || rows.head.seat || rows.head.queued) continue;
    const read = rows.head;
    // A schedule that was dispatched while the job was also periodic never ends, and would keep its seat for good.
    const isSchedule = read.launchedUpTo !== undefined;
    const runs = rows.allocations.some((each) => !isEnded(each));
    const hasWorkLeft = rows.allocations.length === 0 || read.blocked || awaitsAttempt(read, rows.allocations);
    // Any other launch that has had allocations may be about to end. If it asks for more, its own pass puts it in line.
    const waits = !read.stop && !isSchedule && hasWorkLeft;
    const head = advance(read, platform.clock.now());
    if (runs) head.seat = { parentId: parent.jobId, since: head.modifyIndex };
    else if (waits) head.queued = placeInQueue(parent, queue, read, read.createIndex);
    // Passing the launch's fence also refuses a plan that was made when there was no limit.
    await fence.commit(
      [putHead(read, head), ...mirrorChild(read, head), putPrompt(platform, head, { kind: 'again' })],
      { newest: [seatName(jobId)] },
    );
  }
  await fence.commit([], { counted: true });
  return true;
}
