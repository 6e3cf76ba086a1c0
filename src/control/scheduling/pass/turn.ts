import type { Platform } from '../../../platform/platform.ts';
import { perWorker } from '../../../store/core/per-worker.ts';

/** Long enough that planning again costs little, and short enough that every job of a batch gets a turn. */
const TURN_MS = 1000;

/** The first holds the turn. */
const lines = perWorker((): (() => void)[] => []);

/**
 * The passes of one worker place one at a time. They share a view of the fleet, so side by side they would all choose
 * the same nodes, and refuse each other's commits.
 */
export class Turn {
  private since: number | undefined;

  constructor(private readonly platform: Platform) {}

  /** Whether it is time to let the others go first. */
  get isOver(): boolean {
    const { platform, since } = this;
    return since !== undefined && lines(platform).length > 1 && platform.clock.now() - since >= TURN_MS;
  }

  /** Returns whether another pass went first. */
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
