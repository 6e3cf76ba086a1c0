import type { Clock } from '../../runtime/clock.ts';

/** Node's timers cannot wait longer. */
const MAX_DELAY_MS = 2 ** 31 - 1;

/** Runs a function after a delay on the given clock. Returns the way to call it off. */
export function later(clock: Clock, delayMs: number, run: () => void): () => void {
  const timer = new AbortController();
  void clock.sleep(Math.min(delayMs, MAX_DELAY_MS), timer.signal).then(() => timer.signal.aborted || run());
  return () => timer.abort(null);
}
