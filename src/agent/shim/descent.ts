import { join, resolve } from 'node:path';
import { isAlive, parseIdentity, readText, statusOf } from './processes.ts';
import { SHIM_NAME } from './script.ts';

/** Anyone can give a process a shim's command line, so the run's own record must name the process too. */
function isShimOf(dataDir: string, pid: number): boolean {
  const args = readText(`/proc/${pid}/cmdline`).split('\0');
  const directory = args.includes(SHIM_NAME) && args[args.indexOf(SHIM_NAME) + 1];
  if (!directory || !resolve(directory).startsWith(`${dataDir}/`)) return false;
  const recorded = parseIdentity(readText(join(resolve(directory), 'lock')));
  return recorded?.pid === pid && isAlive(recorded);
}

/**
 * Whether a process descends from a shim of this data directory, or from the agent, as a script check does. Unlike a
 * run's ID in the environment, descent is nothing that a stranger can claim. Init adopts anyone, so it does not count.
 */
export function descendsFromAgent(dataDir: string, pid: number): boolean {
  for (let each = pid; each > 1; each = statusOf(each)?.parent ?? 0) {
    if (each === process.pid || isShimOf(dataDir, each)) return true;
  }
  return false;
}
