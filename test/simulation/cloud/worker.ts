import { Declined } from '../../../src/platform/outside.ts';
import type { Platform } from '../../../src/platform/platform.ts';
import type { Queue } from '../../../src/platform/queue.ts';
import { Contended, type Operation, type Table } from '../../../src/platform/table.ts';
import type { Timeline } from './timeline.ts';
import { Injected, type Weather } from './weather.ts';

export type Call = 'read' | 'write' | 'transaction' | 'queue' | 'blob';

/** What a worker is connected to. */
export interface Region {
  readonly platform: Platform;
  readonly timeline: Timeline;
  readonly weather: Weather;
  readonly isOut: boolean;
  latencyMs(call: Call): number;
}

const MAX_SKEW_MS = 3000;
/** It can pass a queue's visibility timeout, so that the message is given to another worker meanwhile. */
const ZOMBIE_MS = [20_000, 240_000] as const;

/** One warm instance of a function. Each of its calls takes time, and is a chance for anything to go wrong. */
export class Worker {
  readonly platform: Platform;
  isDead = false;
  private onCrash: ((error: Error) => void) | undefined;

  constructor(
    private readonly region: Region,
    private readonly computeMs: () => number,
  ) {
    const { platform, timeline, weather } = region;
    const { blobs, doorbells, rootKey, targetGroups, zones } = platform;
    const skewMs = weather.strikes('clockSkew') ? weather.between(-MAX_SKEW_MS, MAX_SKEW_MS) : 0;
    this.platform = {
      ...platform,
      clock: timeline.clock(skewMs),
      table: this.table(platform.table),
      leases: this.table(platform.leases),
      work: this.queue(platform.work),
      alarms: this.queue(platform.alarms),
      blobs: {
        put: (key, data) => this.change('blob', () => blobs.put(key, data)),
        get: (key) => this.call('blob', () => blobs.get(key)),
        list: (prefix) => this.call('blob', () => blobs.list(prefix)),
        delete: (keys) => this.change('blob', () => blobs.delete(keys)),
      },
      // KMS is as slow and as fallible as S3.
      rootKey: {
        wrap: (keyId, dataKey) => this.call('blob', () => rootKey.wrap(keyId, dataKey)),
        unwrap: (keyId, wrapped) => this.call('blob', () => rootKey.unwrap(keyId, wrapped)),
      },
      targetGroups: {
        describe: (group) => this.call('blob', () => this.outside(() => targetGroups.describe(group))),
        register: (group, targets) =>
          this.change('blob', () => this.outside(() => targetGroups.register(group, targets))),
        deregister: (group, targets) =>
          this.change('blob', () => this.outside(() => targetGroups.deregister(group, targets))),
      },
      zones: {
        list: (zone, domain, next) => this.call('blob', () => this.outside(() => zones.list(zone, domain, next))),
        change: (zone, changes) => this.change('blob', () => this.outside(() => zones.change(zone, changes))),
      },
      bus: { put: (events) => this.change('blob', () => platform.bus.put(events)) },
      postWebhook: (request) => this.change('blob', () => platform.postWebhook(request)),
      ebs: this.aws(platform.ebs, ['create', 'attach', 'detach', 'delete', 'snapshot', 'deleteSnapshot']),
      efs: this.aws(platform.efs, ['create', 'delete']),
      doorbells: {
        install: (nodeId) => this.change('queue', () => doorbells.install(nodeId)),
        ring: (nodeIds) => this.change('queue', () => doorbells.ring(nodeIds)),
        remove: (nodeId) => this.change('queue', () => doorbells.remove(nodeId)),
      },
    };
  }

  /** Rejects at a crash. What the worker had begun then never goes on. */
  run<T>(work: (platform: Platform) => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      this.onCrash = reject;
      work(this.platform).then(resolve, reject);
    });
  }

  private async call<T>(kind: Call, perform: () => Promise<T>): Promise<T> {
    const { timeline, weather } = this.region;
    const stallMs = weather.strikes('zombie')
      ? weather.between(...ZOMBIE_MS)
      : weather.strikes('slowCall')
        ? weather.span(20, 3000)
        : 0;
    await timeline.sleep(this.computeMs() + this.region.latencyMs(kind) + stallMs);
    if (weather.strikes('crash')) {
      this.isDead = true;
      this.onCrash?.(new Injected('the worker crashed'));
    }
    if (this.isDead) return new Promise(() => {});
    if (this.region.isOut) throw new Injected('the service is unavailable');
    if (kind !== 'queue' && kind !== 'blob' && weather.strikes('throttle')) throw new Contended('throttled');
    return perform();
  }

  private change<T>(kind: Call, perform: () => Promise<T>): Promise<T> {
    const { timeline, weather } = this.region;
    return this.call(kind, async () => {
      if (weather.strikes('lateWrite')) {
        timeline.after(weather.span(10, 20_000), () => void perform().catch(() => {}));
        throw new Injected('the call timed out, and may yet arrive');
      }
      const result = await perform();
      if (!weather.strikes('lostReply')) return result;
      // The SDK sends it again. Only a transaction has a token that tells the two apart.
      if (kind !== 'transaction' && weather.odds(0.5)) return this.call(kind, perform);
      throw new Injected('the reply was lost');
    });
  }

  /** The rest of the account shares the limits on calls. */
  private async outside<T>(perform: () => Promise<T>): Promise<T> {
    if (this.region.weather.strikes('throttle')) throw new Declined('throttled', 'Rate exceeded');
    return perform();
  }

  /** A service whose every call may be throttled, and whose changes may land late or twice. */
  private aws<Service extends object>(service: Service, changes: string[]): Service {
    const method =
      (name: string) =>
      (...args: unknown[]) => {
        const perform = () =>
          this.outside(
            () =>
              (service as Record<string, (...args: unknown[]) => Promise<unknown>>)[name]?.(...args) ??
              Promise.resolve(),
          );
        return changes.includes(name) ? this.change('blob', perform) : this.call('blob', perform);
      };
    return new Proxy(service, { get: (_, name: string) => method(name) });
  }

  private table(table: Table): Table {
    const kindOf = (operations: readonly Operation[]) => (operations.length > 1 ? 'transaction' : 'write');
    return {
      get: (key) => this.call('read', () => table.get(key)),
      getMany: (keys, options) => this.call('read', () => table.getMany(keys, options)),
      query: (query) => this.call('read', () => table.query(query)),
      write: (operations) => this.change(kindOf(operations), () => table.write(operations)),
    };
  }

  private queue(queue: Queue): Queue {
    return {
      send: (messages) => this.change('queue', () => queue.send(messages)),
      receive: (options) => this.call('queue', () => queue.receive(options)),
      acknowledge: (receipts) => this.change('queue', () => queue.acknowledge(receipts)),
      retry: (receipt, afterSeconds) => this.change('queue', () => queue.retry(receipt, afterSeconds)),
    };
  }
}
