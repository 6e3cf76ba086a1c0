import { isEnded, isLive } from '../../../model/allocation.ts';
import type { JobRef } from '../../../model/head.ts';
import { PROMISES, type Violation } from '../../../model/promises.ts';
import { limitingQueue } from '../../../model/queue.ts';
import type { Platform } from '../../../platform/platform.ts';
import { jobKey } from '../../../store/core/keys.ts';
import { getHeads } from '../../../store/heads.ts';
import type { JobRows } from '../../../store/job-rows.ts';
import { countHeld, readAllHeld, readSeats, standsAt } from '../../../store/queues.ts';

/** Checks each queue's rows against the heads of its launches, for `operator check`. */

/** Dormant heads are read only for the front of a line. Every row is still counted. */
const HEADS_READ = 1000;

type Found = [keyof typeof PROMISES, string];

function* checkLaunch({ head, allocations, prompts }: JobRows, parent: JobRows | undefined): Generator<Found> {
  const name = `launch ${head.jobId}`;
  if (head.queued && !allocations.every(isEnded)) yield ['booking', `${name} is held, and has an allocation`];
  if (limitingQueue(parent?.head)?.counted && !head.seat && !head.stop && allocations.some(isLive))
    yield ['booking', `${name} runs without a seat`];
  if (head.seat && head.status === 'dead' && allocations.every(isEnded) && prompts.length === 0)
    yield ['work', `${name} is over, and keeps its seat`];
}

async function checkQueue(platform: Platform, ref: JobRef, parent: JobRows | undefined, launches: JobRows[]) {
  const [seats, rows] = await Promise.all([readSeats(platform, ref), readAllHeld(platform, ref)]);
  const name = `the queue of job ${ref.jobId}`;
  const found = launches.flatMap((launch) => [...checkLaunch(launch, parent)]);

  const seated = launches.flatMap(({ head }) => (head.seat ? head.jobId : []));
  const inRows = new Set(seats.map(({ jobId }) => jobId));
  for (const jobId of seated) if (!inRows.delete(jobId)) found.push(['booking', `${name} lacks the seat of ${jobId}`]);
  for (const jobId of inRows) found.push(['work', `${name} has a seat for ${jobId}, which has none or is gone`]);

  const front = rows.slice(0, HEADS_READ);
  const read = await getHeads(
    platform,
    front.map(({ jobId }) => ({ namespace: ref.namespace, jobId })),
  );
  const heads = new Map(read.map((head) => [head.jobId, head]));
  for (const row of front) {
    const head = heads.get(row.jobId);
    if (!head || !standsAt(head, row))
      found.push(['numbers', `${name} has a place for ${row.jobId}, which is not there`]);
  }
  const inLine = new Set(rows.map(({ jobId }) => jobId));
  for (const { head } of launches)
    if (head.queued && !inLine.has(head.jobId)) found.push(['work', `${head.jobId} is held, and is not in ${name}`]);

  const queue = parent?.head.purged ? undefined : parent?.head.queue;
  const held = rows.filter(({ line }) => line === queue?.line).length;
  const tally = queue ? await countHeld(platform, ref, queue.line) : 0;
  if (tally !== held) found.push(['numbers', `${name} has a tally of ${tally} and holds ${held}`]);
  if (parent?.prompts.length === 0) {
    if (held > 0 && seats.length < (queue?.limit ?? Number.POSITIVE_INFINITY))
      found.push(['work', `${name} holds launches while a seat is free`]);
    if (rows.length > held) found.push(['work', `${name} has cancelled launches that nothing will clear away`]);
  }
  return found;
}

export async function checkQueues(platform: Platform, jobs: readonly JobRows[]): Promise<Violation[]> {
  const byKey = new Map(jobs.map((job) => [jobKey(job.head), job]));
  const queues = new Map<string, { ref: JobRef; launches: JobRows[] }>();
  const launchesOf = (ref: JobRef) => {
    const queue = queues.get(jobKey(ref)) ?? { ref, launches: [] };
    queues.set(jobKey(ref), queue);
    return queue.launches;
  };
  for (const job of jobs) {
    const { namespace, queue, queued, seat, parent } = job.head;
    if (queue) launchesOf(job.head);
    const ref = { namespace, jobId: (queued ?? seat)?.parentId ?? parent?.jobId ?? '' };
    if (queued || seat || byKey.get(jobKey(ref))?.head.queue) launchesOf(ref).push(job);
  }
  const found: Found[] = [];
  for (const [key, { ref, launches }] of queues)
    found.push(...(await checkQueue(platform, ref, byKey.get(key), launches)));
  return found.map(([promise, detail]) => ({ promise: PROMISES[promise], detail }));
}
