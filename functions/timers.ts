import middy from '@middy/core';
import type { SQSBatchResponse } from 'aws-lambda';
import { rememberAuditDays } from '../src/control/history/audit-retention.ts';
import { holdLeases } from '../src/control/nodes/leases.ts';
import { alarm, minute } from '../src/control/triggers/timers.ts';
import { consumeBatch, type QueueEvent } from './middleware/batch.ts';
import { type Invocation, withPlatform } from './middleware/platform.ts';

/** The minute's schedule, or word from `drover dev` that it has been down. It may stop again before a minute is up. */
type Notice = { source: 'aws.events' | 'drover.outage' };

export const handler = middy<QueueEvent | Notice, SQSBatchResponse, Error, Invocation>()
  .use(withPlatform())
  .handler(async (event, { platform }) => {
    if ('Records' in event) return consumeBatch(platform, 'alarms', event, alarm);
    if (event.source === 'drover.outage') await Promise.all([holdLeases(platform), rememberAuditDays(platform)]);
    else await minute(platform);
    return { batchItemFailures: [] };
  });
