import { readFileSync, readlinkSync } from 'node:fs';

/** USER_HZ, which Linux fixes at 100 for what /proc shows. */
export const TICKS_PER_SECOND = 100;

/** One process for all time: an ID alone can be reused, and a start time can recur after a reboot. */
export interface Identity {
  pid: number;
  boot: string;
  started: string;
}

export interface Status {
  pid: number;
  parent: number;
  group: number;
  session: number;
  started: string;
  cpuSeconds: number;
  systemSeconds: number;
}

export function readText(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}

export const BOOT = readText('/proc/sys/kernel/random/boot_id').trim();

/** The fields of /proc/PID/stat from the third on. The second is the command's name, which may hold anything. */
const statFields = (line: string): string[] => line.slice(line.lastIndexOf(')') + 2).split(' ');

/** Reads a line that the shim's `identify` printed. */
export function parseIdentity(line: string): Identity | undefined {
  const [, pid, boot, rest] = /^(\d+) (\S*) (.+)\n$/s.exec(line) ?? [];
  if (boot === undefined || rest === undefined || Number(pid) <= 1) return undefined;
  return { pid: Number(pid), boot, started: statFields(rest)[19] ?? '' };
}

/** A zombie counts as gone, as it holds nothing, unless it leads threads that live on. */
export function statusOf(pid: number): Status | undefined {
  const fields = statFields(readText(`/proc/${pid}/stat`));
  const started = fields[19];
  if (started === undefined || (fields[0] === 'Z' && Number(fields[17]) <= 1)) return undefined;
  const [user = 0, system = 0, childrenUser = 0, childrenSystem = 0] = fields.slice(11, 15).map(Number);
  const systemSeconds = (system + childrenSystem) / TICKS_PER_SECOND;
  const cpuSeconds = (user + childrenUser) / TICKS_PER_SECOND + systemSeconds;
  const [parent = 0, group = 0, session = 0] = fields.slice(1, 4).map(Number);
  return { pid, parent, group, session, started, cpuSeconds, systemSeconds };
}

/** When a process started, in milliseconds of the wall clock as it is now set. */
export const startedAt = ({ started }: Status): number =>
  Date.now() - 1000 * (Number.parseFloat(readText('/proc/uptime')) - Number(started) / TICKS_PER_SECOND);

/** What a process has open under a descriptor, such as `pipe:[123]`. */
export function openedAs(pid: number, descriptor: number): string | undefined {
  try {
    return readlinkSync(`/proc/${pid}/fd/${descriptor}`);
  } catch {
    return undefined;
  }
}

export const identityOf = ({ pid, started }: Status): Identity => ({ pid, boot: BOOT, started });

export const ownIdentity = (): Identity => ({
  pid: process.pid,
  boot: BOOT,
  started: statusOf(process.pid)?.started ?? '',
});

export const isAlive = (identity: Identity | undefined): boolean =>
  identity?.boot === BOOT && statusOf(identity.pid)?.started === identity.started;

export function residentBytes(pid: number): number {
  return Number(/^VmRSS:\s+(\d+)/m.exec(readText(`/proc/${pid}/status`))?.[1] ?? 0) * 1024;
}

/** A negative ID names a group. One that has just gone is no error. */
export function kill(pid: number, signal: string): void {
  // To the kernel, 0 and -1 mean whole sets of processes, and 1 is init.
  if (!(Math.abs(pid) > 1)) throw new RangeError(`${pid} is not a process that a task could have`);
  try {
    process.kill(pid, signal);
  } catch (error) {
    if (error instanceof TypeError) throw error;
  }
}
