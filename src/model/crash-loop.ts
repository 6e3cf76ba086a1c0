import type { Allocation } from './allocation.ts';
import { MAX_TASK_EVENTS, type TaskEvent, type TaskReport } from './report.ts';
import { isFault } from './task-events.ts';

/** So many crashes in a row are a loop. With Nomad's default `restart` block, the third fails the allocation. */
const CRASHES = 3;
/** The crashes of one task must fall within this. */
export const RESTARTS_WITHIN_MS = 10 * 60_000;
/** The failures of one allocation's replacements must fall within this, since each waits out its reschedule delay. */
const RESCHEDULES_WITHIN_MS = 60 * 60_000;

/** The times at which a task went down by itself. An exit with code 0 counts only if the task was not meant to end. */
const crashesOf = (events: readonly TaskEvent[]): number[] =>
  events.flatMap(({ type, at, exitCode, signal }, position) => {
    const wasEnough =
      type === 'Terminated' && !exitCode && !signal && !events[position + 1]?.type.endsWith('Restarting');
    return isFault(events, position) && !wasEnough ? at : [];
  });

function taskLoopedAt({ events, restarts }: TaskReport): number[] {
  const crashes = crashesOf(events);
  const last = crashes.at(-1) ?? 0;
  const recent = crashes.filter((at) => last - at <= RESTARTS_WITHIN_MS).length;
  // A task keeps few events, so a full list may show only the last two crashes of a loop.
  const needed = events.length >= MAX_TASK_EVENTS && restarts >= CRASHES ? CRASHES - 1 : CRASHES;
  return recent >= needed ? [last] : [];
}

/** The time of the latest crash of a task that keeps crashing in place, by its node's clock. */
export function restartLoopAt(tasks: readonly TaskReport[]): number | undefined {
  const times = tasks.flatMap(taskLoopedAt);
  return times.length > 0 ? Math.max(...times) : undefined;
}

/** When an allocation last showed a crash loop, of restarts in place or of reschedules. */
export function loopedAt({ report, reschedules = [], endedAt, desired, next }: Allocation): number | undefined {
  if (endedAt === undefined || report?.status !== 'failed' || (desired !== 'run' && !next)) return report?.loopedAt;
  const earlier = reschedules.filter(({ at }) => endedAt - at <= RESCHEDULES_WITHIN_MS);
  return earlier.length >= CRASHES - 1 ? endedAt : report.loopedAt;
}
