import { execFile } from 'node:child_process';
import { rm } from 'node:fs/promises';
import { promisify } from 'node:util';
import { mountsWithin } from './mounts.ts';
import { unmountSecrets } from './secrets.ts';

/** Removes a directory that tasks have written to. It refuses while anything is mounted there that is not the agent's. */
export async function removeTree(path: string): Promise<void> {
  await unmountSecrets(path);
  const [mount] = await mountsWithin(path);
  if (mount) throw new Error(`something is still mounted at ${mount.path}; unmount it, and ${path} can go`);
  const remove = () => rm(path, { recursive: true, force: true });
  // A task may leave directories that not even their owner can write to, as Go's module cache does.
  await remove().catch(() => promisify(execFile)('chmod', ['-R', 'u+rwx', path]).then(remove, remove));
}
