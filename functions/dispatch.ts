import middy from '@middy/core';
import type { DynamoDBRecord, DynamoDBStreamEvent } from 'aws-lambda';
import { routeChanges } from '../src/control/triggers/dispatch.ts';
import { unmarshall } from '../src/platform/attribute-values.ts';
import type { RowChange } from '../src/platform/table.ts';
import { type Invocation, withPlatform } from './middleware/platform.ts';

function toChange({ dynamodb }: DynamoDBRecord): RowChange {
  const { Keys = {}, OldImage, NewImage } = dynamodb ?? {};
  return { key: unmarshall(Keys), before: OldImage && unmarshall(OldImage), after: NewImage && unmarshall(NewImage) };
}

/** A failure fails the batch. The event source then halves it until the bad record stands alone. */
export const handler = middy<DynamoDBStreamEvent, void, Error, Invocation>()
  .use(withPlatform())
  .handler((event, { platform }) => routeChanges(platform, event.Records.map(toChange)));
