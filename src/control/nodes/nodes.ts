import { isDeepStrictEqual } from 'node:util';
import { incidentOf } from '../../model/incident.ts';
import type { Node, NodeEventCode } from '../../model/node.ts';
import { nextIndex } from '../../model/stamp.ts';
import type { Platform } from '../../platform/platform.ts';
import type { Operation } from '../../platform/table.ts';
import { untilFresh, write } from '../../store/core/access.ts';
import { addendumFor } from '../../store/core/addenda.ts';
import { mirrorNode } from '../../store/ledgers.ts';
import { nodesOfInstance, putNode, putNodePrompt } from '../../store/nodes.ts';
import { putUnsent } from '../../store/outbox.ts';
import { commit, type Facts, type Operator, type Proposal } from '../commit.ts';
import { Rejection } from '../rejection.ts';
import { requireNode } from './reads.ts';
import { type DrainRequest, retired, withDrain, withEvent, withoutDrain } from './transitions.ts';

/** Bounds the meta set through the API, since every sync reads the node's record. */
const MAX_DYNAMIC_META_BYTES = 16 * 1024;

export type NodeChange = (node: Node, now: number) => Node;

/** A node that has been drained is expected to go, so its silence is no incident. */
function incidentsOf(read: Node | undefined, node: Node): Operation[] {
  const wasDrained = !node.eligible && node.lastDrain?.status === 'complete';
  if (read?.status === 'down' || node.status !== 'down' || wasDrained) return [];
  const { name: nodeName, pool, datacenter } = node.fingerprint;
  const facts = { nodeId: node.id, nodeName, pool, datacenter, inOutage: node.awaitedUntil !== undefined };
  return [putUnsent(incidentOf(node.statusAt, { type: 'node.down', ...facts }))];
}

/** The node, its ledger's copy of its state, and the prompt that tells its jobs, as one transaction. */
function proposeNode(platform: Platform, read: Node | undefined, changed: Node): Proposal<Node> {
  const node = { ...changed, revision: nextIndex(read?.revision ?? 0, platform.clock.now()) };
  const prompt = putNodePrompt(platform, { nodeId: node.id, revision: node.revision });
  const put = putNode(read, node);
  return {
    operations: [
      put,
      mirrorNode(node),
      prompt,
      ...incidentsOf(read, node),
      ...addendumFor(read ? [] : [put], node.revision),
    ],
    result: node,
  };
}

/** Proposes nothing when the change leaves the node as it was. */
async function proposeChange(platform: Platform, nodeId: string, change: NodeChange): Promise<Proposal<Node>> {
  const read = await requireNode(platform, nodeId);
  const changed = change(read, platform.clock.now());
  return isDeepStrictEqual(changed, read) ? { operations: [], result: read } : proposeNode(platform, read, changed);
}

export const saveNode = (platform: Platform, read: Node | undefined, changed: Node): Promise<void> =>
  write(platform, proposeNode(platform, read, changed).operations);

/** Records what the control plane has observed of a node, such as a heartbeat or the lack of one. */
export const changeNode = (platform: Platform, nodeId: string, change: NodeChange): Promise<Node> =>
  untilFresh(platform, async () => {
    const { operations, result } = await proposeChange(platform, nodeId, change);
    if (operations.length > 0) await write(platform, operations);
    return result;
  });

const orderNode = (operator: Operator, verb: string, nodeId: string, change: NodeChange, facts?: Facts) =>
  commit(operator, { code: `node.${verb}`, nodeId }, async () => {
    const proposal = await proposeChange(operator.platform, nodeId, change);
    return { ...proposal, facts: { name: proposal.result.fingerprint.name, ...facts } };
  });

export const setEligibility = (operator: Operator, nodeId: string, eligible: boolean): Promise<Node> =>
  orderNode(operator, eligible ? 'enable' : 'disable', nodeId, (node, now) => {
    if (eligible && node.drain)
      throw new Rejection('invalid', 'a draining node cannot be eligible; end its drain first');
    if (node.eligible === eligible) return node;
    return withEvent({ ...node, eligible }, now, eligible ? 'eligible' : 'ineligible');
  });

export const drainNode = (operator: Operator, nodeId: string, request: DrainRequest): Promise<Node> =>
  orderNode(operator, 'drain', nodeId, (node, now) => withDrain(node, now, request), {
    deadlineMs: request.deadlineMs,
  });

export const cancelDrain = (operator: Operator, nodeId: string, markEligible: boolean): Promise<Node> =>
  orderNode(operator, 'cancel-drain', nodeId, (node, now) => ({
    ...withoutDrain(node, now, 'canceled'),
    eligible: node.eligible || markEligible,
  }));

/** Sets a node's dynamic meta. `null` unsets a key. */
export const applyMeta = (operator: Operator, nodeId: string, meta: [string, string | null][]): Promise<Node> =>
  orderNode(operator, 'apply-meta', nodeId, (node) => {
    const matters = ([key, value]: [string, string | null]) =>
      value !== null || Object.hasOwn(node.fingerprint.meta, key);
    const dynamicMeta = [...new Map([...node.dynamicMeta, ...meta])].filter(matters);
    if (Buffer.byteLength(JSON.stringify(dynamicMeta)) > MAX_DYNAMIC_META_BYTES) {
      throw new Rejection('invalid', `a node's dynamic meta may not pass ${MAX_DYNAMIC_META_BYTES} bytes`);
    }
    return { ...node, dynamicMeta };
  });

/** Revokes a node's secret. Its calls are refused from now on, so it goes down when its lease lapses. */
export const revokeNode = (operator: Operator, nodeId: string): Promise<Node> =>
  orderNode(operator, 'revoke', nodeId, (node, now) =>
    node.revoked ? node : withEvent({ ...node, revoked: true }, now, 'revoked'),
  );

/** Retires a node. Its upkeep then ends its allocations as lost, and removes its ledger, lease and doorbell. */
export const retireNode = (operator: Operator, nodeId: string, cause: NodeEventCode = 'purged'): Promise<Node> =>
  orderNode(operator, 'retire', nodeId, (node, now) => retired(node, now, cause), { cause });

/** A node that has proved its instance comes before one that joined by token and only says so. */
export async function findNodeByInstance(platform: Platform, instanceId: string): Promise<Node | undefined> {
  const nodes = (await nodesOfInstance(platform, instanceId)).filter((node) => node.status !== 'retired');
  return nodes.find((node) => node.instanceId === instanceId) ?? nodes[0];
}
