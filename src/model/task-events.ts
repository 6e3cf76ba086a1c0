import { MAX_TASK_EVENTS, START_FAILURES, type TaskEvent } from './report.ts';

/** A task's last few events, and among them the one that began its crash loop, however long ago that was. */

/** A run that has lasted this long has ended its loop, so the next fault begins another. */
const STABLE_MS = 10 * 60_000;

export const firstFaultOf = (events: readonly TaskEvent[]): TaskEvent | undefined => events.find(({ first }) => first);

/** Whether events may be missing just before this position. */
const followsGap = (events: readonly TaskEvent[], at: number): boolean =>
  events.length >= MAX_TASK_EVENTS && at === (events[0]?.first ? 1 : 0);

/** Whether a kill caused the exit at this position. The event after a gap may have lost its kill. */
function wasKilled(events: readonly TaskEvent[], at: number): boolean {
  if (followsGap(events, at)) return true;
  return events.slice(0, at).findLast(({ type }) => type === 'Killing' || type === 'Started')?.type === 'Killing';
}

/** Whether the event at this position says that the task went down against its will. A service may do so with code 0. */
export function isFault(events: readonly TaskEvent[], at: number): boolean {
  const event = events[at];
  if (!event) return false;
  if (START_FAILURES.some((type) => type === event.type) || (event.type === 'Killing' && event.failsTask)) return true;
  return event.type === 'Terminated' && (event.first === true || !wasKilled(events, at));
}

/** The events with one more. The oldest gives way, unless it is the first fault. */
export function withTaskEvent(events: readonly TaskEvent[], event: TaskEvent, isFaulty: boolean): TaskEvent[] {
  const lastRun = events.findLast(({ type }) => type === 'Started' || type === 'Restarting');
  const wasStable = lastRun?.type === 'Started' && event.at - lastRun.at >= STABLE_MS;
  const begins = isFaulty && (wasStable || !firstFaultOf(events));
  const all: TaskEvent[] = begins
    ? [...events.map(({ first, ...rest }) => rest), { ...event, first: true }]
    : [...events, event];
  while (all.length > MAX_TASK_EVENTS) all.splice(all[0]?.first ? 1 : 0, 1);
  return all;
}

/** The last so many events, and the first fault. */
export const lastEvents = (events: readonly TaskEvent[], count: number): TaskEvent[] =>
  events.filter(({ first }, at) => first || at >= events.length - count);

/** For an agent that marks no first fault: what is stored, with those of its events that are new. */
export function continued(stored: readonly TaskEvent[], sent: readonly TaskEvent[]): TaskEvent[] {
  const last = stored.at(-1);
  const known = sent.findLastIndex(
    (event) => event.at === last?.at && event.type === last.type && event.message === last.message,
  );
  return sent.reduce(
    (events, event, at) =>
      at > known ? withTaskEvent(events, event, isFault(sent, at) && event.exitCode !== 0) : events,
    [...stored],
  );
}
