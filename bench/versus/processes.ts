import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';

/** The benchmark has a process namespace to itself, so every other process in it is one that it started. */

const read = (pid: number, file: string): string => {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch {
    return '';
  }
};

export function ourProcesses(): number[] {
  if (process.ppid > 1) throw new Error('the comparison must run in a process namespace of its own');
  const pids = readdirSync('/proc').map(Number).filter(Number.isInteger);
  return pids.filter((pid) => pid > 1 && pid !== process.pid);
}

export const isTask = (pid: number): boolean => read(pid, 'cmdline').startsWith('/bin/sleep\0');

/** In MiB. `Pss` divides shared pages among their users, so it can be added up. */
export const memoryOf = (pid: number, kind: 'Rss' | 'Pss'): number =>
  Number(new RegExp(`^${kind}:\\s+(\\d+)`, 'm').exec(read(pid, 'smaps_rollup'))?.[1] ?? 0) / 1024;

export function killOurProcesses(): void {
  for (const pid of ourProcesses()) {
    try {
      process.kill(pid, 'SIGKILL');
    } catch {
      // It has ended by itself.
    }
  }
}

/** Nomad mounts a tmpfs for each task's secrets. */
export function unmountUnder(directory: string): void {
  const points = read(process.pid, 'mounts')
    .split('\n')
    .map((line) => line.split(' ')[1] ?? '');
  const ours = points.filter((point) => point.startsWith(`${directory}/`));
  if (ours.length > 0) execFileSync('umount', ours.reverse());
}
