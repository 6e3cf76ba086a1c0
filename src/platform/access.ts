import type { Secrets } from './platform.ts';
import type { FunctionName } from './topology.ts';

export type Permission =
  | `${'table' | 'leases'}.${'read' | 'write'}`
  | `${'work' | 'alarms'}.send`
  | `blobs.${'read' | 'put' | 'delete'}`
  | `doorbells.${'install' | 'ring' | 'remove'}`
  | `rootKey.${'wrap' | 'unwrap'}`
  | `signingKeys.${'wrap' | 'unwrap'}`
  | 'outside.change'
  | `volumes.${'read' | 'manage' | 'attach'}`
  | 'sockets.post'
  | 'bus.put'
  | `secrets.${keyof Secrets}`;

const READ_WRITE = ['table.read', 'table.write'] as const;
const LEASES = ['leases.read', 'leases.write'] as const;
const BLOBS = ['blobs.read', 'blobs.put', 'blobs.delete'] as const;
/** These functions make signing keys too, and can never read one again. */
const ROOT_KEY = ['rootKey.wrap', 'rootKey.unwrap', 'signingKeys.wrap'] as const;
const SIGNING = ['signingKeys.wrap', 'signingKeys.unwrap'] as const;

/**
 * What each function may do, besides consuming its own event source. `infra/` turns this into IAM policies, and
 * `drover dev` enforces it too, so that a missing permission fails a test rather than a deployment.
 */
export const ACCESS: Record<FunctionName, readonly Permission[]> = {
  api: [
    ...READ_WRITE,
    ...ROOT_KEY,
    ...LEASES,
    'work.send',
    ...BLOBS,
    'volumes.read',
    'volumes.manage',
    'secrets.managementToken',
    'secrets.ticketKey',
  ],
  sync: [...READ_WRITE, ...LEASES, ...BLOBS, ...SIGNING, 'doorbells.install', 'rootKey.unwrap', 'secrets.joinToken'],
  dispatch: [...LEASES, 'work.send', 'alarms.send', 'doorbells.ring'],
  events: ['table.read', ...LEASES],
  schedule: [
    ...READ_WRITE,
    ...LEASES,
    ...BLOBS,
    'doorbells.ring',
    'doorbells.remove',
    'outside.change',
    'volumes.read',
    'volumes.attach',
  ],
  timers: [
    'bus.put',
    ...READ_WRITE,
    ...LEASES,
    ...ROOT_KEY,
    'work.send',
    'alarms.send',
    'doorbells.ring',
    'blobs.read',
    'blobs.delete',
  ],
  follow: [...READ_WRITE, ...LEASES, 'blobs.read', 'secrets.ticketKey'],
  relay: [...READ_WRITE, 'sockets.post'],
  bind: READ_WRITE,
  lifecycle: READ_WRITE,
};
