import type { Platform } from '../../../platform/platform.ts';
import { perWorker } from '../../../store/core/per-worker.ts';

/**
 * The lock is held long enough that planning again costs little, and short enough that every job of a batch gets it.
 */
const HOLD_MS = 1000;

/** Each worker's passes that want the lock, in order. The first holds it. */
const lines = perWorker((): (() => void)[] => []);

/**
 * The passes of one worker place one at a time. They share a view of the fleet, so side by side they would all choose
 * the same nodes, and refuse each other's commits.
 */
export class PlacementLock {
  private since: number | undefined;

  constructor(private readonly platform: Platform) {}

  /** Whether it is time to let the other passes go first. */
  get isOver(): boolean {
    const { platform, since } = this;
    return since !== undefined && lines(platform).length > 1 && platform.clock.now() - since >= HOLD_MS;
  }

  /** Takes the lock, and says whether another pass went first. */
  async take(): Promise<boolean> {
    if (this.since !== undefined) return false;
    const line = lines(this.platform);
    const waits = line.length > 0;
    await new Promise<void>((resolve) => {
      line.push(resolve);
      if (!waits) resolve();
    });
    this.since = this.platform.clock.now();
    return waits;
  }

  giveUp(): void {
    if (this.since === undefined) return;
    this.since = undefined;
    const line = lines(this.platform);
    line.shift();
    line[0]?.();
  }
}
