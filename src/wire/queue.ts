import * as z from 'zod/mini';
import { count, listOf, maybe, nanoseconds, text } from './fields.ts';
import type { Job } from './job.ts';

export const HeldLaunch = z.object({ ID: z.string(), Priority: count, Since: nanoseconds });
export type HeldLaunch = z.infer<typeof HeldLaunch>;

/** A job's queue. `Running` are the launches that have a seat, and `Line` is a page of the `Held`, in their order. */
export const JobQueue = z.object({
  JobID: z.string(),
  Namespace: z.string(),
  Limit: maybe(z.number()),
  Running: listOf(z.object({ ID: z.string(), Since: nanoseconds })),
  Held: count,
  Line: listOf(HeldLaunch),
  NextToken: text,
});
export type JobQueue = z.infer<typeof JobQueue>;

/** A launch has a copy of its parent's limit, and a job that is of both kinds only hands its own on. */
export const hasQueue = ({ MaxRunning, Periodic, ParameterizedJob, Dispatched }: Job): boolean =>
  MaxRunning > 0 && Boolean(Periodic) !== Boolean(ParameterizedJob && !Dispatched);

export const QueueCancelled = z.object({ Cancelled: count });
