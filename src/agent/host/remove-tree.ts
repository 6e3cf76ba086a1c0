import { execFile } from 'node:child_process';
import { readFile, realpath, rm } from 'node:fs/promises';
import { promisify } from 'node:util';
import { isWithin } from './confine.ts';

/** Where things are mounted, for this process. The kernel writes white space and backslashes in octal. */
async function mountPoints(): Promise<string[]> {
  const lines = (await readFile('/proc/self/mountinfo', 'utf8')).trimEnd().split('\n');
  return lines.map((line) =>
    (line.split(' ')[4] ?? '').replace(/\\([0-7]{3})/g, (_, octal: string) =>
      String.fromCharCode(Number.parseInt(octal, 8)),
    ),
  );
}

/** Removes a directory that tasks have written to. It refuses while anything is mounted there, which is not ours to touch. */
export async function removeTree(path: string): Promise<void> {
  const real = await realpath(path).catch(() => path);
  const mount = (await mountPoints()).find((point) => isWithin(real, point));
  if (mount) throw new Error(`something is still mounted at ${mount}; unmount it, and ${path} can go`);
  const remove = () => rm(path, { recursive: true, force: true });
  // A task may leave directories that not even their owner can write to, as Go's module cache does.
  await remove().catch(() => promisify(execFile)('chmod', ['-R', 'u+rwx', path]).then(remove, remove));
}
