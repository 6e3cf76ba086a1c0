import { systemClock } from '../../runtime/clock.ts';
import { systemRandom } from '../../runtime/random.ts';
import { randomKey } from '../cipher.ts';
import type { Log, Platform, Settings } from '../platform.ts';
import type { RowChange } from '../table.ts';
import { DEFAULT_LEASE_MS, QUEUES, TABLES } from '../topology.ts';
import { postWebhook } from '../webhook.ts';
import { EmbeddedBlobs } from './blobs.ts';
import { EmbeddedBus } from './bus.ts';
import { EmbeddedDoorbells } from './doorbells.ts';
import { AWS_VOLUME_DELAYS, EmbeddedEbs, type VolumeDelays } from './ebs.ts';
import { EmbeddedEfs } from './efs.ts';
import { INDEX_LAG_MS, IndexLag } from './index-lag.ts';
import { MemoryStore } from './memory-store.ts';
import { EmbeddedQueue } from './queue.ts';
import { EmbeddedRootKey } from './root-key.ts';
import { EmbeddedSockets } from './sockets.ts';
import type { Store } from './store.ts';
import { ChangeStream } from './stream.ts';
import { EmbeddedTable } from './table.ts';
import { EmbeddedTargetGroups } from './target-groups.ts';
import { MemoryMedia, type VolumeMedia } from './volume-media.ts';
import { EmbeddedZones } from './zones.ts';

export interface EmbeddedPlatform extends Platform {
  table: EmbeddedTable;
  leases: EmbeddedTable;
  work: EmbeddedQueue;
  alarms: EmbeddedQueue;
  doorbells: EmbeddedDoorbells;
  targetGroups: EmbeddedTargetGroups;
  zones: EmbeddedZones;
  ebs: EmbeddedEbs;
  sockets: EmbeddedSockets;
  bus: EmbeddedBus;
  /** The table's stream as `dispatch` reads it, and as `events` does. */
  stream: ChangeStream;
  eventStream: ChangeStream;
}

export interface EmbeddedOptions extends Partial<Pick<Platform, 'clock' | 'random' | 'log' | 'metrics' | 'probeSync'>> {
  /** Where the data is kept, which is in memory by default. */
  store?: Store;
  /** By default a new one, which is lost with the platform. */
  rootKey?: Uint8Array;
  /** Which changes the stream keeps. All, by default. */
  streamed?: (change: RowChange) => boolean;
  /** Which changes are kept for `events`. None, by default. */
  logged?: (change: RowChange) => boolean;
  /** How long a change takes to show in an index. */
  indexLagMs?: number;
  /** The hosts and the data behind EBS and EFS. By default there are no hosts. */
  volumeMedia?: VolumeMedia;
  volumeDelays?: VolumeDelays;
  settings?: Partial<Settings>;
}

const ignore = () => {};
export const silentLog: Log = { debug: ignore, info: ignore, warn: ignore, error: ignore };

/** Makes the embedded platform. Nothing runs by itself: `src/dev`, or a test, takes from the stream and the queues. */
export function embeddedPlatform(options: EmbeddedOptions = {}): EmbeddedPlatform {
  const { store = new MemoryStore(), clock = systemClock, random = systemRandom, indexLagMs = INDEX_LAG_MS } = options;
  const { volumeMedia = new MemoryMedia(), volumeDelays = AWS_VOLUME_DELAYS } = options;
  const stream = new ChangeStream(store, clock, options.streamed ?? (() => true));
  const eventStream = new ChangeStream(store, clock, options.logged ?? (() => false), 'event-stream/');
  const table = (name: keyof typeof TABLES) =>
    new EmbeddedTable(store, {
      name,
      indexed: TABLES[name].indexed,
      streams: TABLES[name].streamed ? [stream, eventStream] : [],
      lag: indexLagMs > 0 ? new IndexLag(store, clock, indexLagMs) : undefined,
    });
  const secrets = { managementToken: random.uuid(), joinToken: random.uuid(), ticketKey: random.uuid() };
  return {
    table: table('table'),
    leases: table('leases'),
    stream,
    eventStream,
    work: new EmbeddedQueue(store, { name: 'work', ...QUEUES.work }, { clock, random }),
    alarms: new EmbeddedQueue(store, { name: 'alarms', ...QUEUES.alarms }, { clock, random }),
    blobs: new EmbeddedBlobs(store),
    doorbells: new EmbeddedDoorbells(store, clock),
    rootKey: new EmbeddedRootKey(options.rootKey ?? randomKey()),
    targetGroups: new EmbeddedTargetGroups(clock),
    zones: new EmbeddedZones(clock),
    ebs: new EmbeddedEbs(store, volumeMedia, { clock, random }, volumeDelays),
    efs: new EmbeddedEfs(store, volumeMedia, clock, volumeDelays),
    sockets: new EmbeddedSockets(),
    bus: new EmbeddedBus(),
    postWebhook,
    probeSync: options.probeSync ?? (async () => true),
    clock,
    random,
    log: options.log ?? silentLog,
    metrics: options.metrics ?? { record: ignore },
    settings: {
      platform: 'embedded',
      leaseMs: DEFAULT_LEASE_MS,
      tokensRequired: false,
      issuer: 'https://drover.invalid',
      secrets: async () => secrets,
      ...options.settings,
    },
  };
}
