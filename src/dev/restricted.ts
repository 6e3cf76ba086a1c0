import { ACCESS, type Permission } from '../platform/access.ts';
import type { Platform, Secrets } from '../platform/platform.ts';
import { SIGNING_KEY_PREFIX } from '../platform/root-key.ts';
import type { FunctionName } from '../platform/topology.ts';

/** The permission that each method needs, by the part of the platform that has it. */
const tableNeeds = (table: 'table' | 'leases') =>
  ({ get: `${table}.read`, getMany: `${table}.read`, query: `${table}.read`, write: `${table}.write` }) as const;
const NEEDS = {
  table: tableNeeds('table'),
  leases: tableNeeds('leases'),
  work: { send: 'work.send' },
  alarms: { send: 'alarms.send' },
  blobs: { get: 'blobs.read', list: 'blobs.read', put: 'blobs.put', delete: 'blobs.delete' },
  doorbells: { install: 'doorbells.install', ring: 'doorbells.ring', remove: 'doorbells.remove' },
  targetGroups: { describe: 'outside.change', register: 'outside.change', deregister: 'outside.change' },
  ebs: {
    ...{ describe: 'volumes.read', instance: 'volumes.read', snapshots: 'volumes.read' },
    ...{ create: 'volumes.manage', delete: 'volumes.manage', attach: 'volumes.attach', detach: 'volumes.attach' },
    ...{ snapshot: 'volumes.manage', deleteSnapshot: 'volumes.manage' },
  },
  efs: { describe: 'volumes.read', create: 'volumes.manage', delete: 'volumes.manage' },
  sockets: { post: 'sockets.post' },
  bus: { put: 'bus.put' },
  zones: { list: 'outside.change', change: 'outside.change' },
} satisfies { [Part in keyof Platform]?: Partial<Record<keyof Platform[Part], Permission>> };

function restrict(platform: Platform, name: FunctionName): Platform {
  const may = (permission: Permission) => ACCESS[name].includes(permission);
  const lacks = (permission: Permission) =>
    Promise.reject(new Error(`${name} lacks ${permission}: see src/platform/access.ts`));
  const parts = Object.entries(NEEDS).map(([part, needs]) => {
    const whole = platform[part as keyof typeof NEEDS];
    const narrowed = new Proxy(whole, {
      get(_, method: string) {
        const permission: Permission | undefined = Reflect.get(needs, method);
        if (!permission || may(permission)) return Reflect.get(whole, method).bind(whole);
        return () => lacks(permission);
      },
    });
    return [part, narrowed];
  });
  const onKey = <T>(keyId: string, use: 'wrap' | 'unwrap', call: () => Promise<T>) => {
    const permission = `${keyId.startsWith(SIGNING_KEY_PREFIX) ? 'signingKeys' : 'rootKey'}.${use}` as const;
    return may(permission) ? call() : lacks(permission);
  };
  const rootKey: Platform['rootKey'] = {
    wrap: (keyId, dataKey) => onKey(keyId, 'wrap', () => platform.rootKey.wrap(keyId, dataKey)),
    unwrap: (keyId, wrapped) => onKey(keyId, 'unwrap', () => platform.rootKey.unwrap(keyId, wrapped)),
  };
  // As on AWS, a secret that the function may not read is replaced by one that nobody knows.
  const secrets = async (): Promise<Secrets> => {
    const all = await platform.settings.secrets();
    const read = (secret: keyof Secrets) => (may(`secrets.${secret}`) ? all[secret] : platform.random.uuid());
    return { managementToken: read('managementToken'), joinToken: read('joinToken'), ticketKey: read('ticketKey') };
  };
  return { ...platform, ...Object.fromEntries(parts), rootKey, settings: { ...platform.settings, secrets } };
}

const workers = new WeakMap<Platform, Partial<Record<FunctionName, Platform>>>();

/** The platform as one function sees it. It is always the same value, since a worker's caches hang off that. */
export function restricted(platform: Platform, name: FunctionName): Platform {
  const known = workers.get(platform) ?? {};
  workers.set(platform, known);
  known[name] ??= restrict(platform, name);
  return known[name];
}
