import type { Clock } from '../../runtime/clock.ts';

/** Work shorter than this needs no rest after it. */
const NOTICEABLE_MS = 50;
/** Bounds a rest, since the clock can be set forward in the middle of a rendering. */
const MAX_REST_MS = 5000;

let free: Promise<unknown> = Promise.resolve();

/**
 * Rendering blocks the agent, and one change can set off every allocation at once. So renderings take turns, and a slow
 * one is followed by a rest as long, which leaves room for the heartbeat.
 */
export function inTurn<T>(clock: Clock, work: () => T): Promise<T> {
  let startedAt = 0;
  const result = free.then(() => {
    startedAt = clock.now();
    return work();
  });
  const rest = () => {
    const tookMs = clock.now() - startedAt;
    return tookMs < NOTICEABLE_MS ? undefined : clock.sleep(Math.min(tookMs, MAX_REST_MS));
  };
  free = result.then(rest, rest);
  return result;
}
