import { chmodSync, mkdtempSync, realpathSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { removeKernelTraces } from './kernel-traces.ts';
import { killProcessesIn, PATIENCE } from './processes.ts';

/** A temporary directory. `remove` first clears it of processes, mounts and cgroups, as does the exit of this process. */
export function makeScratch() {
  const directory = realpathSync(mkdtempSync(join(tmpdir(), 'drover-test-')));
  // A task that runs as another user has to reach its own directory.
  chmodSync(directory, 0o711);
  const sweep = () => killProcessesIn(directory);
  const atExit = () => {
    sweep();
    removeKernelTraces(directory);
  };
  process.on('exit', atExit);
  return {
    directory,
    async remove() {
      await vi.waitUntil(() => !sweep(), PATIENCE);
      process.off('exit', atExit);
      removeKernelTraces(directory);
      await rm(directory, { recursive: true, force: true, maxRetries: 3 });
    },
  };
}

/** A temporary directory that goes when the running test ends. */
export function scratchForTest(): string {
  const { directory, remove } = makeScratch();
  onTestFinished(remove);
  return directory;
}
