import middy from '@middy/core';
import type { SQSBatchResponse } from 'aws-lambda';
import { holdLeases } from '../src/control/nodes/leases.ts';
import { alarm, minute } from '../src/control/triggers/timers.ts';
import { consumeBatch, type QueueEvent } from './middleware/batch.ts';
import { type Invocation, withPlatform } from './middleware/platform.ts';

/** The minute's schedule, or word from `drover dev` that it has been down. */
type Notice = { source: 'aws.events' | 'drover.outage' };

export const handler = middy<QueueEvent | Notice, SQSBatchResponse, Error, Invocation>()
  .use(withPlatform())
  .handler(async (event, { platform }) => {
    if ('Records' in event) return consumeBatch(platform, 'alarms', event, alarm);
    await (event.source === 'drover.outage' ? holdLeases(platform) : minute(platform));
    return { batchItemFailures: [] };
  });
