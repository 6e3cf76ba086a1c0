import type { Clock } from '../../runtime/clock.ts';

/** Work is followed by a rest once this much of it has added up. */
const NOTICEABLE_MS = 50;
/** Bounds a rest, since the clock can be set forward in the middle of the work. */
const MAX_REST_MS = 1000;

const queues = new WeakMap<Clock, { free: Promise<unknown>; busyMs: number }>();

/**
 * Runs work that blocks the agent and grows with the job, such as filling in a task's environment. Many tasks may start
 * at once, so they take turns, with rests as long as the work, which leaves room for the heartbeat.
 */
export function inTurn<T>(clock: Clock, work: () => T): Promise<T> {
  const queue = queues.get(clock) ?? { free: Promise.resolve(), busyMs: 0 };
  queues.set(clock, queue);
  const result = queue.free.then(() => {
    const startedAt = clock.now();
    try {
      return { value: work() };
    } finally {
      queue.busyMs += Math.max(0, clock.now() - startedAt);
    }
  });
  const rest = async () => {
    const { busyMs } = queue;
    if (busyMs < NOTICEABLE_MS) return;
    queue.busyMs = 0;
    await clock.sleep(Math.min(busyMs, MAX_REST_MS));
  };
  queue.free = result.then(rest, rest);
  // The value is boxed so that, if it is a promise, the next turn does not wait for it.
  return result.then(({ value }) => value);
}
