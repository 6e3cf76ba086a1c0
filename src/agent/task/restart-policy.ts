import { formatDuration, toMs } from '../../model/job/duration.ts';
import type { RestartPolicy } from '../../model/job.ts';
import type { RestartWindow } from '../records.ts';

/** Restart delays vary by this share, so that tasks which fail together do not all come back together. */
const JITTER = 0.25;

export type RestartDecision = { window: RestartWindow; delayMs: number } | { refusal: string };

/** Counts one failure. `window` starts at the task's first attempt, and again once its interval has passed. */
export function decideRestart(
  policy: RestartPolicy,
  last: RestartWindow | undefined,
  now: number,
  fraction: number,
): RestartDecision {
  const isOpen = last !== undefined && now <= last.start + toMs(policy.Interval);
  const window = isOpen ? { start: last.start, count: last.count + 1 } : { start: now, count: 1 };
  if (window.count <= policy.Attempts) return { window, delayMs: toMs(policy.Delay) * (1 + JITTER * fraction) };
  if (policy.Mode === 'delay') return { window, delayMs: window.start + toMs(policy.Interval) - now + 1 };
  if (policy.Attempts === 0) return { refusal: 'Policy allows no restarts' };
  const interval = formatDuration(policy.Interval);
  return { refusal: `Exceeded allowed attempts ${policy.Attempts} in interval ${interval} and mode is "fail"` };
}
