import type { Head, JobRef } from '../../../model/head.ts';
import { familyOf } from '../../../model/launch.ts';
import { isDormant, type LaunchQueue, type Queued } from '../../../model/queue.ts';
import type { Platform } from '../../../platform/platform.ts';
import { readChildren } from '../../../store/children.ts';
import { getHeads } from '../../../store/heads.ts';
import { countHeld, heldLaunchOf, orderOf, readLine, readSeats } from '../../../store/queues.ts';
import { readNamespaces } from '../../settings/namespaces.ts';
import { requireJob } from '../job-view.ts';

/** A queue's seats, oldest first, and how many it holds. */
export async function readOccupancy(platform: Platform, parent: JobRef, { line }: LaunchQueue) {
  const [seats, held] = await Promise.all([readSeats(platform, parent), countHeld(platform, parent, line)]);
  return { seats: seats.sort((a, b) => a.since - b.since), held };
}

/** Whether any launch of a job is in line, has a seat, or has left its seat to wait for another launch. */
export async function isQueueInUse(platform: Platform, head: Head): Promise<boolean> {
  if (!head.queue || head.purged) return false;
  // A launch moves from the line to a seat, so in this order it is seen in one or the other.
  const held = await readLine(platform, head, head.queue.line, { limit: 1 });
  if (held.length > 0 || (await readSeats(platform, head)).length > 0) return true;
  return (await readChildren(platform, head)).some(({ status }) => status !== 'dead');
}

/** A queue, with a page of its line. `from` is the `next` of the page before. A job without one holds nothing. */
export async function readQueue(platform: Platform, ref: JobRef, size: number, from?: string) {
  const { head } = await requireJob(platform, ref);
  const { queue } = head;
  if (!queue) return { head, limit: undefined, seats: [], held: 0, line: [], next: undefined };
  const [occupancy, line] = await Promise.all([
    readOccupancy(platform, head, queue),
    readLine(platform, head, queue.line, { limit: size + 1, from }),
  ]);
  const [next] = line.splice(size).map(orderOf);
  return { head, limit: queue.limit, ...occupancy, line, next };
}

/** A launch's place in line, counting from 1. It is known only within `reach` of either end, which bounds the reading. */
export async function placeOf(platform: Platform, launch: Head, queued: Queued, held: number, reach: number) {
  const parent = { namespace: launch.namespace, jobId: queued.parentId };
  const order = orderOf(heldLaunchOf(launch.jobId, queued));
  const ahead = await readLine(platform, parent, queued.line, { limit: reach + 1, to: order });
  if (ahead.length <= reach) return Math.max(1, ahead.length);
  const behind = await readLine(platform, parent, queued.line, { limit: reach + 1, from: order, descending: true });
  return behind.length <= reach ? Math.max(reach + 1, held - behind.length + 1) : undefined;
}

/** A dormant launch is in no list. Clients look a job up by listing its ID as a prefix, so the whole ID finds it. */
export async function findDormant(platform: Platform, namespace: string | undefined, jobId: string): Promise<Head[]> {
  if (familyOf(jobId) === jobId) return [];
  const names = namespace ? [namespace] : (await readNamespaces(platform)).map(({ name }) => name);
  const refs = names.map((name) => ({ namespace: name, jobId }));
  return (await getHeads(platform, refs)).filter(isDormant);
}
