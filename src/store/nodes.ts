import { z } from 'zod';
import type { Claim } from '../model/allocation.ts';
import type { Watcher } from '../model/discovery.ts';
import type { Transfer } from '../model/disk.ts';
import { Node } from '../model/node.ts';
import type { Span } from '../model/span.ts';
import type { Stray } from '../model/stray.ts';
import type { Platform } from '../platform/platform.ts';
import type { Key, Operation } from '../platform/table.ts';
import { claimRecord } from './claims.ts';
import { get, getItems, queryAll } from './core/access.ts';
import { nodePartition, segment } from './core/keys.ts';
import { collect, listById, listedById, listOwned, ownedBy } from './core/listing.ts';
import { equals, isNew, ofKind, openRecord, packedRecord } from './core/record.ts';
import { pendingSince } from './prompts.ts';
import { type Pending, requestsAmong } from './requests.ts';
import { strayRecord } from './strays.ts';
import { subscriptionRecord } from './topics.ts';
import { transferRecord } from './transfers.ts';
import { nodeFromFormat1 } from './upgrades/format-1.ts';

const NODE_AS_READ = 'the node is as read';

export const nodeRecord = packedRecord('node', Node, [nodeFromFormat1]);
const nodeKey = (nodeId: string): Key => ({ pk: nodePartition(nodeId), sk: 'node' });
const instanceOwner = (instanceId: string): string => `instance#${segment(instanceId)}`;

/** Reads a node, even a retired one. */
export const getNode = (platform: Platform, nodeId: string) => get(platform, nodeRecord, nodeKey(nodeId));
export const getNodes = async (platform: Platform, nodeIds: readonly string[]): Promise<Node[]> =>
  ofKind(nodeRecord, await getItems(platform, nodeIds.map(nodeKey)));

export async function* listNodes(platform: Platform, span?: Span): AsyncGenerator<Node> {
  for await (const node of listById(platform, nodeRecord, span)) if (node.status !== 'retired') yield node;
}

/** An instance's nodes, newest first. It has several when its agent's data was lost. */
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

/** Requests and watchers are parsed on demand, so that a bad one cannot hide the claims. */
export interface NodeRows {
  node: Node | undefined;
  claims: Claim[];
  transfers: Transfer[];
  strays: Stray[];
  requests(): Pending[];
  watching(): Watcher[];
}

/** All that a sync needs, in one read. */
export async function readNodeRows(platform: Platform, nodeId: string): Promise<NodeRows> {
  const items = await queryAll(platform, { partition: nodePartition(nodeId) });
  const requests = () => requestsAmong(items);
  const [claims, transfers] = [ofKind(claimRecord, items), ofKind(transferRecord, items)];
  return {
    node: ofKind(nodeRecord, items)[0],
    claims,
    transfers,
    strays: ofKind(strayRecord, items),
    requests,
    watching: () => ofKind(subscriptionRecord, items),
  };
}

/** A node's pending row: it has changed, or one of its timers is due. `revision` is set when jobs must be told. */
const NodePrompt = z.object({ nodeId: z.string(), revision: z.int().optional(), token: z.string() });
export type NodePrompt = z.infer<typeof NodePrompt>;

/** Stored rows have had this kind and these keys since format 1. */
export const nodePromptRecord = openRecord('chore', NodePrompt);
const nodePromptKey = ({ nodeId, revision }: Omit<NodePrompt, 'token'>): Key => ({
  pk: nodePartition(nodeId),
  sk: revision === undefined ? 'chore#timer' : 'chore#changed',
});

export function putNodePrompt({ clock, random }: Platform, prompt: Omit<NodePrompt, 'token'>): Operation {
  const key = nodePromptKey(prompt);
  return {
    kind: 'put',
    item: nodePromptRecord.item(key, { ...prompt, token: random.uuid() }, pendingSince(key, clock.now())),
  };
}

export const readNodePrompts = async (platform: Platform, nodeId: string): Promise<NodePrompt[]> =>
  ofKind(nodePromptRecord, await queryAll(platform, { partition: nodePartition(nodeId), range: { prefix: 'chore#' } }));

export const settleNodePrompt = (prompt: NodePrompt): Operation => ({
  kind: 'delete',
  key: nodePromptKey(prompt),
  conditions: [equals('no newer prompt is lost', 'token', prompt.token)],
});
