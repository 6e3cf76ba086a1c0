import { MAX_RUNNING_KEY } from '../model/queue.ts';

export const wordNoQueue = (jobId: string): string =>
  `job "${jobId}" has no queue; the meta key ${MAX_RUNNING_KEY} gives one to a periodic or parameterized job`;
