import { EventBridgeClient, type EventBridgeClientConfig, PutEventsCommand } from '@aws-sdk/client-eventbridge';
import { BUS_LIMITS, type Bus, type BusEvent, sizeOfEvent, TOO_LARGE } from '../bus.ts';
import { inBatches } from './batches.ts';

/** A delivery shares its execution with the cluster's ticks, so it gives up soon and is tried again from its row. */
const TIMEOUT_MS = 5000;

export class EventBridgeBus implements Bus {
  private readonly client: EventBridgeClient;

  constructor(config: EventBridgeClientConfig) {
    this.client = new EventBridgeClient({ ...config, maxAttempts: 1 });
  }

  async put(events: readonly BusEvent[]): Promise<(string | undefined)[]> {
    // One entry that is too large would have the whole call refused.
    const fitting = events.filter((each) => sizeOfEvent(each) <= BUS_LIMITS.bytes);
    const batches = inBatches(fitting, { count: BUS_LIMITS.entries, weight: BUS_LIMITS.bytes }, sizeOfEvent);
    const failures = (await Promise.all(batches.map((batch) => this.putBatch(batch)))).flat();
    return events.map((each) => (fitting.includes(each) ? failures[fitting.indexOf(each)] : TOO_LARGE));
  }

  private async putBatch(events: BusEvent[]): Promise<(string | undefined)[]> {
    const Entries = events.map(({ source, detailType, detail, at }) => ({
      Source: source,
      DetailType: detailType,
      Detail: detail,
      Time: new Date(at),
    }));
    try {
      const abortSignal = AbortSignal.timeout(TIMEOUT_MS);
      const { Entries: results = [] } = await this.client.send(new PutEventsCommand({ Entries }), { abortSignal });
      return events.map((_, at) => (results[at]?.EventId ? undefined : (results[at]?.ErrorCode ?? 'NoResult')));
    } catch (error) {
      const { code, name } = error as NodeJS.ErrnoException;
      return events.map(() => code ?? name);
    }
  }
}
