import { readdirSync, readFileSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';

/** USER_HZ, which Linux fixes at 100 for what /proc shows. */
const TICKS_PER_SECOND = 100;
/** How many processes a scan reads before it lets other work run. */
const SCAN_BATCH = 200;

/** Every process of a run inherits this, so that one which has left the session can still be found. */
export const RUN_VARIABLE = 'DROVER_RUN_ID';

/** One process for all time: an ID alone can be reused, and a start time can recur after a reboot. */
export interface Identity {
  pid: number;
  boot: string;
  started: string;
}

interface Status {
  pid: number;
  group: number;
  session: number;
  started: string;
  cpuSeconds: number;
}

export function readText(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}

const BOOT = readText('/proc/sys/kernel/random/boot_id').trim();

/** The fields of /proc/PID/stat from the third on. The second is the command's name, which may hold anything. */
const statFields = (line: string): string[] => line.slice(line.lastIndexOf(')') + 2).split(' ');

/** Reads a line that the shim's `identify` printed. */
export function parseIdentity(line: string): Identity | undefined {
  const [, pid, boot, rest] = /^(\d+) (\S*) (.+)\n$/s.exec(line) ?? [];
  if (boot === undefined || rest === undefined || Number(pid) <= 1) return undefined;
  return { pid: Number(pid), boot, started: statFields(rest)[19] ?? '' };
}

/** A zombie counts as gone, as it holds nothing, unless it leads threads that live on. */
function statusOf(pid: number): Status | undefined {
  const fields = statFields(readText(`/proc/${pid}/stat`));
  const started = fields[19];
  if (started === undefined || (fields[0] === 'Z' && Number(fields[17]) <= 1)) return undefined;
  const ticks = fields.slice(11, 15).reduce((sum, field) => sum + Number(field), 0);
  return { pid, group: Number(fields[2]), session: Number(fields[3]), started, cpuSeconds: ticks / TICKS_PER_SECOND };
}

export const ownIdentity = (): Identity => ({
  pid: process.pid,
  boot: BOOT,
  started: statusOf(process.pid)?.started ?? '',
});

export const isAlive = (identity: Identity | undefined): boolean =>
  identity?.boot === BOOT && statusOf(identity.pid)?.started === identity.started;

interface Seen extends Status {
  runId: string | undefined;
}

const runPattern = new RegExp(`(?:^|\0)${RUN_VARIABLE}=([^\0]+)`);
let lastScan = new Map<number, Seen>();
let pendingScan: Promise<Seen[]> | undefined;
let runningScan: Promise<unknown> = Promise.resolve();

async function scanNow(): Promise<Seen[]> {
  const seen = new Map<number, Seen>();
  const pids = readdirSync('/proc').map(Number).filter(Number.isInteger);
  for (const [position, pid] of pids.entries()) {
    if (position % SCAN_BATCH === SCAN_BATCH - 1) await nextTurn();
    const status = statusOf(pid);
    if (!status) continue;
    const known = lastScan.get(pid);
    const runId =
      known?.started === status.started ? known.runId : runPattern.exec(readText(`/proc/${pid}/environ`))?.[1];
    seen.set(pid, { ...status, runId });
  }
  lastScan = seen;
  return [...seen.values()];
}

/** A scan that begins after the call. Callers share one, so that many tasks ending at once cost little more than one. */
function scan(): Promise<Seen[]> {
  pendingScan ??= runningScan.then(async () => {
    await nextTurn();
    pendingScan = undefined;
    const result = scanNow();
    runningScan = result.catch(() => undefined);
    return result;
  });
  return pendingScan;
}

/**
 * The live processes of a run: any that carry its ID, and its leader's group and session. Those two are named by the
 * leader's process ID, which the kernel gives to a stranger once all of them have gone. So unless the caller has
 * `watched` the run since its leader was alive, they count only if one of their members carries the run's ID.
 */
export async function processesOf(runId: string, leader: Identity, watched: boolean): Promise<Status[]> {
  if (leader.boot !== BOOT) return [];
  const all = await scan();
  const isMarked = (each: Seen) => each.runId === runId;
  const isMember = (each: Seen) => each.group === leader.pid || each.session === leader.pid;
  const reused = all.some(({ pid, started }) => pid === leader.pid && started !== leader.started);
  const membersAreOurs = !reused && (watched || all.some((each) => isMember(each) && isMarked(each)));
  return all.filter((each) => isMarked(each) || (membersAreOurs && isMember(each)));
}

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
