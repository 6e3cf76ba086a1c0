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
/** The routes that evaluate a job file or run the planner, at a cost that a small request can make large. */
const COMPUTING =
  /^\/v1\/jobs\/parse$|^\/v1\/validate\/job$|^\/v1\/job\/.+\/plan$|^\/drover\/v1\/(overview\/job\/.+|job\/.+\/why)$/s;
/** Any other request costs in proportion to its size, and one below this costs less than a thread's start. */
const LARGE_BODY = 64 * 1024;

const computes = ({ requestContext: { http }, body = '' }: HttpEvent): boolean =>
  COMPUTING.test(http.path) || body.length > LARGE_BODY;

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
  passes.warm();
  const explained = (error: unknown) => {
    throw error instanceof ThreadDied ? new GatewayError(500, error.message) : error;
  };
  return {
    api: (event, context) =>
      computes(event) ? requests.invoke<HttpResult>(event).catch(explained) : api(event, context),
    schedule: (event) => passes.invoke(event),
    close: async () => void (await Promise.all([requests.close(), passes.close()])),
  };
}
