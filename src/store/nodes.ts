import { z } from 'zod';
import type { Claim } from '../model/allocation.ts';
import { Node } from '../model/node.ts';
import type { Span } from '../model/span.ts';
import type { Platform } from '../platform/platform.ts';
import type { Key, Operation } from '../platform/table.ts';
import { claimRecord } from './claims.ts';
import { get, getItems, queryAll } from './core/access.ts';
import { nodePartition, segment } from './core/keys.ts';
import { collect, listById, listedById, listOwned, ownedBy } from './core/listing.ts';
import { equals, isNew, ofKind, openRecord, packedRecord } from './core/record.ts';
import { pendingSince } from './prompts.ts';
import { type Pending, requestsAmong } from './requests.ts';
import { nodeFromFormat1 } from './upgrades/format-1.ts';

const NODE_AS_READ = 'the node is as read';

const nodeRecord = packedRecord('node', Node, [nodeFromFormat1]);
const nodeKey = (nodeId: string): Key => ({ pk: nodePartition(nodeId), sk: 'node' });
const instanceOwner = (instanceId: string): string => `instance#${segment(instanceId)}`;

/** Retired nodes too. */
export const getNode = (platform: Platform, nodeId: string) => get(platform, nodeRecord, nodeKey(nodeId));
export const getNodes = async (platform: Platform, nodeIds: readonly string[]): Promise<Node[]> =>
  ofKind(nodeRecord, await getItems(platform, nodeIds.map(nodeKey)));

export async function* listNodes(platform: Platform, span?: Span): AsyncGenerator<Node> {
  for await (const node of listById(platform, nodeRecord, span)) if (node.status !== 'retired') yield node;
}

/** Newest first. An instance has several when its agent's data was lost. */
export const nodesOfInstance = (platform: Platform, instanceId: string): Promise<Node[]> =>
  collect(listOwned(platform, nodeRecord, instanceOwner(instanceId), true));

export function putNode(read: Node | undefined, node: Node): Operation {
  const instanceId = node.instanceId ?? node.fingerprint.attributes['unique.platform.aws.instance-id'];
  const listed = {
    ...listedById(nodeRecord.kind, node.id),
    ...(instanceId ? ownedBy(instanceOwner(instanceId), String(node.createIndex)) : {}),
  };
  return {
    kind: 'put',
    item: nodeRecord.item(nodeKey(node.id), node, {
      revision: node.revision,
      ...(node.status !== 'retired' && listed),
    }),
    conditions: [read ? equals(NODE_AS_READ, 'revision', read.revision) : isNew(NODE_AS_READ)],
  };
}

/** All that a sync needs, in one read. Requests are parsed on demand, so that a bad one cannot hide the claims. */
export async function readNodeRows(
  platform: Platform,
  nodeId: string,
): Promise<{ node: Node | undefined; claims: Claim[]; requests: () => Pending[] }> {
  const items = await queryAll(platform, { partition: nodePartition(nodeId) });
  const requests = () => requestsAmong(items);
  return { node: ofKind(nodeRecord, items)[0], claims: ofKind(claimRecord, items), requests };
}

/** A node's pending row: it has changed, or one of its timers is due. `revision` is set when jobs must be told. */
const Chore = z.object({ nodeId: z.string(), revision: z.int().optional(), token: z.string() });
export type Chore = z.infer<typeof Chore>;

export const choreRecord = openRecord('chore', Chore);
const choreKey = ({ nodeId, revision }: Omit<Chore, 'token'>): Key => ({
  pk: nodePartition(nodeId),
  sk: revision === undefined ? 'chore#timer' : 'chore#changed',
});

export function putChore({ clock, random }: Platform, chore: Omit<Chore, 'token'>): Operation {
  const key = choreKey(chore);
  return {
    kind: 'put',
    item: choreRecord.item(key, { ...chore, token: random.uuid() }, pendingSince(key, clock.now())),
  };
}

export const readChores = async (platform: Platform, nodeId: string): Promise<Chore[]> =>
  ofKind(choreRecord, await queryAll(platform, { partition: nodePartition(nodeId), range: { prefix: 'chore#' } }));

export const settleChore = (chore: Chore): Operation => ({
  kind: 'delete',
  key: choreKey(chore),
  conditions: [equals('no newer chore is lost', 'token', chore.token)],
});
