import type { Clock } from '../../../src/runtime/clock.ts';

interface Event {
  at: number;
  order: number;
  run: (() => void) | undefined;
}

const isBefore = (a: Event, b: Event): boolean => a.at < b.at || (a.at === b.at && a.order < b.order);

/** Node runs a tick that a microtask has asked for once no microtask is left. It costs less than a turn of the event loop. */
const afterMicrotasks = (resolve: () => void): void => queueMicrotask(() => process.nextTick(resolve));

/** Virtual time. One event runs at a time, with all the promises that it settles, so a run can be replayed. */
export class Timeline {
  /** Called before each event. */
  onEvent: (() => void) | undefined;
  private readonly heap: Event[] = [];
  private order = 0;

  constructor(public now: number) {}

  /** Returns what cancels it. */
  after(ms: number, run: () => void): () => void {
    const event: Event = { at: this.now + Math.max(0, ms), order: this.order++, run };
    let at = this.heap.length;
    for (let parent = this.heap[(at - 1) >> 1]; parent && isBefore(event, parent); parent = this.heap[(at - 1) >> 1]) {
      this.heap[at] = parent;
      at = (at - 1) >> 1;
    }
    this.heap[at] = event;
    return () => {
      event.run = undefined;
    };
  }

  sleep(ms: number, signal?: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      if (signal?.aborted) return resolve();
      const wake = () => {
        cancel();
        signal?.removeEventListener('abort', wake);
        resolve();
      };
      const cancel = this.after(ms, wake);
      signal?.addEventListener('abort', wake);
    });
  }

  clock(skewMs = 0): Clock {
    return { now: () => Math.floor(this.now + skewMs), sleep: (ms, signal) => this.sleep(ms, signal) };
  }

  /** Runs events until the test passes or the time is up, and returns whether it passed. */
  async run(ms: number, test: () => boolean = () => false): Promise<boolean> {
    const end = this.now + ms;
    for (await new Promise(setImmediate); !test(); ) {
      const [event] = this.heap;
      if (!event || event.at > end) {
        this.now = end;
        return false;
      }
      this.dropFirst();
      if (!event.run) continue;
      this.now = event.at;
      this.onEvent?.();
      event.run();
      await new Promise<void>(afterMicrotasks);
    }
    return true;
  }

  /** Runs events until the work is done. */
  async finish<T>(work: Promise<T>, withinMs: number): Promise<T> {
    let settled = false;
    const settle = () => {
      settled = true;
    };
    work.then(settle, settle);
    if (!(await this.run(withinMs, () => settled))) throw new Error(`not done after ${withinMs} ms of virtual time`);
    return work;
  }

  private dropFirst(): void {
    const { heap } = this;
    const last = heap.pop();
    if (!last || heap.length === 0) return;
    let at = 0;
    for (;;) {
      const [left, right] = [heap[2 * at + 1], heap[2 * at + 2]];
      const child = left && right && isBefore(right, left) ? right : left;
      if (!child || isBefore(last, child)) break;
      heap[at] = child;
      at = 2 * at + (child === left ? 1 : 2);
    }
    heap[at] = last;
  }
}
