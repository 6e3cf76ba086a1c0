import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { ROOT } from '../scripts/bundles.ts';
import { removeKernelTraces } from '../test/support/kernel-traces.ts';

/** Under the project, since the system's temporary directory may be in memory. */
export async function inScratch<T>(work: (directory: string) => Promise<T>): Promise<T> {
  await mkdir(join(ROOT, '.cache'), { recursive: true });
  const directory = await mkdtemp(join(ROOT, '.cache', 'bench-'));
  try {
    return await work(directory);
  } finally {
    removeKernelTraces(directory);
    await rm(directory, { recursive: true, force: true });
  }
}
