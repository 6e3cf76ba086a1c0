import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, rmdirSync } from 'node:fs';
import { join } from 'node:path';

const CGROUP_ROOT = '/sys/fs/cgroup';
/** Data directories lie at most this far below a test's directory. */
const MAX_DEPTH = 6;
/** A killed process leaves its cgroup a moment after it has left /proc. */
const MAX_REMOVE_ATTEMPTS = 200;

function subdirectories(path: string): string[] {
  try {
    return readdirSync(path, { withFileTypes: true }).flatMap((entry) => (entry.isDirectory() ? entry.name : []));
  } catch {
    return [];
  }
}

function allocationsBelow(path: string, depth = 0): string[] {
  if (path.endsWith('/alloc')) return subdirectories(path);
  return depth > MAX_DEPTH ? [] : subdirectories(path).flatMap((name) => allocationsBelow(join(path, name), depth + 1));
}

/** The cgroups of the allocations whose files are below a directory. */
export function cgroupsOf(directory: string): string[] {
  const below = (path: string) => subdirectories(path).map((name) => join(path, name));
  const runs = [CGROUP_ROOT, ...below(CGROUP_ROOT)].flatMap((top) => below(join(top, 'drover'))).flatMap(below);
  const allocations = runs.length > 0 ? allocationsBelow(directory) : [];
  return runs.filter((path) => allocations.some((id) => path.includes(`/${id}.`)));
}

export const mountsBelow = (directory: string): string[] =>
  readFileSync('/proc/self/mountinfo', 'utf8')
    .split('\n')
    .map((line) => (line.split(' ')[4] ?? '').replaceAll('\\040', ' '))
    .filter((point) => point.startsWith(`${directory}/`));

function tryToRemove(path: string): boolean {
  try {
    rmdirSync(path);
    return true;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== 'EBUSY';
  }
}

function killMembers(cgroup: string): void {
  try {
    const members = readFileSync(join(cgroup, 'cgroup.procs'), 'utf8').split('\n').map(Number);
    for (const pid of members.filter((each) => each > 1)) process.kill(pid, 'SIGKILL');
  } catch {
    // The process or the cgroup has gone by itself.
  }
}

/** Removes the mounts and cgroups that agents which ran as root, and were killed, have left for a test's directory. */
export function removeKernelTraces(directory: string): void {
  for (const cgroup of cgroupsOf(directory)) {
    for (let attempt = 0; !tryToRemove(cgroup) && attempt < MAX_REMOVE_ATTEMPTS; attempt++) {
      killMembers(cgroup);
      spawnSync('sleep', ['0.01']);
    }
    for (const parent of ['..', '../..']) tryToRemove(join(cgroup, parent));
  }
  const mounts = mountsBelow(directory).reverse();
  if (mounts.length > 0) spawnSync('umount', ['--lazy', ...mounts]);
}
