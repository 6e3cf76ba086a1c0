import { timingSafeEqual } from 'node:crypto';
import { sha256 } from '../../model/digest.ts';
import type { Node } from '../../model/node.ts';
import { nextIndex } from '../../model/stamp.ts';
import type { Platform } from '../../platform/platform.ts';
import { type JoinReply, type JoinRequest, UNKNOWN_NODE } from '../../protocol/sync.ts';
import { untilFresh } from '../../store/core/access.ts';
import { renewLease } from '../../store/leases.ts';
import { getNode, nodesOfInstance } from '../../store/nodes.ts';
import { denied } from '../access/tokens.ts';
import { Rejection } from '../rejection.ts';
import { ensurePool } from '../settings/pools.ts';
import { checkRight, type JoinRight } from './join-rights.ts';
import { leaseLength } from './leases.ts';
import { saveNode } from './nodes.ts';
import { domainsOf } from './outages.ts';
import { withEvent } from './transitions.ts';

export function checkSecret(node: Node | undefined, secret: string): asserts node is Node {
  if (!node) throw new Rejection('notFound', UNKNOWN_NODE);
  const matches = timingSafeEqual(Buffer.from(sha256(secret)), Buffer.from(node.secretHash));
  if (!matches || node.revoked) throw new Rejection('denied', 'Permission denied');
}

/** Checks a node's secret for the agent's routes other than `sync`, which checks it in its own read. */
export async function authenticateNode(platform: Platform, nodeId: string, secret: string): Promise<Node> {
  const node = await getNode(platform, nodeId);
  checkSecret(node, secret);
  return node;
}

/** A revoked node's instance must not come back under a new ID. */
async function checkNotRevoked(platform: Platform, instanceId: string): Promise<void> {
  const earlier = await nodesOfInstance(platform, instanceId);
  if (earlier.some((node) => node.instanceId === instanceId && node.revoked)) {
    throw denied(`a node of instance ${instanceId} is revoked; purge that node to let the instance join again`);
  }
}

/** What a join token or a role's session has proved. */
interface Proved {
  instanceId?: string;
  principal?: string | undefined;
  right?: JoinRight | undefined;
}

/** Registers a node. One that has joined before keeps its pool, whatever it now says or proves. */
export async function joinNode(
  platform: Platform,
  request: JoinRequest,
  { instanceId, principal, right }: Proved = {},
): Promise<JoinReply> {
  const { nodeId: id, fingerprint, secret } = request;
  if (instanceId) await checkNotRevoked(platform, instanceId);
  return untilFresh(platform, async () => {
    const known = await getNode(platform, id);
    if (known) {
      checkSecret(known, secret);
      return { retired: known.status === 'retired' };
    }
    checkRight(right, fingerprint.pool);
    // The node's tasks are in no ledger. Unless it can have them booked as strays, it takes no work until they have stopped.
    if (request.busy && !fingerprint.capabilities.includes('strays')) return { retired: true };
    await ensurePool(platform, fingerprint.pool);
    const now = platform.clock.now();
    // The lease comes first, so that no node is ever ready without one.
    const expiresAt = now + (await leaseLength(platform));
    await renewLease(platform, { nodeId: id, expiresAt, domains: domainsOf(fingerprint) });
    const doorbell = await platform.doorbells.install(id);
    const identity = {
      id,
      secretHash: sha256(secret),
      instanceId,
      principal,
      doorbell,
      createIndex: nextIndex(0, now),
    };
    const state = { status: 'ready' as const, statusAt: now, eligible: true, revision: 0 };
    const node: Node = { ...identity, ...state, fingerprint, dynamicMeta: [], events: [] };
    await saveNode(platform, undefined, withEvent(node, now, 'registered'));
    return { retired: false };
  });
}
