import type { Head, JobRef } from '../../../model/head.ts';
import { isDormant } from '../../../model/queue.ts';
import type { Platform } from '../../../platform/platform.ts';
import type { Operation } from '../../../platform/table.ts';
import { forgetToken, mirrorChild } from '../../../store/children.ts';
import { write } from '../../../store/core/access.ts';
import { advance, deleteHead, getHead, putHead } from '../../../store/heads.ts';
import { deleteVersion } from '../../../store/job-rows.ts';
import { clearingTallies, deleteHeld, heldLaunchOf, readCancelled } from '../../../store/queues.ts';
import { putRun } from '../../../store/runs.ts';
import { deleteSpec, specBlobs } from '../../../store/specs.ts';
import { wordNoQueue } from '../../../wording/queues.ts';
import { commit, type Operator } from '../../commit.ts';
import { launchRun } from '../../history/launch-runs.ts';
import { Rejection } from '../../rejection.ts';
import { requireJob } from '../job-view.ts';
import { onJob } from '../jobs.ts';
import { withEvaluation } from '../new-version.ts';
import type { QueueFence } from './fence.ts';
import { heldBy } from './hold.ts';
import { LAUNCHES_AT_ONCE, readStanding } from './standing.ts';

/** A line has seventeen tallies. */
const TALLIES_AT_ONCE = 50;

/** Cancels all that a job holds, by one write however long the line is. The job's passes then clear the line away. */
export function cancelHeld(operator: Operator, ref: JobRef): Promise<{ cancelled: number; index: number }> {
  const { platform } = operator;
  return commit(operator, onJob('cancel-held', ref), async () => {
    const { head: read } = await requireJob(platform, ref);
    const { queue } = read;
    if (!queue) throw new Rejection('invalid', wordNoQueue(ref.jobId));
    const cancelled = await heldBy(platform, read);
    const next = advance(read, platform.clock.now());
    const head = { ...next, summary: read.summary, queue: { ...queue, line: next.modifyIndex } };
    const operations = [putHead(read, head), ...mirrorChild(read, head)];
    return { operations, result: { cancelled, index: head.modifyIndex }, facts: { cancelled } };
  });
}

/** A launch that never stirred leaves only the record of its run. Stopping it would fill the lists for hours. */
function erasing(platform: Platform, parent: JobRef, head: Head): Operation[] {
  const { jobId, queued, incarnation, version, jobModifyIndex } = head;
  return [
    deleteHead(head),
    deleteVersion(head, { incarnation, version, jobModifyIndex, stable: false }),
    ...deleteSpec(head),
    ...forgetToken(head),
    ...(queued ? [deleteHeld(parent, heldLaunchOf(jobId, queued))] : []),
    putRun(launchRun({ ...head, stop: true, status: 'dead', statusAt: platform.clock.now() }, [], [])),
  ];
}

function stopping(platform: Platform, read: Head): Operation[] {
  const next = advance(read, platform.clock.now());
  const head = { ...next, stop: true, queued: undefined, jobModifyIndex: next.modifyIndex };
  return withEvaluation(platform, read, head, { trigger: 'job-deregister' }).operations;
}

async function deleteBody({ blobs }: Platform, head: Head): Promise<void> {
  const found = await blobs.list(specBlobs(head));
  if (found.length > 0) await blobs.delete(found.map(({ key }) => key));
}

/**
 * Erases a launch that has been cancelled and is yet to be cleared away, and says whether it was one. Its token would
 * otherwise answer a new dispatch with a launch that never runs.
 */
export async function eraseIfCancelled(platform: Platform, parent: JobRef, launch: Head): Promise<boolean> {
  if (!isDormant(launch)) return false;
  // The parent is read after the launch, so a line that differs has been closed, and is not a newer one.
  if ((await getHead(platform, parent))?.queue?.line === launch.queued?.line) return false;
  await write(platform, erasing(platform, parent, launch));
  await deleteBody(platform, launch);
  return true;
}

/** Clears away a part of the lines that were cancelled, or whose job was purged. Says whether more may be left. */
export async function clearCancelled(fence: QueueFence): Promise<boolean> {
  const { platform, parent } = fence;
  const open = fence.queue?.line;
  const rows = await readCancelled(platform, parent, open, LAUNCHES_AT_ONCE);
  if (rows.length === 0) {
    const tallies = await clearingTallies(platform, parent, open, TALLIES_AT_ONCE);
    if (tallies.length > 0) await fence.commit(tallies);
    return tallies.length > 0;
  }
  const { heads, repairs } = await readStanding(platform, parent, rows);
  const dormant = heads.filter(isDormant);
  await fence.commit([...dormant.flatMap((head) => erasing(platform, parent, head)), ...repairs]);
  // Bodies go after their rows: were the commit refused, a launch that lives on would have lost its own.
  await Promise.all(dormant.map((head) => deleteBody(platform, head)));
  for (const head of heads) if (!isDormant(head)) await fence.commit(stopping(platform, head));
  return true;
}
