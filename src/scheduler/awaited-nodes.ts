import { isWanted } from '../model/allocation.ts';
import type { Node } from '../model/node.ts';
import { upsert } from './grouping.ts';
import { earliest } from './plan.ts';
import type { Intent } from './reconcile/job.ts';
import type { Loads } from './state.ts';

/**
 * After an outage, nodes return one by one. If the first took replacements for those that are a moment behind, healthy
 * originals would be stopped. So a down node is awaited for a while when another that went down with it returns.
 */

/** Nodes that went down this close together count as one outage. Marking a whole fleet down takes up to 200 s. */
const SAME_OUTAGE_MS = 5 * 60_000;

/** Until when a down node's allocations are not replaced. Absent if they may be now. */
export function awaitedUntil(node: Node, fleet: Loads, now: number): number | undefined {
  if (node.status !== 'down') return undefined;
  let until = node.awaitedUntil ?? 0;
  for (const { node: other } of fleet.values()) {
    const { returned } = other;
    if (returned && other.id !== node.id && Math.abs(returned.downAt - node.statusAt) <= SAME_OUTAGE_MS)
      until = Math.max(until, returned.othersDueAt);
  }
  return until > now ? until : undefined;
}

/**
 * Leaves out the replacements for awaited nodes, and asks for a pass when the wait ends. `fleet` must be the view that
 * the rest is placed on, so that a plan cannot see a returned node's room without seeing that it has returned.
 */
export function sparingAwaitedNodes(intent: Intent, own: Loads, fleet: Loads, now: number): Intent {
  const waits = new Map<Node, number>();
  const asks = intent.asks.filter(({ previous }) => {
    const node = previous && isWanted(previous) ? own.get(previous.nodeId)?.node : undefined;
    return !node || upsert(waits, node, () => awaitedUntil(node, fleet, now) ?? now) <= now;
  });
  return { ...intent, asks, wakeAt: earliest([intent.wakeAt, ...[...waits.values()].filter((time) => time > now)]) };
}
