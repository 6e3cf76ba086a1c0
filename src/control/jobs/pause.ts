import type { JobRef } from '../../model/head.ts';
import { isPeriodic } from '../../model/job-kind.ts';
import { advance, putHead } from '../../store/heads.ts';
import { putPrompt } from '../../store/prompts.ts';
import type { Operator } from '../commit.ts';
import { Rejection } from '../rejection.ts';
import { requireJob } from './job-view.ts';
import { type Accepted, commitJob, onJob } from './jobs.ts';

/** Pauses or resumes a schedule. The flag is the head's and not a version's, so that a deploy does not undo it. */
export function setPaused(operator: Operator, ref: JobRef, paused: boolean): Promise<Accepted> {
  const { platform } = operator;
  return commitJob(operator, onJob(paused ? 'pause' : 'resume', ref), async () => {
    const { head: read, job } = await requireJob(platform, ref);
    const refusal = (reason: string) => new Rejection('invalid', `job "${ref.jobId}" ${reason}`);
    if (!isPeriodic(job)) throw refusal('has no schedule of its own');
    if (!paused && read.stop) throw refusal('is stopped; run it first');
    if (!paused && !job.Periodic?.Enabled) throw refusal('has enabled = false in its periodic block');
    if (paused === Boolean(read.paused)) return { head: read, operations: [] };

    const now = platform.clock.now();
    // The times that passed meanwhile are neither owed nor missed.
    const launchedUpTo = paused ? read.launchedUpTo : Math.max(read.launchedUpTo ?? 0, now);
    const head = { ...advance(read, now), paused: paused || undefined, launchedUpTo };
    return { head, operations: [putHead(read, head), putPrompt(platform, head, { kind: 'again' })] };
  });
}
