import type { Actor } from '../../../model/audit.ts';
import type { Head } from '../../../model/head.ts';
import type { Job } from '../../../model/job.ts';
import { limitingQueue, MAX_HELD, placeInQueue } from '../../../model/queue.ts';
import type { Platform } from '../../../platform/platform.ts';
import { mirrorChild } from '../../../store/children.ts';
import { putHead } from '../../../store/heads.ts';
import { putVersion } from '../../../store/job-rows.ts';
import { countHeld } from '../../../store/queues.ts';
import { putSpec } from '../../../store/specs.ts';
import { holdFor } from '../../dependencies/hold.ts';
import { Rejection } from '../../rejection.ts';
import { headFor, type JobProposal } from '../new-version.ts';

/** How many launches a job holds. */
export const heldBy = async (platform: Platform, parent: Head): Promise<number> =>
  parent.queue && !parent.purged ? countHeld(platform, parent, parent.queue.line) : 0;

/** Launches that are made at the same moment do not see each other, so a line can grow a few past its depth. */
export const isQueueFull = async (platform: Platform, parent: Head): Promise<boolean> =>
  limitingQueue(parent) !== undefined && (await heldBy(platform, parent)) >= MAX_HELD;

export async function checkQueueHasRoom(platform: Platform, parent: Head): Promise<void> {
  if (!(await isQueueFull(platform, parent))) return;
  const remedy = 'wait for some to start, or cancel them with "drover job queue --cancel-all"';
  const most = MAX_HELD.toLocaleString('en-US');
  throw new Rejection('conflict', `the queue of job "${parent.jobId}" is full, at ${most} held launches; ${remedy}`);
}

/**
 * A new launch that waits in line from its birth, if its parent has a limit. It goes through the line even if a seat is
 * free, since only the parent's pass gives seats.
 */
export async function proposeHeld(
  platform: Platform,
  parent: Head,
  launch: Job,
  author?: Actor,
): Promise<JobProposal | undefined> {
  const queue = limitingQueue(parent);
  if (!queue) return undefined;
  const born = headFor(platform, undefined, launch);
  const hold = await holdFor(platform, undefined, launch, undefined);
  const head = { ...born, hold, queued: placeInQueue(parent, queue, born, born.createIndex) };
  const { incarnation, version, jobModifyIndex } = head;
  const operations = [
    putHead(undefined, head),
    ...mirrorChild(undefined, head),
    putVersion(head, { incarnation, version, stable: false, author, jobModifyIndex }),
    ...(await putSpec(platform, head, launch)),
  ];
  return { head, operations };
}
