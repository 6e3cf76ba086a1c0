import { isEnded } from '../../../model/allocation.ts';
import { familyOf } from '../../../model/launch.ts';
import { limitingQueue, placeInQueue } from '../../../model/queue.ts';
import { nextIndex } from '../../../model/stamp.ts';
import type { Platform } from '../../../platform/platform.ts';
import type { Intent } from '../../../scheduler/reconcile/job.ts';
import { getHead } from '../../../store/heads.ts';
import type { ClosingStep } from './closing-step.ts';
import { type Committer, Replan } from './committer.ts';

/** A launch's side of its parent's queue. */

/**
 * Keeps a launch from placing anything without a seat. Whatever sets a launch going again, be it a run, a scale, a revert,
 * a retry or a reschedule, comes to asks in a pass, and so goes in line here.
 */
export async function withinLimit(platform: Platform, committer: Committer, intent: Intent): Promise<Intent> {
  const { head } = committer;
  if (head.queued) return { ...intent, asks: [] };
  if (!head.parent || head.seat || intent.asks.length === 0) return intent;
  const parent = await getHead(platform, { namespace: head.namespace, jobId: head.parent.jobId });
  const queue = limitingQueue(parent);
  const now = platform.clock.now();
  const since = nextIndex(head.modifyIndex, now);
  const alive = head.status === 'dead' ? ({ status: 'pending', statusAt: now } as const) : undefined;
  if (!parent || !queue) {
    if (!alive) return intent;
    // A limit that is being set counts only launches that are not dead. So this one says that it lives, and looks again.
    await committer.commit(alive);
  } else if (intent.allocations.every(isEnded)) {
    const isFirstTime = head.version === 0 && intent.allocations.length === 0;
    await committer.commit({
      ...alive,
      queued: placeInQueue(parent, queue, head, isFirstTime ? head.createIndex : since),
    });
  } else {
    // The launch has run since before there was a limit.
    await committer.commit({ ...alive, seat: { parentId: parent.jobId, since } });
  }
  throw new Replan();
}

/**
 * Frees a launch's seat once its processes are gone, and it is over or waits for another launch. Keeps a held one's place
 * true to its job.
 */
export const updateSeat: ClosingStep = ({ state, outcome, head }) => {
  const { queued, seat, parent, priority, status, incarnation } = head;
  if (queued) {
    const isForced = state.causes.some((cause) => cause.kind === 'evaluation' && cause.forceReschedule);
    return { patch: { queued: { ...queued, priority, forceReschedule: isForced || queued.forceReschedule } } };
  }
  if (!seat) return {};
  // A job that was submitted under the ID of a purged launch is no launch, and has the seat only for what that one left.
  const launched = outcome.allocations.filter((each) => parent || each.incarnation !== incarnation);
  // The launch that this one waits for may need this very seat. Once freed, this one goes back in line by its age.
  const standsAside = head.hold?.for.some((jobId) => familyOf(jobId) !== jobId);
  const isFree = launched.every(isEnded) && (!parent || status === 'dead' || standsAside);
  return isFree ? { patch: { seat: undefined } } : {};
};
