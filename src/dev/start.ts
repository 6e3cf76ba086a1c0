import { setMaxListeners } from 'node:events';
import { handler as api } from '../../functions/api.ts';
import { handler as dispatch } from '../../functions/dispatch.ts';
import { handler as events } from '../../functions/events.ts';
import { respond as follow } from '../../functions/follow.ts';
import { handler as relay } from '../../functions/relay.ts';
import { handler as schedule } from '../../functions/schedule.ts';
import { handler as sync } from '../../functions/sync.ts';
import { handler as timers } from '../../functions/timers.ts';
import { checkAuditDays } from '../model/audit.ts';
import { checkConcurrency, sharesOf } from '../platform/concurrency.ts';
import { type EmbeddedOptions, type EmbeddedPlatform, embeddedPlatform } from '../platform/embedded/platform.ts';
import type { Log } from '../platform/platform.ts';
import { probeSync } from '../platform/probe.ts';
import type { RowChange } from '../platform/table.ts';
import { DEFAULT_LEASE_MS, RELAY_STAGE } from '../platform/topology.ts';
import { isLogged, STREAMED_KINDS } from '../store/kinds.ts';
import { Account } from './account.ts';
import { admitOnly, owners } from './callers.ts';
import { openDataDirectory } from './data-directory.ts';
import { directTransport } from './direct.ts';
import { EventSources } from './event-sources.ts';
import { type Listener, listen } from './gateway.ts';
import { invocation } from './invocation.ts';
import { type Functions, isolated } from './isolation.ts';
import { terminalLog } from './log.ts';
import { type Outside, type OutsideOptions, serveOutside } from './outside.ts';
import { apiFunctions, apiRoute, followRoute } from './routes.ts';
import { serveSockets } from './socket-gateway.ts';
import { DirectoryMedia, LOCAL_VOLUME_DELAYS, volumesDirectory } from './volumes.ts';

export interface DevOptions extends OutsideOptions {
  /** The port to listen on. 0 picks a free one. */
  port: number;
  dataDir: string;
  leaseMs?: number;
  auditDays?: number;
  /** Whether routes need tokens, as they do on AWS. */
  acl?: boolean;
  /** Whether a process is of one of the cluster's tasks, which are served whichever user they run as. */
  isTask?: (pid: number) => Promise<boolean>;
  log?: Log;
  /** Whether jobs' work runs in threads of its own, as `drover dev` has it. Threads need the built command. */
  isolate?: boolean;
  /** Acts as an AWS account that runs so many functions at once, and as a cluster that was deployed for it. */
  lambdaConcurrency?: number;
  /** False leaves out the function URL, as a deployment does by default. */
  functionUrl?: boolean;
  /** What lies behind EBS and EFS. By default, directories of `dataDir` and the local nodes. */
  volumeMedia?: EmbeddedOptions['volumeMedia'];
  /** Whether the front stands before the gateway, as `drover dev` has it. Without it the API is bare, as on AWS. */
  front?: boolean;
}

export interface Dev {
  address: string;
  platform: EmbeddedPlatform;
  /** Set with `lambdaConcurrency`. */
  account?: Account | undefined;
  outside: Outside;
  stop(): Promise<void>;
}

/** For this long after the disk has refused a write, a request that fails is put down to it. */
const FAULT_MS = 5000;

const streamedKinds = new Set<unknown>(STREAMED_KINDS);
const streamed = ({ before, after }: RowChange) => streamedKinds.has(after?.kind) || streamedKinds.has(before?.kind);

function feedFunctions(sources: EventSources, { schedule }: Functions, account: Account | undefined): Promise<void>[] {
  const consumers = account && sharesOf(account.concurrency, false).consumers;
  const queued: Account['queued'] = (handler) => account?.queued(handler) ?? handler;
  return [
    sources.stream(queued(dispatch)),
    sources.eventStream(queued(events)),
    sources.queue('work', queued(schedule), consumers?.work),
    sources.queue('alarms', queued(timers), consumers?.alarms),
    sources.everyMinute(queued(timers)),
  ];
}

/** Runs every function of the control plane in this process, on the embedded platform. */
export async function startDev(options: DevOptions): Promise<Dev> {
  const { port, dataDir, leaseMs = DEFAULT_LEASE_MS, acl = false, log = terminalLog() } = options;
  const { lambdaConcurrency: concurrency, functionUrl = true, auditDays } = options;
  if (auditDays !== undefined) checkAuditDays(auditDays, '--audit-days');
  if (concurrency !== undefined) checkConcurrency(concurrency, '--lambda-concurrency');
  const admit = acl ? undefined : admitOnly(owners(), options.isTask ?? (async () => false));
  const { store, secrets, rootKey } = await openDataDirectory(dataDir);
  let address = '';
  const fault = () => (store.fault && Date.now() - store.fault.at < FAULT_MS ? store.fault.message : undefined);
  const platform = embeddedPlatform({
    store,
    rootKey,
    streamed,
    logged: isLogged,
    volumeMedia: options.volumeMedia ?? new DirectoryMedia(volumesDirectory(dataDir)),
    volumeDelays: LOCAL_VOLUME_DELAYS,
    log,
    // A store that cannot be written renews no lease.
    probeSync: async () => !fault() && probeSync(address),
    settings: {
      leaseMs,
      auditDays,
      concurrency,
      tokensRequired: acl,
      startedAt: Date.now(),
      epoch: crypto.randomUUID(),
      secrets: async () => secrets,
    },
  });

  const listeners: Pick<Listener, 'close'>[] = [];
  let outside: Outside;
  const running: Promise<void>[] = [];
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  const account = concurrency === undefined ? undefined : new Account(concurrency, platform.clock, stopping.signal);
  let functions: Functions = { api, schedule, close: async () => {} };
  const stop = async () => {
    stopping.abort();
    await Promise.all([...listeners.splice(0).map((listener) => listener.close()), functions.close(), ...running]);
    await store.close();
  };

  try {
    // Dead letters are sent again at each start, which is the way to redrive here.
    await Promise.all([platform.work.redrive(), platform.alarms.redrive()]);
    await timers({ source: 'drover.outage' }, invocation('timers', platform));
    const trustsOrigin = (origin: string) => origin.replace('//localhost:', '//127.0.0.1:') === address;
    if (functionUrl) {
      const streaming = await listen({
        port: 0,
        route: followRoute(platform, follow, account),
        log,
        admit,
        trustsOrigin,
      });
      listeners.push(streaming);
      platform.settings.followUrl = streaming.origin;
    }
    const sockets = await serveSockets(platform, relay, account);
    listeners.push(sockets);
    platform.settings.relayUrl = `${sockets.origin}/${RELAY_STAGE}`;
    if (options.isolate) functions = await isolated(platform, api);
    const [handlers, disk] = [
      { api: functions.api, sync },
      { fault, flushed: () => store.flushed() },
    ];
    const front = options.front ? directTransport(apiFunctions(platform, handlers, disk, account)) : undefined;
    const gateway = await listen({ port, route: apiRoute(platform, handlers, disk, account), log, admit, front });
    listeners.push(gateway);
    address = gateway.origin;
    platform.settings.issuer = address;
    outside = await serveOutside(platform, options, listeners);
  } catch (error) {
    await stop();
    throw error;
  }

  running.push(...feedFunctions(new EventSources(platform, stopping.signal), functions, account));
  return { address, platform, account, outside, stop };
}
