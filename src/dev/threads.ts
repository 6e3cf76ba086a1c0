import { Worker } from 'node:worker_threads';
import type { Platform } from '../platform/platform.ts';
import { FUNCTIONS } from '../platform/topology.ts';
import type { PlatformCall, ThreadData } from './thread.ts';
import { ThreadLink } from './thread-link.ts';

/** A handler gives up by itself at its timeout. One that is this much later still is stuck in a computation. */
const OVERRUN_MS = 1000;

/** The thread ran out of memory or time, and took its invocations with it. */
export class ThreadDied extends Error {}

interface Thread {
  worker: Worker;
  link: ThreadLink<unknown, PlatformCall>;
  invocations: number;
}

/**
 * Runs a function apart from the main thread, within its memory and timeout, as Lambda does. A job that is too much for
 * it then costs a thread, and delays no heartbeat. Threads start when they are first needed.
 */
export class FunctionThreads {
  private readonly threads = new Set<Thread>();

  constructor(
    /** The URL of `thread.ts`. */
    private readonly entry: string,
    private readonly platform: Platform,
    private readonly name: ThreadData['droverFunction'],
    private readonly most: number,
  ) {}

  async invoke<Result>(event: unknown): Promise<Result> {
    const [idlest] = [...this.threads].sort((a, b) => a.invocations - b.invocations);
    const thread = idlest && (idlest.invocations === 0 || this.threads.size >= this.most) ? idlest : this.start();
    const { timeoutSeconds } = FUNCTIONS[this.name];
    const overrun = () => this.end(thread, `it took more than ${timeoutSeconds} s`);
    const timer = setTimeout(overrun, timeoutSeconds * 1000 + OVERRUN_MS);
    thread.invocations++;
    try {
      return (await thread.link.call(event)) as Result;
    } finally {
      thread.invocations--;
      clearTimeout(timer);
    }
  }

  /** Starts a thread ahead of the first invocation. */
  warm(): void {
    if (this.threads.size === 0) this.start();
  }

  async close(): Promise<void> {
    await Promise.all([...this.threads].map((thread) => this.end(thread, 'drover dev is stopping')));
  }

  private start(): Thread {
    const { platform, name } = this;
    const { secrets: _, ...settings } = platform.settings;
    const worker = new Worker(new URL(this.entry), {
      workerData: { droverFunction: name, settings } satisfies ThreadData,
      resourceLimits: { maxOldGenerationSizeMb: FUNCTIONS[name].memoryMb },
    });
    const answer = ({ part, method, args }: PlatformCall) => {
      if (!this.threads.has(thread)) throw new ThreadDied('the thread has ended');
      return Reflect.apply(Reflect.get(platform[part], method), platform[part], args);
    };
    const thread: Thread = { worker, link: new ThreadLink(worker, answer), invocations: 0 };
    worker.on('error', (error: Error) => this.end(thread, error.message));
    worker.on('exit', () => this.end(thread, 'it exited'));
    this.threads.add(thread);
    return thread;
  }

  private async end(thread: Thread, cause: string): Promise<void> {
    if (!this.threads.delete(thread)) return;
    thread.link.break(new ThreadDied(`the ${this.name} worker was stopped: ${cause}`));
    await thread.worker.terminate();
  }
}
