import { parentPort, workerData } from 'node:worker_threads';
import type { Log, Platform, Settings } from '../platform/platform.ts';
import { systemClock } from '../runtime/clock.ts';
import { systemRandom } from '../runtime/random.ts';
import { type Handler, invocation } from './invocation.ts';
import { ThreadLink } from './thread-link.ts';

/** The inside of a function's thread. Its platform is the main thread's, reached by messages. */

/** This module is the thread's entry point, whichever file the bundler has put it in. */
export const ENTRY = import.meta.url;

const HANDLERS = {
  api: () => import('../../functions/api.ts'),
  schedule: () => import('../../functions/schedule.ts'),
};

export interface ThreadData {
  droverFunction: keyof typeof HANDLERS;
  settings: Omit<Settings, 'secrets'>;
}

/** A call of one method of the platform, such as `table.get`. */
export interface PlatformCall {
  part:
    | 'table'
    | 'leases'
    | 'work'
    | 'alarms'
    | 'blobs'
    | 'doorbells'
    | 'rootKey'
    | 'targetGroups'
    | 'zones'
    | 'ebs'
    | 'efs'
    | 'log'
    | 'settings';
  method: string;
  args: unknown[];
}

function remotePlatform(link: ThreadLink<PlatformCall, unknown>, settings: ThreadData['settings']): Platform {
  const remote = <Part extends PlatformCall['part']>(part: Part) =>
    new Proxy({} as Platform[Part], {
      get:
        (_, method: string) =>
        (...args: unknown[]) =>
          link.call({ part, method, args }),
    });
  const at =
    (method: keyof Log): Log[keyof Log] =>
    (...args) =>
      void link.call({ part: 'log', method, args }).catch(() => {});
  return {
    ...{ table: remote('table'), leases: remote('leases'), work: remote('work'), alarms: remote('alarms') },
    ...{ blobs: remote('blobs'), doorbells: remote('doorbells'), clock: systemClock, random: systemRandom },
    ...{ rootKey: remote('rootKey'), targetGroups: remote('targetGroups'), zones: remote('zones') },
    ...{ ebs: remote('ebs'), efs: remote('efs') },
    sockets: { post: () => Promise.reject(new Error('only `relay` posts')) },
    bus: { put: () => Promise.reject(new Error('only `timers` notifies')) },
    postWebhook: () => Promise.reject(new Error('only `timers` notifies')),
    probeSync: () => Promise.reject(new Error('only `timers` probes')),
    log: { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') },
    metrics: { record() {} },
    settings: { ...settings, secrets: remote('settings').secrets },
  };
}

const { droverFunction: name, settings }: Partial<ThreadData> = workerData ?? {};
if (parentPort && name && settings) {
  const loading = HANDLERS[name]();
  const link = new ThreadLink<PlatformCall, unknown>(parentPort, async (event) => {
    const handler = (await loading).handler as Handler<unknown, unknown>;
    return handler(event, invocation(name, platform));
  });
  const platform: Platform = remotePlatform(link, settings);
}
