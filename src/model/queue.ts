import { z } from 'zod';
import type { Head } from './head.ts';
import type { Job } from './job.ts';

/**
 * The queue of a job that limits how many of its launches run at once. A launch may place allocations only while it has
 * a seat, and waits in line for one.
 */

export const MAX_RUNNING_KEY = 'drover_max_running';
/** Every seat is read whenever one may be free. */
export const MAX_SEATS = 10_000;
/** A runaway producer is refused, rather than left to run up a bill. */
export const MAX_HELD = 100_000;

/** A queue, in the head of the job that owns it. */
export const LaunchQueue = z.object({
  /** Absent once the limit has been removed. Whatever is still held then starts. */
  limit: z.int().optional(),
  /** Names the line. Cancelling all that is held opens a new one, and the old is cleared away afterwards. */
  line: z.int(),
  /** Each launch that was under way when the limit was first set has been given a seat, or put in line. */
  counted: z.boolean().optional(),
  /** The names of the seats that were given last, which a reader of this head may not see yet. */
  newest: z.array(z.string()).optional(),
});
export type LaunchQueue = z.infer<typeof LaunchQueue>;

/** A launch's place in line, in its own head. */
export const Queued = z.object({
  parentId: z.string(),
  line: z.int(),
  priority: z.int(),
  /** The index at which the launch began to wait. */
  since: z.int(),
  /** An operator has asked for failed allocations to be replaced, which is done once the launch has a seat. */
  forceReschedule: z.boolean().optional(),
});
export type Queued = z.infer<typeof Queued>;

/** A seat names its queue, since it outlasts a purge of the launch for as long as the processes do. */
export const Seat = z.object({ parentId: z.string(), since: z.int() });
export type Seat = z.infer<typeof Seat>;

/**
 * The limit on a job's own launches. What is dispatched from a job that is also periodic never ends, so there the
 * limit is each dispatched schedule's.
 */
export function limitOf({ MaxRunning, Periodic, ParameterizedJob, Dispatched }: Job): number | undefined {
  const dispatches = ParameterizedJob !== null && !Dispatched;
  return dispatches === (Periodic !== null) ? undefined : (MaxRunning ?? undefined);
}

/** The queue that a job's next version gives it. `index` is that of the version. */
export function queueAfter(read: Head | undefined, job: Job, index: number): LaunchQueue | undefined {
  const limit = limitOf(job);
  if (!read?.queue && limit === undefined) return undefined;
  const current = read?.purged ? undefined : read?.queue;
  const counted = (limit !== undefined && current?.counted) || undefined;
  return { limit, line: current?.line ?? index, counted, newest: read?.queue?.newest };
}

/** A job's queue, if new launches must go through it. */
export const limitingQueue = (parent: Head | undefined): LaunchQueue | undefined =>
  parent && !parent.purged && parent.queue?.limit !== undefined ? parent.queue : undefined;

export const placeInQueue = (parent: Head, { line }: LaunchQueue, { priority }: Head, since: number): Queued => ({
  parentId: parent.jobId,
  line,
  priority,
  since,
});

/**
 * A launch that was held from its birth, and that nothing has written to since. It is in no list of jobs, and has no
 * evaluation, timer or prompt, so that a long line slows nothing else.
 */
export const isDormant = (head: Head | undefined): boolean => head?.queued !== undefined && head.fence === 1;
