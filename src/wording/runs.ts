import { type Downfall, type Run, type RunTask, tellingTask } from '../model/run.ts';
import { wordCutOff } from './dependencies.ts';
import { wordReason } from './placement.ts';
import { wordStopReason } from './stop-reasons.ts';
import { counted } from './text.ts';

export const wordTime = (ms: number): string => new Date(ms).toISOString().replace(/\.\d+Z$/, 'Z');

/** Completes "the task …". */
export function wordDownfall({ code = 0, signal, outOfMemory, error }: Downfall): string {
  if (error !== undefined) return `failed: ${error.split('\n')[0]}`;
  if (outOfMemory) return 'ran out of memory';
  if (signal) return `was killed by signal ${signal}`;
  return code < 0 ? 'was gone, and left no exit code' : `exited with code ${code}`;
}

function wordTask({ name, end, first, restarts }: RunTask): string {
  const after = restarts ? ` after ${counted(restarts, 'restart')}` : '';
  const began = first ? `; at first it ${wordDownfall(first)}` : '';
  const how = end ? wordDownfall(end) : 'failed';
  return `task "${name}"${end?.error === undefined ? ` ${how}${after}` : `${after && `,${after},`} ${how}`}${began}`;
}

function wordUnplaced({ unplaced, status }: Run): string {
  if (!unplaced) return 'no node was suited to it';
  const { count, reason } = unplaced;
  const what =
    status === 'unplaced'
      ? `it was stopped while ${counted(count, 'allocation')} waited`
      : `${counted(count, 'allocation')} ${count === 1 ? 'waits' : 'wait'}`;
  return `${what} for a node${reason ? `: ${wordReason(reason)}` : ''}`;
}

function wordMissed({ createdAt, missedUpTo }: Run): string {
  const others = missedUpTo && missedUpTo > createdAt ? `, nor for those up to ${wordTime(missedUpTo)}` : '';
  return `the scheduler did not come to it before a later launch was due${others}`;
}

/** Why a run ended as it did, or why it waits. Empty for work that is simply done, or under way. */
export const wordCause = (run: Run): string =>
  [wordOwnCause(run), run.cutOff && wordCutOff(run.cutOff)].filter(Boolean).join('; ');

function wordOwnCause(run: Run): string {
  const { status, allocation, unplaced, overlaps } = run;
  if (status === 'skipped' && !overlaps) return 'the queue was full';
  if (status === 'skipped') return `${overlaps} had not finished, and the job prohibits overlap`;
  if (status === 'missed') return wordMissed(run);
  if (status === 'unplaced' || (unplaced && (status === 'pending' || status === 'running'))) return wordUnplaced(run);
  if (!allocation)
    return status === 'stopped' ? `it was stopped before ${run.allocations ? 'all of it' : 'it'} was placed` : '';
  const task = tellingTask(allocation.tasks);
  if (status === 'failed')
    return task?.failed && task.end ? wordTask(task) : (allocation.description ?? 'a task failed');
  if (status === 'lost') {
    if (allocation.stopReason === 'lost') return wordStopReason(allocation);
    return allocation.description ?? 'its node was lost';
  }
  if (status === 'stopped') return wordStopReason(allocation) || (allocation.description ?? 'it was stopped');
  return status === 'complete' && task?.first ? wordTask(task) : '';
}
