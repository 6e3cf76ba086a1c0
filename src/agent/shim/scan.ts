import { readdirSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { readText, type Status, statusOf } from './processes.ts';

/** How many processes a scan reads before it lets other work run. */
const SCAN_BATCH = 200;

/** Every process of a run inherits this, so that one which has left the session can still be found. */
export const RUN_VARIABLE = 'DROVER_RUN_ID';

export interface Seen extends Status {
  runId: string | undefined;
}

/** The host's live processes. */
export interface Scan {
  all: Seen[];
  byId: ReadonlyMap<number, Seen>;
  byParent: ReadonlyMap<number, Seen[]>;
}

const runPattern = new RegExp(`(?:^|\0)${RUN_VARIABLE}=([^\0]+)`);
let lastScan = new Map<number, Seen>();
let pendingScan: Promise<Scan> | undefined;
let runningScan: Promise<unknown> = Promise.resolve();

async function scanNow(): Promise<Scan> {
  const byId = new Map<number, Seen>();
  const byParent = new Map<number, Seen[]>();
  const pids = readdirSync('/proc').map(Number).filter(Number.isInteger);
  for (const [position, pid] of pids.entries()) {
    if (position % SCAN_BATCH === SCAN_BATCH - 1) await nextTurn();
    const status = statusOf(pid);
    if (!status) continue;
    const known = lastScan.get(pid);
    const runId =
      known?.started === status.started ? known.runId : runPattern.exec(readText(`/proc/${pid}/environ`))?.[1];
    const seen = { ...status, runId };
    byId.set(pid, seen);
    const siblings = byParent.get(seen.parent);
    if (siblings) siblings.push(seen);
    else byParent.set(seen.parent, [seen]);
  }
  lastScan = byId;
  return { all: [...byId.values()], byId, byParent };
}

/** A scan that begins after the call. Callers share one, so that many tasks ending at once cost little more than one. */
export function scan(): Promise<Scan> {
  pendingScan ??= runningScan.then(async () => {
    await nextTurn();
    pendingScan = undefined;
    const result = scanNow();
    runningScan = result.catch(() => undefined);
    return result;
  });
  return pendingScan;
}

/** Some processes, and all that descend from them. */
export function withDescendants({ byParent }: Scan, roots: Seen[]): Seen[] {
  const found = new Set(roots);
  for (const { pid } of found) for (const child of byParent.get(pid) ?? []) found.add(child);
  return [...found];
}
