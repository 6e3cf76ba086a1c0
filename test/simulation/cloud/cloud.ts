import { handler as api } from '../../../functions/api.ts';
import { handler as dispatch } from '../../../functions/dispatch.ts';
import { handler as events } from '../../../functions/events.ts';
import type { HttpEvent } from '../../../functions/middleware/http.ts';
import type { Invocation } from '../../../functions/middleware/platform.ts';
import { handler as schedule } from '../../../functions/schedule.ts';
import { handler as sync } from '../../../functions/sync.ts';
import { handler as timers } from '../../../functions/timers.ts';
import { queueRecord, streamRecord } from '../../../src/dev/event-sources.ts';
import type { Handler } from '../../../src/dev/invocation.ts';
import { type EmbeddedPlatform, embeddedPlatform } from '../../../src/platform/embedded/platform.ts';
import { MemoryMedia } from '../../../src/platform/embedded/volume-media.ts';
import type { Log, Platform } from '../../../src/platform/platform.ts';
import type { RowChange, Table } from '../../../src/platform/table.ts';
import { FUNCTIONS, type FunctionName, GATEWAY, QUEUES } from '../../../src/platform/topology.ts';
import type { WebhookRequest } from '../../../src/platform/webhook.ts';
import type { HostWrite, HostWriteResult } from '../../../src/protocol/host-rows.ts';
import { upsert } from '../../../src/scheduler/grouping.ts';
import { shardOf } from '../../../src/store/core/keys.ts';
import { hostPartition, writeForHost } from '../../../src/store/host-rows.ts';
import { isLogged, STREAMED_KINDS } from '../../../src/store/kinds.ts';
import { EventShard, QueueSource, StreamShard } from './sources.ts';
import type { Timeline } from './timeline.ts';
import { UnevenTable } from './uneven-table.ts';
import { Injected, type Weather } from './weather.ts';
import { type Call, type Region, Worker } from './worker.ts';

export interface CloudOptions {
  timeline: Timeline;
  weather: Weather;
  latencyMs(call: Call | 'lock' | 'stream' | 'gateway'): number;
  /** Time that the running code has taken on a whole core. Without it, code takes none, and a run can be replayed. */
  computeMs?(): number;
  streamShards: number;
  scheduleWorkers?: number;
  leaseMs?: number;
  log?: Log;
  /** Stands between the workers and the table. */
  intercept?(table: Table): Table;
  onCommit?(changes: RowChange[]): void;
  onRing?(nodeId: string): void;
  /** After each invocation, with how long it ran and how many messages or records it was given. */
  onInvoked?(name: FunctionName, ms: number, records: number): void;
}

/** Lambda gives a function a share of a core in proportion to its memory. */
const MB_PER_CORE = 1769;
const MINUTE_MS = 60_000;
const LEASE_TABLE = { url: 'https://dynamodb.invalid', region: 'nowhere', table: 'leases' };
const streamedKinds = new Set<unknown>(STREAMED_KINDS);

/** The real handlers on the embedded platform, each run by a pool of workers, on virtual time. */
export class Cloud implements Region {
  /** Without delays or faults, for looking at what is stored. */
  readonly embedded: EmbeddedPlatform;
  readonly platform: Platform;
  readonly table: UnevenTable;
  readonly timeline: Timeline;
  readonly weather: Weather;
  readonly media = new MemoryMedia();
  isOut = false;
  /** Only `sync` fails, and the other functions run on. */
  isSyncOut = false;
  /** Hears what the webhook's receiver takes. */
  onWebhook = (_request: WebhookRequest): void => {};
  /** Invocations under way, but for heartbeats and ticks, which never stop. */
  private working = 0;
  private readonly work: QueueSource;
  private readonly shards: StreamShard[];
  private readonly eventShards: EventShard[];
  private readonly idle = new Map<FunctionName, Worker[]>();

  constructor(private readonly options: CloudOptions) {
    const { timeline, weather, log, leaseMs, streamShards, scheduleWorkers = QUEUES.work.maxConcurrency } = options;
    [this.timeline, this.weather] = [timeline, weather];
    const streamed = (change: RowChange) => {
      this.table.tapped.push(change);
      return false;
    };
    const settings = { leaseTable: LEASE_TABLE, relayUrl: 'ws://relay.invalid/exec', ...(leaseMs && { leaseMs }) };
    // The indexes lag with the weather, in `UnevenTable`.
    const clock = timeline.clock();
    this.embedded = embeddedPlatform({
      volumeMedia: this.media,
      clock,
      random: weather,
      log,
      streamed,
      settings,
      indexLagMs: 0,
    });
    this.table = new UnevenTable(this.embedded.table, timeline, weather, {
      lockMs: () => options.latencyMs('lock'),
      onCommit: (changes) => options.onCommit?.(changes),
      onVisible: (change) => {
        if (streamedKinds.has((change.after ?? change.before)?.kind))
          this.shards[shardOf(change.key.pk, streamShards)]?.append(change);
        if (isLogged(change)) this.eventShards[shardOf(change.key.pk, streamShards)]?.append(change);
      },
    });
    const feeding = (name: FunctionName, handler: typeof dispatch) => (changes: RowChange[]) =>
      this.invoke(name, handler, { Records: changes.map((change, sequence) => streamRecord({ sequence, change })) });
    const [shards, pollMs] = [{ length: streamShards }, () => options.latencyMs('stream')];
    this.shards = Array.from(shards, () => new StreamShard(this, pollMs, feeding('dispatch', dispatch)));
    this.eventShards = Array.from(shards, () => new EventShard(this, pollMs, feeding('events', events)));
    this.work = new QueueSource(
      this,
      this.embedded.work,
      { ...QUEUES.work, maxConcurrency: scheduleWorkers },
      (batch) => this.invoke('schedule', schedule, { Records: batch.map(queueRecord) }),
    );
    const alarms = new QueueSource(this, this.embedded.alarms, QUEUES.alarms, (batch) =>
      this.invoke('timers', timers, { Records: batch.map(queueRecord) }),
    );
    this.embedded.bus.mishap = () => (weather.strikes('failedEntry') ? 'InternalFailure' : undefined);
    const { doorbells } = this.embedded;
    this.platform = {
      ...this.embedded,
      table: options.intercept?.(this.table) ?? this.table,
      work: this.work,
      alarms,
      doorbells: {
        install: (nodeId) => doorbells.install(nodeId),
        remove: (nodeId) => doorbells.remove(nodeId),
        ring: async (nodeIds) => {
          for (const nodeId of nodeIds) if (!weather.strikes('lostRing')) options.onRing?.(nodeId);
        },
      },
      postWebhook: async (request) => {
        if (weather.strikes('failedEntry')) return { status: 503 };
        this.onWebhook(request);
        return { status: 200 };
      },
      probeSync: async () => !this.isOut && !this.isSyncOut,
    };
    this.everyMinute();
  }

  /** No work is queued or in hand. */
  get isIdle(): boolean {
    const queued = this.embedded.work.size + this.work.busy + this.working;
    return queued === 0 && this.table.isSettled && [...this.shards, ...this.eventShards].every((shard) => shard.isIdle);
  }

  /** Records and messages that were given up, for which only the backstops make up. */
  get losses(): number {
    return this.shards.reduce((sum, shard) => sum + shard.lost, this.embedded.work.deadLetters().length);
  }

  /** Whether some changes may be in the event log twice. */
  get repeatsEvents(): boolean {
    return this.eventShards.some((shard) => shard.repeats > 0);
  }

  latencyMs(call: Call): number {
    return this.options.latencyMs(call);
  }

  /** Through the gateway. Rejects if no reply comes. */
  async request(
    method: string,
    url: string,
    body?: unknown,
    token?: string,
    iam?: { userArn: string; userId: string },
    headers: Record<string, string> = {},
  ): Promise<{ status: number; body: string }> {
    const [path = '', rawQueryString] = url.split('?');
    const event: HttpEvent = {
      rawQueryString,
      headers: { 'x-nomad-token': token, ...headers },
      body: JSON.stringify(body),
      requestContext: { http: { method, path: decodeURIComponent(path) }, authorizer: { iam } },
    };
    await this.timeline.sleep(this.options.latencyMs('gateway'));
    const isAgent = path.startsWith(GATEWAY.agentPrefix);
    const result = await this.invoke(isAgent ? 'sync' : 'api', isAgent ? sync : api, event);
    return { status: result.statusCode, body: result.body };
  }

  /** A host's own call to the lease table, which IAM confines to its partition and which needs no function. */
  async updateAs(principal: string, partition: string, nodeId: string, write: HostWrite): Promise<HostWriteResult> {
    if (partition !== hostPartition({ nodeId, principal })) throw new Error(`${principal} may not write ${partition}`);
    await this.timeline.sleep(this.options.latencyMs('write'));
    if (this.isOut || this.weather.strikes('throttle')) throw new Injected('DynamoDB is unavailable');
    return writeForHost(this.embedded, { nodeId, principal }, write);
  }

  private async invoke<Event extends HttpEvent | { source: string } | { Records: unknown[] }, Result>(
    name: FunctionName,
    handler: Handler<Event, Result>,
    event: Event,
  ): Promise<Result> {
    if (this.isOut || (this.isSyncOut && name === 'sync')) throw new Injected('Lambda is unavailable');
    const pool = upsert(this.idle, name, () => []);
    const computeMs = () => (this.options.computeMs?.() ?? 0) * Math.max(1, MB_PER_CORE / FUNCTIONS[name].memoryMb);
    const warm = pool.pop();
    const worker = warm && !warm.isDead ? warm : new Worker(this, computeMs);
    const counts = Number(name !== 'sync' && name !== 'timers');
    const began = this.timeline.now;
    this.working += counts;
    try {
      // With no time remaining to ask for, middy sets no real timer, and a stalled worker lives on as a zombie.
      return await worker.run((platform) =>
        handler(event, { functionName: name, awsRequestId: name, platform } as Invocation),
      );
    } finally {
      this.working -= counts;
      this.options.onInvoked?.(name, this.timeline.now - began, 'Records' in event ? event.Records.length : 0);
      pool.push(worker);
    }
  }

  private everyMinute(): void {
    this.timeline.after(MINUTE_MS, () => this.everyMinute());
    this.timeline.after(0, () => this.invoke('timers', timers, { source: 'aws.events' } as const).catch(() => {}));
  }
}
