import type { Drain, Node, NodeEventCode } from '../../model/node.ts';

/** How a node's record changes. These functions are pure: `nodes.ts` writes the result. */

const MAX_EVENTS = 10;

export const withEvent = (node: Node, at: number, code: NodeEventCode): Node => ({
  ...node,
  events: [...node.events, { at, code }].slice(-MAX_EVENTS),
});

export const withStatus = (node: Node, now: number, status: Node['status'], cause: NodeEventCode): Node =>
  node.status === status ? node : withEvent({ ...node, status, statusAt: now }, now, cause);

export const markedSilent = (node: Node, silentSince: number): Node =>
  node.status === 'ready' ? { ...node, silentSince } : node;

export const markedDown = (node: Node, now: number, awaitedUntil: number | undefined): Node =>
  node.status === 'down'
    ? node
    : withStatus({ ...node, silentSince: undefined, awaitedUntil }, now, 'down', 'heartbeat-missed');

/** A node that has been heard. If it was silent or down, it gives the nodes that went down with it `graceMs` to be heard too. */
export function revived(node: Node, now: number, graceMs: number): Node {
  if (node.silentSince !== undefined)
    return {
      ...node,
      silentSince: undefined,
      returned: { downAt: now, othersDueAt: now + graceMs, fromOutage: false },
    };
  if (node.status !== 'down') return node;
  const returned = { downAt: node.statusAt, othersDueAt: now + graceMs, fromOutage: node.awaitedUntil !== undefined };
  return withStatus({ ...node, awaitedUntil: undefined, returned }, now, 'ready', 'reregistered');
}

export interface DrainRequest {
  /** The time until the drain's deadline: absent for none, and 0 to stop everything at once. */
  deadlineMs?: number;
  ignoreSystemJobs?: boolean;
  meta?: Record<string, string>;
  byAgent?: boolean;
}

export function withDrain(node: Node, now: number, request: DrainRequest): Node {
  const startedAt = node.drain?.startedAt ?? now;
  const drain: Drain = {
    startedAt,
    deadlineAt: request.deadlineMs === undefined ? undefined : now + request.deadlineMs,
    ignoreSystemJobs: request.ignoreSystemJobs ?? false,
    phase: node.drain?.phase ?? 'others',
  };
  const meta = Object.entries(request.meta ?? {});
  const lastDrain = { startedAt, updatedAt: now, status: 'draining' as const, meta, byAgent: request.byAgent };
  return withEvent({ ...node, eligible: false, drain, lastDrain }, now, node.drain ? 'drain-updated' : 'drain-set');
}

export function withoutDrain(node: Node, now: number, status: 'complete' | 'canceled'): Node {
  if (!node.drain) return node;
  const lastDrain = node.lastDrain && { ...node.lastDrain, updatedAt: now, status };
  return withEvent({ ...node, drain: undefined, lastDrain }, now, `drain-${status}`);
}

export const retired = (node: Node, now: number, cause: NodeEventCode): Node =>
  withStatus(withoutDrain({ ...node, silentSince: undefined }, now, 'canceled'), now, 'retired', cause);
