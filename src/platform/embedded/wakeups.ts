import type { Clock } from '../../runtime/clock.ts';

/** Lets readers wait for news without polling. */
export class Wakeups {
  private readonly waiting = new Set<() => void>();

  constructor(private readonly clock: Clock) {}

  wakeAll(): void {
    for (const wake of this.waiting) wake();
  }

  /** Waits for a wake, an abort, or the end of the time. */
  wait(ms: number, signal?: AbortSignal): Promise<void> {
    if (signal?.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const timer = new AbortController();
      const wake = () => {
        this.waiting.delete(wake);
        signal?.removeEventListener('abort', wake);
        timer.abort(null);
        resolve();
      };
      this.waiting.add(wake);
      signal?.addEventListener('abort', wake);
      void this.clock.sleep(ms, timer.signal).then(wake);
    });
  }
}
