import pMap from 'p-map';
import { RUN_RETENTION_MS, type Run } from '../../model/run.ts';
import type { Platform } from '../../platform/platform.ts';
import type { Operation } from '../../platform/table.ts';
import { getAllocation } from '../../store/allocations.ts';
import { collect, tryWrite, write } from '../../store/core/access.ts';
import { perWorker } from '../../store/core/per-worker.ts';
import { deleteLogs } from '../../store/log-archives.ts';
import { deleteRun, listRunsByEnd, placeAfter } from '../../store/runs.ts';
import { expiredSessions } from '../exec/sessions.ts';
import { expiredAuditEntries } from './audit.ts';
import { rememberAuditDays } from './audit-retention.ts';

const MINUTE_MS = 60_000;
/** Minutes are counted by the clock, so the others read nothing, and a missed one only delays. */
const SWEEP_EVERY_MINUTES = 60;
/** These keep a sweep to a few seconds. A run costs two calls for its logs besides. */
const MAX_SWEPT = 2000;
const MAX_SWEPT_RUNS = 1000;
const DELETES_AT_ONCE = 16;
/** A pass that has left an allocation's logs to its record commits long before this has passed. */
const GRACE_MS = 10 * MINUTE_MS;

/** A worker whose sweep was cut short goes on at its next minute, or a busy cluster would outgrow its sweeps. */
const sweeps = perWorker(() => ({ isBehind: false, hasRemembered: false }));

/** Logs go first, since nothing else would lead to them. Those of an allocation that is still there go when it does. */
async function expireRun(platform: Platform, run: Run): Promise<void> {
  const allocId = run.kind === 'allocation' ? run.allocation?.id : undefined;
  if (allocId && !(await getAllocation(platform, run, allocId))) await deleteLogs(platform, allocId);
  await tryWrite(platform, [deleteRun(run)]);
}

async function sweepRuns(platform: Platform): Promise<boolean> {
  const upTo = placeAfter(platform.clock.now() - RUN_RETENTION_MS - GRACE_MS);
  const expired = await collect(listRunsByEnd(platform, { since: 0, upTo }, false), MAX_SWEPT_RUNS);
  await pMap(expired, (run) => expireRun(platform, run), { concurrency: DELETES_AT_ONCE });
  return expired.length === MAX_SWEPT_RUNS;
}

async function sweepRows(platform: Platform, expired: (platform: Platform, limit: number) => Promise<Operation[]>) {
  const deletions = await expired(platform, MAX_SWEPT);
  await pMap(deletions, (each) => write(platform, [each]), { concurrency: DELETES_AT_ONCE });
  return deletions.length === MAX_SWEPT;
}

/** Deletes the audit entries, exec sessions and runs that have expired. To be called once a minute. */
export async function sweepExpired(platform: Platform): Promise<void> {
  const state = sweeps(platform);
  // A deploy starts new workers, so a new setting is stored within a minute of it.
  if (!state.hasRemembered) await rememberAuditDays(platform);
  state.hasRemembered = true;
  if (!state.isBehind && Math.floor(platform.clock.now() / MINUTE_MS) % SWEEP_EVERY_MINUTES !== 0) return;
  state.isBehind = false;
  const cutShort = await Promise.all([
    sweepRows(platform, expiredAuditEntries),
    sweepRows(platform, expiredSessions),
    sweepRuns(platform),
  ]);
  state.isBehind = cutShort.includes(true);
}
