import pMap from 'p-map';
import type { JobRef } from '../../model/head.ts';
import type { Platform } from '../../platform/platform.ts';
import { collect, tryWrite, write } from '../../store/core/access.ts';
import { listHeads, putHead } from '../../store/heads.ts';
import { readJobRows } from '../../store/job-rows.ts';
import { putPrompt } from '../../store/prompts.ts';
import { endCounting } from '../../store/quotas.ts';
import { continueRebooking, endRebooking, getRebooking } from '../../store/rebookings.ts';
import { awaitSchedulingRules, getSchedulingRules } from '../../store/scheduler-config.ts';
import { withRightOfWay } from '../commit.ts';
import { bookAsItStands } from './booking.ts';

/** One call stops here, well inside any function's timeout, and the row that it leaves brings another. */
const REBOOK_MS = 5000;
const JOBS_PER_BATCH = 50;
/** Jobs that hold anything meet on the quota's ledger, so more at once would only cancel each other. */
const JOBS_AT_ONCE = 4;

/**
 * Moves a job's booking to its namespace's present quota. The fence moves even if nothing else does: a pass reads the head
 * and then the namespace's quota, so one that has not heard of the change can commit nothing after this.
 */
async function rebookJob(platform: Platform, job: JobRef): Promise<void> {
  const rows = await readJobRows(platform, job, true);
  if (!rows) return;
  const { head, allocations } = rows;
  const { quota } = await getSchedulingRules(platform, job.namespace);
  const { booking, operations } = bookAsItStands(head.booking, quota, allocations);
  const woken = head.blocked ? [putPrompt(platform, head, { kind: 'again' })] : [];
  await write(platform, [putHead(head, { ...head, fence: head.fence + 1, booking }), ...operations, ...woken]);
}

/** Brings a namespace's jobs into line with a change of its quota, and then opens that quota to new work. */
export async function rebookNamespace(platform: Platform, namespace: string): Promise<void> {
  const until = platform.clock.now() + REBOOK_MS;
  const rebooking = await getRebooking(platform, namespace);
  if (!rebooking) return;
  await awaitSchedulingRules(platform);
  const rebook = (job: JobRef) => withRightOfWay(platform, job, () => rebookJob(platform, job));
  for (let { from } = rebooking; ; ) {
    const start = from === undefined ? undefined : { namespace, jobId: from };
    const heads = await collect(listHeads(platform, { namespace, from: start }), JOBS_PER_BATCH + 1);
    await pMap(heads.slice(0, JOBS_PER_BATCH), rebook, { concurrency: JOBS_AT_ONCE });
    from = heads[JOBS_PER_BATCH]?.jobId;
    if (from === undefined) break;
    if (platform.clock.now() >= until)
      return void (await tryWrite(platform, [continueRebooking(platform, rebooking, from)]));
  }
  const opened = rebooking.quota === undefined ? [] : [endCounting(platform, rebooking.quota, namespace)];
  await tryWrite(platform, [endRebooking(rebooking), ...opened]);
}
