import middy from '@middy/core';
import type { SQSBatchResponse } from 'aws-lambda';
import { work } from '../src/control/triggers/work.ts';
import { consumeBatch, type QueueEvent } from './middleware/batch.ts';
import { type Invocation, withPlatform } from './middleware/platform.ts';

export const handler = middy<QueueEvent, SQSBatchResponse, Error, Invocation>()
  .use(withPlatform())
  .handler((event, { platform }) => consumeBatch(platform, 'work', event, work));
