import { z } from 'zod';
import { digest } from '../model/digest.ts';
import { Balancer, serviceTopic, type Topic, WaitKind, Watcher } from '../model/discovery.ts';
import type { Platform } from '../platform/platform.ts';
import type { Condition, Key, Operation } from '../platform/table.ts';
import { get, queryAll } from './core/access.ts';
import { nodePartition, segment } from './core/keys.ts';
import { FIRST_FORMAT, ofKind, openRecord, packedRecord, type RecordType } from './core/record.ts';

/** A topic's partition holds its revision, the nodes that watch it, its balancers, and the waits for its consumers. */

export const topicId = ({ namespace, kind, name }: Topic): string => digest([namespace, kind, name]);
const keyIn = (topic: Topic, sk: string): Key => ({ pk: `topic#${topicId(topic)}`, sk });

const readAll = async <T>(platform: Platform, type: RecordType<T>, topic: Topic): Promise<T[]> =>
  ofKind(type, await queryAll(platform, { partition: keyIn(topic, '').pk, range: { prefix: `${type.kind}#` } }));

const revisionRecord = openRecord('revision', z.object({ revision: z.int() }));

/** Whatever is read after this is at least as new as the revision. */
export const readRevision = async (platform: Platform, topic: Topic): Promise<number> =>
  (await get(platform, revisionRecord, keyIn(topic, 'revision')))?.revision ?? 0;

/** The row is never part of a transaction, and never deleted, so a revision only grows. */
export const raiseRevision = (topic: Topic): Operation => ({
  kind: 'update',
  key: keyIn(topic, 'revision'),
  set: { kind: revisionRecord.kind, format: FIRST_FORMAT },
  add: { revision: 1 },
});

export const watcherRecord = packedRecord('watcher', Watcher);
/** A watcher's copy in its node's partition, by which a sync knows what has changed without a read of its own. */
export const subscriptionRecord = packedRecord('subscription', Watcher);

const watcherKey = ({ topic, nodeId }: Watcher): Key => keyIn(topic, `watcher#${segment(nodeId)}`);
const subscriptionKey = ({ topic, nodeId }: Watcher): Key => ({
  pk: nodePartition(nodeId),
  sk: `subscription#${topicId(topic)}`,
});
const noLaterThan = (sequence: number): Condition[] => [
  { name: 'no newer sync is undone', attribute: 'sequence', is: 'atMost', value: sequence },
];

export const readWatchers = (platform: Platform, topic: Topic) => readAll(platform, watcherRecord, topic);

export const putWatcher = (watcher: Watcher, sequence: number): Operation[] => [
  {
    kind: 'put',
    item: subscriptionRecord.item(subscriptionKey(watcher), watcher, { sequence }),
    conditions: noLaterThan(sequence),
  },
  { kind: 'put', item: watcherRecord.item(watcherKey(watcher), watcher) },
];

export const deleteWatcher = (watcher: Watcher, sequence = Number.MAX_SAFE_INTEGER): Operation[] => [
  { kind: 'delete', key: subscriptionKey(watcher), conditions: noLaterThan(sequence) },
  { kind: 'delete', key: watcherKey(watcher) },
];

export const balancerRecord = packedRecord('balancer', Balancer);
const balancerKey = ({ namespace, service, id }: Pick<Balancer, 'namespace' | 'service' | 'id'>): Key =>
  keyIn(serviceTopic(namespace, service), `balancer#${segment(id)}`);

export const readBalancers = async (platform: Platform, topic: Topic): Promise<Balancer[]> =>
  topic.kind === 'service' ? readAll(platform, balancerRecord, topic) : [];

export const putBalancer = (balancer: Balancer): Operation => ({
  kind: 'put',
  item: balancerRecord.item(balancerKey(balancer), balancer),
});

export const deleteBalancer = (balancer: Parameters<typeof balancerKey>[0]): Operation => ({
  kind: 'delete',
  key: balancerKey(balancer),
});

/** Says whom to ring when a wait is over. The wait itself is its agent's, which also asks every few seconds. */
const Waiter = z.object({
  nodeId: z.string(),
  allocId: z.string(),
  kind: WaitKind,
  revision: z.int(),
  offeredTo: z.array(z.string()).optional(),
  at: z.number(),
});
export type Waiter = z.infer<typeof Waiter>;

const waiterRecord = packedRecord('waiter', Waiter);
const waiterKey = (topic: Topic, { allocId, kind, revision }: Waiter): Key =>
  keyIn(topic, `waiter#${segment(allocId)}#${kind}#${revision}`);

export const readWaiters = (platform: Platform, topic: Topic) => readAll(platform, waiterRecord, topic);

export const putWaiter = (topic: Topic, waiter: Waiter): Operation => ({
  kind: 'put',
  item: waiterRecord.item(waiterKey(topic, waiter), waiter),
});

export const deleteWaiter = (topic: Topic, waiter: Waiter): Operation => ({
  kind: 'delete',
  key: waiterKey(topic, waiter),
});
