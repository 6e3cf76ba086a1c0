import type { Head } from '../../../model/head.ts';
import type { Operation } from '../../../platform/table.ts';
import { deleteTimer, putTimer } from '../../../store/timers.ts';
/** Sets the job's one timer. One that is due sooner than needed is left alone: the pass that it prompts sets the next. */
export function updateTimer(head: Head, fired: boolean, wakeAt: number | undefined) {
  const owner = { namespace: head.namespace, jobId: head.jobId };
  const dueAt = wakeAt === undefined ? undefined : Math.ceil(wakeAt);
  const stands = head.timerAt !== undefined && !fired && (dueAt === undefined || head.timerAt <= dueAt);
  if (stands) return { timerAt: head.timerAt, operations: [] };
  const operations: Operation[] = [];
  if (head.timerAt !== undefined && head.timerAt !== dueAt)
    operations.push(deleteTimer({ dueAt: head.timerAt, owner }));
  if (dueAt !== undefined) operations.push(putTimer({ dueAt, owner }));
  return { timerAt: dueAt, operations };
}
