import type { Random } from '../../../src/runtime/random.ts';
import { seeded } from '../../../src/scheduler/seeded.ts';

/** What AWS and hosts do and emulators hide, with the greatest chance of each at any one opportunity. */
export const FAULTS = {
  conflict: 0.15,
  throttle: 0.06,
  lostReply: 0.04,
  lateWrite: 0.02,
  halfVisible: 0.6,
  shortPage: 0.6,
  indexLag: 0.8,
  slowCall: 0.15,
  zombie: 0.005,
  crash: 0.015,
  duplicate: 0.3,
  twoWorkers: 0.7,
  reorder: 0.3,
  failedEntry: 0.2,
  lostRecord: 0.05,
  lostRing: 0.4,
  clockSkew: 0.8,
  lateSync: 0.08,
  slowCleanUp: 1,
};
export type Fault = keyof typeof FAULTS;

/** An error that the simulation caused. Any other is the product's own. */
export class Injected extends Error {}

/** Every choice of a run comes from here, and so from its seed. */
export class Weather implements Random {
  readonly fraction: () => number;
  readonly struck: Partial<Record<Fault, number>> = {};
  chances: Partial<Record<Fault, number>> = {};
  isCalm = true;

  constructor(seed: string) {
    this.fraction = seeded(seed);
  }

  uuid(): string {
    const word = () => (this.fraction() * 2 ** 32 + 2 ** 32).toString(16).slice(1);
    const hex = word() + word() + word() + word();
    return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-4${hex.slice(13, 16)}-8${hex.slice(17, 20)}-${hex.slice(20)}`;
  }

  /** Only some faults at a time, since with all of them little else gets done, and one hides another. */
  brew(possible: readonly Fault[]): void {
    const share = this.between(0.2, 0.9);
    const chosen = possible.filter(() => this.odds(share));
    this.chances = Object.fromEntries(chosen.map((fault) => [fault, FAULTS[fault] * this.between(0.2, 1)]));
    this.isCalm = false;
  }

  clear(): void {
    this.chances = {};
    this.isCalm = true;
  }

  strikes(fault: Fault): boolean {
    const chance = this.chances[fault];
    if (!chance || !this.odds(chance)) return false;
    this.struck[fault] = (this.struck[fault] ?? 0) + 1;
    return true;
  }

  odds(chance: number): boolean {
    return this.fraction() < chance;
  }

  between(low: number, high: number): number {
    return low + this.fraction() * (high - low);
  }

  /** Each order of magnitude is as likely as the next. */
  span(low: number, high: number): number {
    return low * (high / low) ** this.fraction();
  }

  pick<T>(choices: readonly T[]): T | undefined {
    return choices[Math.floor(this.fraction() * choices.length)];
  }
}
