import { Claim, type ClaimedVolume } from '../model/allocation.ts';
import type { Platform } from '../platform/platform.ts';
import type { Condition, Key, Operation } from '../platform/table.ts';
import { get, queryAll } from './core/access.ts';
import { nodePartition, segment } from './core/keys.ts';
import { exists, ofKind, openRecord } from './core/record.ts';

export const STILL_CLAIMED = 'the claim still exists';

export const claimRecord = openRecord('claim', Claim);
const PREFIX = 'claim#';
export const claimKey = (nodeId: string, allocId: string): Key => ({
  pk: nodePartition(nodeId),
  sk: PREFIX + segment(allocId),
});
const conditions = [exists(STILL_CLAIMED)];

export const getClaim = (platform: Platform, nodeId: string, allocId: string) =>
  get(platform, claimRecord, claimKey(nodeId, allocId));

export const readClaims = async (platform: Platform, nodeId: string): Promise<Claim[]> =>
  ofKind(claimRecord, await queryAll(platform, { partition: nodePartition(nodeId), range: { prefix: PREFIX } }));

export const putClaim = (nodeId: string, claim: Claim): Operation => ({
  kind: 'put',
  item: claimRecord.item(claimKey(nodeId, claim.allocId), claim),
});

/** What may change in a claim. `desired` only ever moves to `stop`. */
export type Order = Partial<
  Pick<Claim, 'version' | 'priority' | 'deploymentId' | 'canary' | 'superseded' | 'turn' | 'skipShutdownDelay' | 'gang'>
> & {
  desired?: 'stop';
};

export const orderClaim = (nodeId: string, allocId: string, order: Order): Operation => ({
  kind: 'update',
  key: claimKey(nodeId, allocId),
  set: order,
  conditions,
});

export const checkClaim = (nodeId: string, allocId: string): Operation => ({
  kind: 'check',
  key: claimKey(nodeId, allocId),
  conditions,
});

/** Whoever removes a claim's services must know of them all. */
export const servicesAsRead = (claim: Claim): Condition[] => [
  ...conditions,
  { name: 'its services are as read', attribute: 'registered', is: 'atMost', value: claim.registered ?? 0 },
];

const volumesAsRead = ({ volumes, volumeChanges: value = 0 }: Claim): Condition[] =>
  volumes ? [{ name: 'its volumes are as read', attribute: 'volumeChanges', is: 'atMost', value }] : [];

/** Changes what a claim's agent is told of one of its volumes. */
export const amendVolume = (nodeId: string, read: Claim, source: string, patch: Partial<ClaimedVolume>): Operation => ({
  kind: 'update',
  key: claimKey(nodeId, read.allocId),
  set: { volumes: read.volumes?.map((volume) => (volume.source === source ? { ...volume, ...patch } : volume)) },
  add: { volumeChanges: 1 },
  conditions: [...conditions, ...volumesAsRead(read)],
});

/** Deletes a claim that still exists, which is what lowers a ledger only once for it. */
export const deleteClaim = (nodeId: string, claim: Claim): Operation => ({
  kind: 'delete',
  key: claimKey(nodeId, claim.allocId),
  conditions: [...servicesAsRead(claim), ...volumesAsRead(claim)],
});
