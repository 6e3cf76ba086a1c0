import { isDeepStrictEqual } from 'node:util';
import pMap from 'p-map';
import type { Evaluation } from '../../model/evaluation.ts';
import { summarise } from '../../model/job-status.ts';
import type { Ledger } from '../../model/node.ts';
import { checkRecords, PROMISES, type Records, type Violation } from '../../model/promises.ts';
import type { Platform } from '../../platform/platform.ts';
import { listBlocked } from '../../store/blocked.ts';
import { untilFresh } from '../../store/core/access.ts';
import { collect } from '../../store/core/listing.ts';
import { listEvaluations } from '../../store/evaluations.ts';
import { listHeads } from '../../store/heads.ts';
import { type JobRows, readJobRows } from '../../store/job-rows.ts';
import { readAllLedgers } from '../../store/ledgers.ts';
import { readNodeRows } from '../../store/nodes.ts';
import { reviewHold } from '../dependencies/hold.ts';
import { rehearse } from '../jobs/dry-run.ts';
import { viewOf } from '../jobs/job-view.ts';
import { checkQueues } from '../jobs/queue/check.ts';
import { readQuotaRecords } from '../quotas/records.ts';
import { glanceAtVolume, listVolumes } from '../volumes/reads.ts';
import { readGangRecords } from './gangs/reservations.ts';
import { stateOf } from './job-state.ts';

const READS_AT_ONCE = 16;
/** A live cluster gives no snapshot, so only what every one of several readings shows is reported. */
const READINGS = 4;
const PAUSE_MS = 1000;

export async function readRecords(platform: Platform): Promise<Omit<Records, 'jobs'> & { jobs: JobRows[] }> {
  const options = { concurrency: READS_AT_ONCE };
  const jobs = await pMap(listHeads(platform), (head) => readJobRows(platform, head), options);
  const readNode = async (ledger: Ledger) => {
    const { node, claims, strays } = await readNodeRows(platform, ledger.nodeId);
    return node ? [{ node, ledger, claims, strays }] : [];
  };
  const nodes = await pMap(await readAllLedgers(platform), readNode, options);
  const evaluations: Evaluation[] = [];
  for await (const each of listEvaluations(platform))
    if (each.status === 'pending' || each.status === 'blocked') evaluations.push(each);
  return {
    jobs: jobs.flatMap((job) => job ?? []),
    nodes: nodes.flat(),
    blocked: await collect(listBlocked(platform)),
    evaluations,
    volumes: await pMap(
      listVolumes(platform),
      async (volume) => ({ volume, ...(await glanceAtVolume(platform, volume)) }),
      options,
    ),
    quotas: await readQuotaRecords(platform),
    gangs: await readGangRecords(platform),
  };
}

/** With nothing pending, a pass should find nothing to do. This holds once messages in flight have arrived. */
async function idleWork(platform: Platform, rows: JobRows): Promise<Violation[]> {
  const { head, prompts } = rows;
  if (prompts.length > 0 || head.queued) return [];
  const now = Math.min(platform.clock.now(), (head.timerAt ?? Number.POSITIVE_INFINITY) - 1);
  const { steps, unplaced } = await untilFresh(platform, async () =>
    rehearse(platform, await stateOf(platform, await reviewHold(platform, rows), []), now),
  );
  const problems = [
    // A placement that would follow or preempt another does not fit yet.
    steps.some((step) => step.kind === 'place' && (step.room.follows.length === 0 || !head.blocked)) &&
      'an allocation that fits is not placed',
    steps.some((step) => step.kind === 'change') && 'an allocation is not as the job and its node call for',
    unplaced.length > 0 && !head.blocked && 'an allocation waits, and the job is not blocked',
  ];
  return problems.flatMap((problem) =>
    problem ? { promise: PROMISES.work, detail: `job ${head.jobId}: ${problem}` } : [],
  );
}

/** A stored summary that a list would show must be what the records add up to. */
async function falseSummary(platform: Platform, rows: JobRows): Promise<Violation[]> {
  const { head, prompts, reports } = rows;
  if (head.purged || prompts.length > 0 || head.summary?.reports !== reports) return [];
  const counted = { ...summarise(await untilFresh(platform, () => viewOf(platform, rows))), reports };
  if (isDeepStrictEqual(head.summary, counted)) return [];
  const detail = `job ${head.jobId} has a summary of ${JSON.stringify(head.summary)} and records for ${JSON.stringify(counted)}`;
  return [{ promise: PROMISES.numbers, detail }];
}

/** Checks the promises by one reading, for a cluster that is at rest. */
export async function checkAtRest(platform: Platform) {
  const records = await readRecords(platform);
  const ofJob = async (rows: JobRows) => [...(await idleWork(platform, rows)), ...(await falseSummary(platform, rows))];
  const idle = await pMap(records.jobs, ofJob, { concurrency: READS_AT_ONCE });
  const allocations = records.jobs.reduce((sum, job) => sum + job.allocations.length, 0);
  return {
    violations: [...checkRecords(records), ...idle.flat(), ...(await checkQueues(platform, records.jobs))],
    checked: { jobs: records.jobs.length, nodes: records.nodes.length, allocations },
  };
}

export async function checkCluster(platform: Platform): ReturnType<typeof checkAtRest> {
  let result = await checkAtRest(platform);
  for (let reading = 1; reading < READINGS && result.violations.length > 0; reading++) {
    await platform.clock.sleep(PAUSE_MS);
    const seen = new Set(result.violations.map(({ detail }) => detail));
    const next = await checkAtRest(platform);
    result = { ...next, violations: next.violations.filter(({ detail }) => seen.has(detail)) };
  }
  return result;
}
