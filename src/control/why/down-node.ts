import type { Platform } from '../../platform/platform.ts';
import { readNodeRows } from '../../store/nodes.ts';
import { counted } from '../../wording/text.ts';
import type { Finding } from './finding.ts';
import { downNodeFix } from './findings/node-down.ts';

/** What a node's silence means for the cluster. It names no job, since a reader of nodes may not read them all. */
export async function explainDownNode(platform: Platform, nodeId: string): Promise<Finding | undefined> {
  const { node, claims } = await readNodeRows(platform, nodeId);
  if (!node) return undefined;
  const { name } = node.fingerprint;
  if (node.status !== 'down') {
    const since = node.status === 'ready' ? 'has come back since' : 'has been retired since';
    return { kind: 'node-down', summary: `Node ${name} missed its heartbeats, and ${since}.`, nodeId };
  }
  const held = claims.length > 0 ? `${counted(claims.length, 'allocation')} on it may or may not be running` : '';
  return {
    kind: 'node-down',
    summary: `Node ${name} has missed its heartbeats${held ? `, so ${held}` : ', and held no allocation'}.`,
    details: node.awaitedUntil ? ['Other nodes went down with it, so the network may be at fault.'] : [],
    fix: downNodeFix(name, nodeId),
    nodeId,
  };
}
