import type { SQSBatchResponse } from 'aws-lambda';
import type { QueueEvent } from '../../functions/middleware/batch.ts';
import type { HttpEvent, HttpResult } from '../../functions/middleware/http.ts';
import type { Platform } from '../platform/platform.ts';
import { GatewayError } from './gateway.ts';
import type { Handler } from './invocation.ts';
import { FunctionThreads, ThreadDied } from './threads.ts';

/** Which work leaves the main thread, where the store, the heartbeats and the rest of the API are. */

/** With so many, a few slow requests leave a thread for the next. */
const API_THREADS = 4;
/** Threads for messages that have failed before, one of which may be the job that took a thread down. */
const RETRY_THREADS = 3;
/** The routes that evaluate a job file or run the planner, at a cost that a small request can make large. */
const COMPUTING = [
  /^\/v1\/(jobs\/parse|validate\/job|job\/.+\/plan)$/s,
  /^\/drover\/v1\/(check|snapshot\/(plan|load)|overview\/job\/.+|job\/.+\/why)$/s,
];
/** Any other request costs in proportion to its size, and one below this costs less than a thread's start. */
const LARGE_BODY = 64 * 1024;

const computes = ({ requestContext: { http }, body = '' }: HttpEvent): boolean =>
  COMPUTING.some((route) => route.test(http.path)) || body.length > LARGE_BODY;

/** Gives each job that is being retried a thread apart, so that one which freezes its thread again holds up no other. */
async function scheduleApart({ Records }: QueueEvent, passes: FunctionThreads, retries: FunctionThreads) {
  const groupOf = ({ attributes }: QueueEvent['Records'][number]) => attributes.MessageGroupId;
  const retried = new Set(Records.filter((each) => each.attributes.ApproximateReceiveCount !== '1').map(groupOf));
  const run = async (threads: FunctionThreads, some: QueueEvent['Records']) =>
    some.length === 0 ? [] : (await threads.invoke<SQSBatchResponse>({ Records: some })).batchItemFailures;
  const fresh = Records.filter((each) => !retried.has(groupOf(each)));
  const apart = [...retried].map((group) => Records.filter((each) => groupOf(each) === group));
  const failures = await Promise.all([run(passes, fresh), ...apart.map((some) => run(retries, some))]);
  return { batchItemFailures: failures.flat() };
}

export interface Functions {
  api: Handler<HttpEvent, HttpResult>;
  schedule: Handler<QueueEvent, SQSBatchResponse>;
  close(): Promise<void>;
}

export async function isolated(platform: Platform, api: Functions['api']): Promise<Functions> {
  const { ENTRY } = await import('./thread.ts');
  const requests = new FunctionThreads(ENTRY, platform, 'api', API_THREADS);
  // Passes share one thread, in which they take turns to place and share a view of the fleet.
  const passes = new FunctionThreads(ENTRY, platform, 'schedule', 1);
  const retries = new FunctionThreads(ENTRY, platform, 'schedule', RETRY_THREADS);
  passes.warm();
  const explained = (error: unknown) => {
    throw error instanceof ThreadDied ? new GatewayError(500, error.message) : error;
  };
  return {
    api: (event, context) =>
      computes(event) ? requests.invoke<HttpResult>(event).catch(explained) : api(event, context),
    schedule: (event) => scheduleApart(event, passes, retries),
    close: async () => void (await Promise.all([requests.close(), passes.close(), retries.close()])),
  };
}
