import type { Clock } from '../runtime/clock.ts';

/** Node's timers overflow after 24 days. */
const MAX_SLEEP_MS = 3_600_000;
const FIRST_RETRY_MS = 100;

/** A pause that doubles with each failure. */
export const backOff = (failures: number, maxMs: number): number => Math.min(maxMs, FIRST_RETRY_MS * 2 ** failures);

/** How the agent's logic waits: for something to become true, or for time to pass. Whoever changes state notifies. */
export class Waits {
  private readonly waiters = new Set<{ test(): boolean; timer: AbortController; resolve(met: boolean): void }>();
  private isHalted = false;

  constructor(private readonly clock: Clock) {}

  get halted(): boolean {
    return this.isHalted;
  }

  /** Waits until a test passes, and says whether it did in time. */
  until(test: () => boolean, timeoutMs = Number.POSITIVE_INFINITY): Promise<boolean> {
    return new Promise((resolve) => {
      if (this.isHalted) return;
      if (test() || timeoutMs <= 0) return resolve(test());
      const waiter = { test, timer: new AbortController(), resolve };
      this.waiters.add(waiter);
      if (!Number.isFinite(timeoutMs)) return;
      void this.pass(timeoutMs, waiter.timer.signal).then(() => this.waiters.delete(waiter) && resolve(false));
    });
  }

  async sleep(ms: number): Promise<void> {
    await this.until(() => false, ms);
  }

  /** Never returns if the agent has halted. It follows a call to the outside, during which that may have happened. */
  unlessHalted(): Promise<void> {
    return this.sleep(0);
  }

  /** Waits for work to settle, but for no longer than the timeout. */
  async within(timeoutMs: number, work: Promise<unknown>): Promise<void> {
    let settled = false;
    const settle = () => {
      settled = true;
      this.notify();
    };
    work.then(settle, settle);
    await this.until(() => settled, timeoutMs);
  }

  notify(): void {
    for (const waiter of this.waiters) {
      if (!waiter.test()) continue;
      this.waiters.delete(waiter);
      waiter.timer.abort(null);
      waiter.resolve(true);
    }
  }

  /** No wait ends from now on, so whatever waits here stops where it stands, as if the process had exited. */
  halt(): void {
    this.isHalted = true;
    for (const waiter of this.waiters) waiter.timer.abort(null);
    this.waiters.clear();
  }

  private async pass(ms: number, signal: AbortSignal): Promise<void> {
    for (let left = ms; left > 0 && !signal.aborted; left -= MAX_SLEEP_MS) {
      await this.clock.sleep(Math.min(left, MAX_SLEEP_MS), signal);
    }
  }
}
