import { lstat, readdir, stat } from 'node:fs/promises';
import type { TaskDirectories } from '../drivers/driver.ts';
import { codeOf, messageOf } from '../log.ts';
import type { HookFactory } from '../task/hook.ts';
import { openInside } from './confine.ts';
import { mountsWithin, runMountTool } from './mounts.ts';

/** The name of the agent's own mounts, which are the only ones that it unmounts. */
const SOURCE = 'drover-secrets';
/** What `mount` says where even root may not mount, as in most containers. */
const REFUSED = /permission denied|not permitted|superuser|cannot mount .* read-only|unknown filesystem/i;

/** Keeps each task's `secrets/` in memory, where the agent may mount. It can hold as much as the task's `memory`. */
export const secretsHook: HookFactory = () => {
  let mayMount = process.getuid?.() === 0;
  return ({ directories, task }) => ({
    async prestart() {
      if (mayMount && (await mountSecrets(directories, task.Resources.MemoryMB)) === 'refused') mayMount = false;
    },
  });
};

async function mountSecrets(directories: TaskDirectories, megabytes: number): Promise<'done' | 'refused'> {
  // An earlier run may have left a link here, which is for the driver to refuse.
  if (!(await lstat(directories.secrets)).isDirectory()) return 'done';
  const { handle, pinned } = await openInside(directories.root, directories.secrets);
  try {
    const isMounted = (await handle.stat()).dev !== (await stat(directories.task)).dev;
    // A mount would hide what the task wrote under an agent that made none.
    if (isMounted || (await readdir(pinned)).length > 0) return 'done';
    const options = `size=${megabytes}m,mode=0700,nosuid,nodev`;
    await runMountTool('mount', ['--types', 'tmpfs', '--options', options, SOURCE, pinned]);
    return 'done';
  } catch (error) {
    if (codeOf(error) === 'ENOENT' || REFUSED.test(messageOf(error))) return 'refused';
    throw error;
  } finally {
    await handle.close();
  }
}

/** Discards every `secrets/` that the agent has mounted below a path. */
export async function unmountSecrets(path: string): Promise<void> {
  const mounted = async () => (await mountsWithin(path)).filter(({ source }) => source === SOURCE);
  const points = (await mounted()).map((mount) => mount.path);
  if (points.length === 0) return;
  // A lazy unmount succeeds even while someone's shell stands in the directory.
  await runMountTool('umount', ['--lazy', ...points]).catch(async (error: unknown) => {
    if ((await mounted()).length > 0) throw error;
  });
}
