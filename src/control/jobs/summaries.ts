import pMap from 'p-map';
import type { Head, JobRef, Summary } from '../../model/head.ts';
import type { Job } from '../../model/job.ts';
import { summarise } from '../../model/job-status.ts';
import type { Platform } from '../../platform/platform.ts';
import { tryWrite, write } from '../../store/core/access.ts';
import { checkNoHead, getHead, listHeads } from '../../store/heads.ts';
import { putPrompt } from '../../store/prompts.ts';
import { deleteReports, getReports, readHeadAndReports } from '../../store/reports.ts';
import { getSpec } from '../../store/specs.ts';
import { commit, inSteps, type Operator } from '../commit.ts';
import { readJobView } from './job-view.ts';
import { onJob } from './jobs.ts';

/** A job is counted again once its reports have paused for this long, unless a pass has come anyway. */
export const RECOUNT_AFTER_SECONDS = 2;
/** So few allocations are read for a unit or two, which is not worth a pass to save. */
const FEW_ALLOCATIONS = 8;
const WRITES_AT_ONCE = 32;

export interface Summarised {
  head: Head;
  job: Job;
  summary: Omit<Summary, 'reports'>;
}

/** A job's summary: the one in its head if no agent has reported since, and otherwise counted from the records. */
export async function summaryOf(platform: Platform, head: Head): Promise<Summarised | undefined> {
  if (head.purged) return undefined;
  const { summary } = head;
  const stands = summary !== undefined && summary.reports === (await getReports(platform, head));
  const job = stands && (await getSpec(platform, head));
  if (job) return { head, job, summary };
  const view = await readJobView(platform, head);
  return view && { head: view.head, job: view.job, summary: summarise(view) };
}

export async function readSummary(platform: Platform, ref: JobRef): Promise<Summarised | undefined> {
  const head = await getHead(platform, ref);
  return head && summaryOf(platform, head);
}

const allocationsIn = ({ groups }: Summary): number =>
  groups.flatMap(([_name, _queued, ...placed]) => placed).reduce((sum, count) => sum + count, 0);

/** Prompts a pass if the report that made this count is still the last, and has left the job without a summary. */
export async function recount(platform: Platform, job: JobRef, count: number): Promise<void> {
  const { head, reports } = await readHeadAndReports(platform, job);
  if (reports !== count) return;
  if (!head) {
    // The job was collected between its last report and the counting of it.
    await tryWrite(platform, [checkNoHead(job), deleteReports(job)]);
    return;
  }
  const { summary, purged } = head;
  if (purged || (summary && (summary.reports === reports || allocationsIn(summary) <= FEW_ALLOCATIONS))) return;
  await write(platform, [putPrompt(platform, job, { kind: 'again' })]);
}

/** `system reconcile summaries`: every job is counted again, by a pass. */
export async function recountAll(caller: Operator): Promise<void> {
  const operator = inSteps(caller, { code: 'system.reconcile-summaries' });
  const { platform } = operator;
  const prompt = (head: Head) =>
    commit(operator, onJob('recount', head), async () => ({
      operations: [putPrompt(platform, head, { kind: 'again' })],
      result: undefined,
    }));
  await pMap(listHeads(platform), prompt, { concurrency: WRITES_AT_ONCE });
}
