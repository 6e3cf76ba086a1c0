import { type Allocation, isDone, isEnded, isStopping, isWanted } from '../../model/allocation.ts';
import { toMs } from '../../model/job/duration.ts';
import type { ReschedulePolicy } from '../../model/job.ts';
import { isBatchType } from '../../model/job-kind.ts';
import type { Ask } from '../state.ts';
import type { Decisions } from './decisions.ts';
import type { GroupUpdate } from './group-update.ts';
import { isRetried, nextAttempt, withAttempt } from './reschedule.ts';

const SECOND_NS = 1e9;

/** System jobs have no `reschedule` block. A daemon that has failed is still wanted, though not in a tight loop. */
const SYSTEM_POLICY: ReschedulePolicy = {
  Unlimited: true,
  Attempts: 0,
  Interval: 0,
  Delay: 30 * SECOND_NS,
  DelayFunction: 'exponential',
  MaxDelay: 3600 * SECOND_NS,
};

/** The allocation whose fate decides an empty place: the newest that nothing supersedes. */
export function lastOf(history: readonly Allocation[]): Allocation | undefined {
  const candidates = history.filter((allocation) => allocation.next === undefined);
  const rank = (allocation: Allocation) => Number(isWanted(allocation));
  return candidates.sort((a, b) => rank(a) - rank(b) || a.createIndex - b.createIndex).at(-1);
}

/** Batch work that has been done at this version is never done again. */
export const isFinished = (decisions: Decisions, history: readonly Allocation[]): boolean =>
  isBatchType(decisions.state.head.type) &&
  history.some((each) => isDone(each) && each.version === decisions.state.head.version);

/** A service that exits 0 for good has failed too: replacing it at once would be a tight loop. */
export const hasFailed = (allocation: Allocation): boolean =>
  allocation.desired === 'run' && (allocation.report?.status === 'failed' || isDone(allocation));

function mayReplaceUnknown(decisions: Decisions, update: GroupUpdate, { disconnectedAt = 0, version }: Allocation) {
  const disconnect = update.groupAt(version)?.Disconnect;
  if (disconnect && !disconnect.Replace) return false;
  // The allocation's agent stops it by then, and the job asked that the two never run together.
  return !disconnect?.StopOnClientAfter || decisions.reached(disconnectedAt + toMs(disconnect.StopOnClientAfter));
}

export function rescheduled(decisions: Decisions, update: GroupUpdate, failed: Allocation): Ask['reschedules'] {
  if (isRetried(decisions.state.head, failed)) return [];
  const { now } = decisions.context;
  const policy =
    decisions.state.head.type === 'system' ? SYSTEM_POLICY : update.groupAt(failed.version)?.ReschedulePolicy;
  const attempt = policy ? nextAttempt(policy, failed) : undefined;
  if (decisions.forceReschedule) return withAttempt(policy ?? SYSTEM_POLICY, failed, now, attempt?.delayMs ?? 0);
  if (!policy || !attempt) return undefined;
  if (decisions.reached(attempt.at)) return withAttempt(policy, failed, now, attempt.delayMs);
  decisions.amend(failed, { rescheduleAt: attempt.at });
  return undefined;
}

/** Whether the fate of the last allocation in a place allows another yet, and the history that it would inherit. */
function succession(
  decisions: Decisions,
  update: GroupUpdate,
  previous: Allocation,
  version: number,
): Pick<Ask, 'reschedules'> | undefined {
  if (isWanted(previous) && !mayReplaceUnknown(decisions, update, previous)) return undefined;
  if (previous.version < version) return {};
  if (isEnded(previous) && hasFailed(previous)) {
    const reschedules = rescheduled(decisions, update, previous);
    return reschedules && { reschedules };
  }
  // Batch work may yet finish by itself, and then it must not run again.
  const undecided =
    isBatchType(decisions.state.head.type) && isStopping(previous) && decisions.nodeOf(previous)?.status === 'ready';
  return undecided ? undefined : { reschedules: previous.reschedules };
}

/** Asks for an allocation in an empty place, if it is time. */
export function fill(
  decisions: Decisions,
  update: GroupUpdate,
  place: Pick<Ask, 'index' | 'nodeId' | 'canary' | 'awaited' | 'original' | 'early'>,
  previous: Allocation | undefined,
): void {
  const version = place.canary ? update.version : update.fillWith(previous);
  const inherited = previous ? succession(decisions, update, previous, version) : {};
  const isDrained = previous && (previous.stopReason === 'drained' || previous.id === place.original?.id);
  const migrating = isDrained && place.nodeId === undefined;
  const reason = migrating ? 'migrate' : place.canary ? 'canary' : 'place';
  if (inherited) update.ask(version, { ...place, ...inherited, reason, previous });
}
