import type { JobRef } from '../../model/head.ts';
import { isBatchType, isParent } from '../../model/job-kind.ts';
import type { Run } from '../../model/run.ts';
import type { Platform } from '../../platform/platform.ts';
import { jobNotFound, readJobView } from '../jobs/job-view.ts';
import { Rejection } from '../rejection.ts';
import { endedLaunch, openLaunch } from './launch-runs.ts';
import { launchRecord } from './runs.ts';

/** How a batch job's current version stands or ended, judged as a launch is. `index` rises until it has ended. */
export async function readOutcome(platform: Platform, ref: JobRef): Promise<{ run: Run; index: number }> {
  const view = await readJobView(platform, ref);
  if (!view) {
    const run = await launchRecord(platform, ref);
    if (!run) throw jobNotFound();
    return { run, index: platform.clock.now() * 1000 };
  }
  const { head, job, failures } = view;
  if (isParent(job) || !isBatchType(head.type))
    throw new Rejection('invalid', `job "${ref.jobId}" has no outcome: only batch jobs and launches end`);
  const allocations = view.allocations.filter(({ version }) => version === head.version);
  const run =
    head.status === 'dead'
      ? await endedLaunch(platform, { head, job, allocations }, failures)
      : openLaunch(head, allocations, failures);
  return { run, index: head.modifyIndex };
}
