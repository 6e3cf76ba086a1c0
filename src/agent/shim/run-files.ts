import { existsSync, type FSWatcher, statSync, watch } from 'node:fs';
import { join } from 'node:path';
import { type Identity, parseIdentity, readText } from './processes.ts';

/** The shim's files are polled this often while a run starts or ends, and where the host has run out of watches. */
export const QUICK_POLL_MS = 50;

/** What the shim has recorded of a run, and a way to wait for more. */
export class RunFiles {
  closed = false;
  wake = (): void => {};
  private watcher: FSWatcher | undefined;

  constructor(readonly directory: string) {
    try {
      this.watcher = watch(directory, () => this.wake()).on('error', () => this.wake());
    } catch {
      this.watcher = undefined;
    }
  }

  identity(name: 'lock' | 'task'): Identity | undefined {
    return parseIdentity(readText(join(this.directory, name)));
  }

  exitCode(): number | undefined {
    const code = /^(\d{1,3}) +\n/.exec(readText(join(this.directory, 'exit')))?.[1];
    return code === undefined ? undefined : Number(code);
  }

  exitedAt(): number | undefined {
    if (this.exitCode() === undefined) return undefined;
    return statSync(join(this.directory, 'exit'), { throwIfNoEntry: false })?.mtimeMs;
  }

  /** Whether the shim has written the last of the logs. */
  isDone(): boolean {
    return existsSync(join(this.directory, 'done'));
  }

  /** Waits until the run's files pass a test. It never settles once they are closed. */
  async until(condition: () => boolean, pollMs: number, limitMs = Number.POSITIVE_INFINITY): Promise<void> {
    const deadline = Date.now() + limitMs;
    while (this.closed || (!condition() && Date.now() < deadline)) {
      await new Promise<void>((resolve) => {
        const timer = this.closed ? undefined : setTimeout(resolve, this.watcher ? pollMs : QUICK_POLL_MS);
        this.wake = () => {
          clearTimeout(timer);
          resolve();
        };
      });
    }
  }

  close(): void {
    this.closed = true;
    this.watcher?.close();
    this.wake();
  }
}
