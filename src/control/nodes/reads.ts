import type { Node } from '../../model/node.ts';
import type { Platform } from '../../platform/platform.ts';
import { getNode, type NodeRows, readNodeRows } from '../../store/nodes.ts';
import { Rejection } from '../rejection.ts';

export { listNodes } from '../../store/nodes.ts';

/** A retired node's record stays, but users no longer see it. */
function present(node: Node | undefined): Node {
  if (!node || node.status === 'retired') throw new Rejection('notFound', 'node not found');
  return node;
}

export const requireNode = async (platform: Platform, id: string): Promise<Node> =>
  present(await getNode(platform, id));

export async function readNodeWithClaims(platform: Platform, id: string): Promise<NodeRows & { node: Node }> {
  const rows = await readNodeRows(platform, id);
  return { ...rows, node: present(rows.node) };
}
