/** The settings that AWS and `drover dev` share. `infra/` builds from them and `src/dev` obeys them. */

export const TABLES = {
  table: { indexed: true, streamed: true },
  leases: { indexed: false, streamed: false },
} as const;

export const FUNCTIONS = {
  /** The gateway gives up at 30 s. */
  api: { timeoutSeconds: 29, memoryMb: 1024 },
  sync: { timeoutSeconds: 15, memoryMb: 512 },
  dispatch: { timeoutSeconds: 30, memoryMb: 512 },
  events: { timeoutSeconds: 30, memoryMb: 512 },
  /** A pass limits itself to about 10 s. At 1,769 MB a function has a whole core. */
  schedule: { timeoutSeconds: 20, memoryMb: 1769 },
  timers: { timeoutSeconds: 30, memoryMb: 512 },
  /** `follow` is billed until it ends, even after its client has left. */
  follow: { timeoutSeconds: 900, memoryMb: 256 },
  /** `relay` passes on one packet of an exec session. */
  relay: { timeoutSeconds: 10, memoryMb: 512 },
  /** `lifecycle` exists on AWS only, once for each fleet. */
  lifecycle: { timeoutSeconds: 10, memoryMb: 512 },
  /** `bind` exists once in each stack that has a binding. It waits while one is cleared away. */
  bind: { timeoutSeconds: 600, memoryMb: 256 },
} as const;
export type FunctionName = keyof typeof FUNCTIONS;

export interface QueueSettings {
  fifo: boolean;
  visibilitySeconds: number;
  /** After this many deliveries a message becomes a dead letter. */
  maxReceives: number;
}

/** AWS advises a visibility of this many timeouts, which leaves room for a throttled invocation to be retried. */
export const TIMEOUTS_PER_VISIBILITY = 6;

const feeding = <Name extends FunctionName>(consumer: Name) => ({
  consumer,
  visibilitySeconds: TIMEOUTS_PER_VISIBILITY * FUNCTIONS[consumer].timeoutSeconds,
  /** With `retryDelaySeconds`, a message outlasts a fault of two minutes. */
  maxReceives: 7,
  batchSize: 10,
});

/** Workers are capped here, since reserved concurrency cannot be deployed on an account with a low quota. */
export const QUEUES = {
  work: { ...feeding('schedule'), fifo: true, maxConcurrency: 8 },
  alarms: { ...feeding('timers'), fifo: false, maxConcurrency: 4 },
} as const;
export type QueueName = keyof typeof QUEUES;

/** How long a message waits after its handler has failed. */
export const retryDelaySeconds = (receiveCount: number): number => 2 ** Math.min(receiveCount, 6);

/** A batch that keeps failing is given up, and the repair sweep sends what it would have. */
export const STREAM = { batchSize: 1000, retries: 5, maxAgeSeconds: 3600 } as const;

/**
 * `events` reads the same stream. It is called at most once a second for each shard, unless a batch fills sooner, so it
 * holds an execution for a small share of the time and writes few batches. It gives up no record.
 */
export const EVENT_STREAM = { batchSize: 1000, windowSeconds: 1 } as const;

export const GATEWAY = {
  /** Lambda's limit on an event and on a reply, each as JSON. */
  payloadBytes: 6 * 1024 * 1024,
  agentPrefix: '/agent/v1/',
  syncHealthPath: '/agent/v1/health',
} as const;

/** `follow` is another origin, and a browser sends the token on when it follows the redirect there. */
export const FOLLOW_CORS = { headers: ['x-nomad-token', 'authorization'] };

/** A WebSocket API's address is its stage's, with nothing after it. */
export const RELAY_STAGE = 'exec';
/** The one partition that `relay` may touch. It is enough, since the gateway's throttle is below what a partition serves. */
export const RELAY_PARTITION = 'exec-sessions';

/** The longest that SQS holds a poll. */
export const DOORBELL_HOLD_SECONDS = 20;

export const METRIC_NAMESPACE = 'Drover';

export const DEFAULT_LEASE_MS = 30_000;

/** Blobs under this prefix are replaced about once a minute, so the bucket keeps their old versions only briefly. */
export const LOG_TAILS_PREFIX = 'log-tails/';

/** Blobs under this prefix are archived logs. They are deleted with their runs, which no restored table would still show. */
export const LOGS_PREFIX = 'logs/';

/** The same goes for the census behind `/v1/metrics`, while anyone scrapes. */
export const CENSUS_PREFIX = 'census/';

/** Blobs under this prefix are copies of ephemeral disks: large, and of no use once deleted or to a restored table. */
export const DISKS_PREFIX = 'disks/';
