import type { Clock } from '../runtime/clock.ts';
import type { Random } from '../runtime/random.ts';
import type { Blobs } from './blobs.ts';
import type { Bus } from './bus.ts';
import type { Doorbells } from './doorbells.ts';
import type { Queue } from './queue.ts';
import type { RootKey } from './root-key.ts';
import type { Sockets } from './sockets.ts';
import type { Table } from './table.ts';
import type { TargetGroups } from './target-groups.ts';
import type { Ebs, Efs } from './volumes.ts';
import type { WebhookOutcome, WebhookRequest } from './webhook.ts';
import type { Zones } from './zones.ts';

export type LogFields = Record<string, unknown>;

export interface Log {
  debug(message: string, fields?: LogFields): void;
  info(message: string, fields?: LogFields): void;
  warn(message: string, fields?: LogFields): void;
  error(message: string, fields?: LogFields): void;
}

export interface Metrics {
  record(name: string, value: number, unit: 'Count' | 'Seconds'): void;
}

export interface Secrets {
  managementToken: string;
  /** Lets a host without an instance role join, and nothing else. */
  joinToken: string;
  /** Signs the tickets that `api` gives for `follow`. */
  ticketKey: string;
}

export interface Settings {
  platform: 'aws' | 'embedded';
  /** Names the cluster in its notifications. `drover dev` has none. */
  clusterName?: string;
  /** The shortest lease that a node gets. A large fleet gets longer ones. */
  leaseMs: number;
  /** For how many days the audit is kept, if not for the usual time. */
  auditDays?: number;
  /** Whether routes need tokens, which is false only in `drover dev`. */
  tokensRequired: boolean;
  secrets(): Promise<Secrets>;
  /** The pool that each IAM role joins, by the role's name. Any other role joins the default pool. */
  rolePools?: ReadonlyMap<string, string>;
  /** Lets the nodes inside `drover dev` join any pool. It is new at each start, and is never stored or shown. */
  ownNodesToken?: string;
  /** When `drover dev` started. A pass that began earlier was cut short with the whole process, and not by its job. */
  startedAt?: number;
  /** Changes whenever the table may have been put back to an earlier time: with its name, or at each start of `drover dev`. */
  epoch?: string;
  /** The URL that names the cluster in tasks' tokens, and under which its keys are published. */
  issuer?: string;
  /** Origin of the `follow` function, if the cluster has one. */
  followUrl?: string;
  /** The WebSocket API at which the ends of an exec session meet, unless the cluster has none. */
  relayUrl?: string;
  /** How many executions the cluster may count on at once. `drover dev` has no such limit unless it is given one. */
  concurrency?: number;
  /** Where the cluster is on AWS. The URL of its work queue is unique across accounts, so `drover doctor` finds its functions by that. */
  aws?: { region: string; workQueue: string };
  /** Where a host with a role finds the lease table. Without it, hosts write their rows through `sync`. */
  leaseTable?: { url: string; region: string; table: string };
}

/** All that the control plane can reach. One value stands for one worker, whose caches hang off its identity. */
export interface Platform {
  table: Table;
  /** A second table, with no stream and no index. */
  leases: Table;
  /** The FIFO queue that feeds `schedule`. */
  work: Queue;
  /** The standard queue, with delays, that feeds `timers`. */
  alarms: Queue;
  blobs: Blobs;
  doorbells: Doorbells;
  rootKey: RootKey;
  targetGroups: TargetGroups;
  zones: Zones;
  ebs: Ebs;
  efs: Efs;
  sockets: Sockets;
  bus: Bus;
  postWebhook(request: WebhookRequest): Promise<WebhookOutcome>;
  /** Whether `sync` answers by the way that agents reach it. */
  probeSync(): Promise<boolean>;
  clock: Clock;
  random: Random;
  log: Log;
  metrics: Metrics;
  settings: Settings;
}
