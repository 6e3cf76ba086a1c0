import { type UsageWindow, WINDOWS } from '../../protocol/usage.ts';

/** The mean CPU, in percent of one core, and the most memory, in bytes, of one step of time. */
export interface Step {
  cpu: number;
  memory: number;
}

/** A slot holds the number of its step, its readings, the sum of their CPU and the most of their memory. */
const SLOT = 4;

/** The last steps of one window. Each has a slot, which a later step takes over. */
class Ring {
  private readonly slots: Float64Array;

  constructor(private readonly window: (typeof WINDOWS)[UsageWindow]) {
    this.slots = new Float64Array(window.steps * SLOT);
  }

  add(at: number, { cpu, memory }: Step): void {
    const [step, slot] = this.slotOf(at);
    const [, readings = 0, sum = 0, most = 0] = slot[0] === step ? slot : [];
    slot.set([step, readings + 1, sum + cpu, Math.max(most, memory)]);
  }

  /** Every step of the window that ends with the step of this time. */
  upTo(endAt: number): (Step | undefined)[] {
    const { steps, stepMs } = this.window;
    return Array.from({ length: steps }, (_, position) => {
      const step = Math.floor(endAt / stepMs) - steps + 1 + position;
      const [{ slots }, at] = [this, this.offsetOf(step)];
      const readings = slots[at] === step ? slots[at + 1] : 0;
      return readings ? { cpu: (slots[at + 2] ?? 0) / readings, memory: slots[at + 3] ?? 0 } : undefined;
    });
  }

  private offsetOf(step: number): number {
    const { steps } = this.window;
    return (((step % steps) + steps) % steps) * SLOT;
  }

  private slotOf(at: number): [step: number, slot: Float64Array] {
    const step = Math.floor(at / this.window.stepMs);
    const offset = this.offsetOf(step);
    return [step, this.slots.subarray(offset, offset + SLOT)];
  }
}

const DAY_MS = WINDOWS.day.steps * WINDOWS.day.stepMs;

/** What one task, or the host, has used in the last day. It takes 8 KB, and lives in the agent's memory alone. */
export class Track {
  private readonly rings = { hour: new Ring(WINDOWS.hour), day: new Ring(WINDOWS.day) };
  /** Only the time that readings cover counts, so neither a task's downtime nor a clock that is set does. */
  private watchedMs = 0;

  add(at: number, overMs: number, step: Step): void {
    this.watchedMs = Math.min(DAY_MS, this.watchedMs + overMs);
    for (const ring of Object.values(this.rings)) ring.add(at, step);
  }

  steps(window: UsageWindow, endAt: number): (Step | undefined)[] {
    return this.rings[window].upTo(endAt);
  }

  /** What advice on a task's size rests on. */
  summary(now: number) {
    const steps = this.steps('day', now).filter((step) => step !== undefined);
    return {
      watchedMs: Math.min(this.watchedMs, steps.length * WINDOWS.day.stepMs),
      peakMemory: Math.max(0, ...steps.map(({ memory }) => memory)),
      peakCpu: Math.max(0, ...steps.map(({ cpu }) => cpu)),
      meanCpu: steps.reduce((sum, { cpu }) => sum + cpu, 0) / Math.max(1, steps.length),
    };
  }
}
