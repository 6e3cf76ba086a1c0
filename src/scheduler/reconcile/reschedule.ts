import type { Allocation } from '../../model/allocation.ts';
import type { Head } from '../../model/head.ts';
import { toMs } from '../../model/job/duration.ts';
import type { ReschedulePolicy } from '../../model/job.ts';

type History = NonNullable<Allocation['reschedules']>;

/** So many reschedules are enough for the Fibonacci function, and for a reader to see the trend. */
const MIN_HISTORY = 3;

function delayAfter(policy: ReschedulePolicy, history: History, failedAt: number): number {
  const first = toMs(policy.Delay);
  const [last, beforeLast] = [history.at(-1), history.at(-2)];
  if (!last || policy.DelayFunction === 'constant') return first;
  const ceiling = toMs(policy.MaxDelay) || Number.POSITIVE_INFINITY;
  // A delay shorter than the one before it marks a series that began again.
  const addend = beforeLast && beforeLast.delayMs <= last.delayMs ? beforeLast.delayMs : 0;
  const next = Math.max(first, last.delayMs + (policy.DelayFunction === 'exponential' ? last.delayMs : addend));
  if (next <= ceiling) return next;
  // An allocation that outlived the longest delay was sound, so the series begins again.
  return failedAt - last.at > ceiling ? first : ceiling;
}

/** When a failed allocation may be replaced, or nothing once its attempts are spent. */
export function nextAttempt(policy: ReschedulePolicy, failed: Allocation): { at: number; delayMs: number } | undefined {
  const { reschedules = [], endedAt = 0 } = failed;
  const recent = reschedules.filter(({ at }) => endedAt - at < toMs(policy.Interval));
  if (!policy.Unlimited && recent.length >= policy.Attempts) return undefined;
  const delayMs = delayAfter(policy, reschedules, endedAt);
  return { at: endedAt + delayMs, delayMs };
}

/** Whether `job retry` has asked for a failed allocation's replacement, which starts with all its attempts. */
export const isRetried = ({ retriedUpTo }: Head, { endedAt }: Allocation): boolean =>
  retriedUpTo !== undefined && endedAt !== undefined && endedAt <= retriedUpTo;

export const withAttempt = (policy: ReschedulePolicy, failed: Allocation, at: number, delayMs: number): History =>
  [...(failed.reschedules ?? []), { at, delayMs }].slice(
    -Math.max(MIN_HISTORY, policy.Unlimited ? 0 : policy.Attempts),
  );
