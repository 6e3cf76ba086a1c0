import type { Allocation } from '../../model/allocation.ts';
import type { JobRef } from '../../model/head.ts';
import { isBatchType, isParent } from '../../model/job-kind.ts';
import { familyOf } from '../../model/launch.ts';
import { stagesOf } from '../../scheduler/dependencies.ts';
import { isRetried } from '../../scheduler/reconcile/reschedule.ts';
import { advance } from '../../store/heads.ts';
import { type JobRows, readJobRows } from '../../store/job-rows.ts';
import { wordDependencies } from '../../wording/dependencies.ts';
import type { Operator } from '../commit.ts';
import { Rejection } from '../rejection.ts';
import { currentSpec, jobNotFound } from './job-view.ts';
import { type Accepted, checkOpenForJobs, commitJob, onJob } from './jobs.ts';
import { withEvaluation } from './new-version.ts';

export interface Retried extends Accepted {
  version: number;
  /** How many allocations are replaced. */
  failed: number;
  /** Their groups, and those that will follow if they succeed. */
  groups: string[];
  dependants: string[];
}

const failedOf = ({ head, allocations }: JobRows): Allocation[] =>
  allocations.filter(
    ({ incarnation, version, desired, next, report }) =>
      incarnation === head.incarnation &&
      version === head.version &&
      desired === 'run' &&
      next === undefined &&
      report?.status === 'failed',
  );

/**
 * Runs again what has failed in a batch job or a launch. The version stays, so what has succeeded stays done. The order is
 * kept in the head, and so outlasts a wait for room or for a turn.
 */
export async function retryJob(operator: Operator, ref: JobRef): Promise<Retried> {
  const { platform } = operator;
  const refusal = (reason: string) => new Rejection('invalid', `job "${ref.jobId}" ${reason}`);
  await checkOpenForJobs(platform);
  let found = { version: 0, failed: 0, groups: [] as string[], dependants: [] as string[] };
  const accepted = await commitJob(operator, onJob('retry', ref), async () => {
    const rows = await readJobRows(platform, ref, true);
    if (!rows || rows.head.purged) {
      if (familyOf(ref.jobId) === ref.jobId) throw jobNotFound();
      throw new Rejection('notFound', 'job not found: a launch that has been collected can only be launched anew');
    }
    const { head: read } = rows;
    const job = await currentSpec(platform, read);
    if (isParent(job)) throw refusal('runs nothing itself; retry one of its launches, which "job runs" lists');
    if (!isBatchType(read.type)) throw refusal('is no batch job; "job run" tries a failed rollout again');
    if (read.stop) throw refusal('is stopped; "job start" runs all of it again');
    if (read.hold) throw refusal(`has not started. ${wordDependencies(read)}`);
    // A retry stands while the job lives. A sysbatch job can end without it, if the node takes no work.
    const failed = failedOf(rows).filter((each) => read.status === 'dead' || !isRetried(read, each));
    if (failed.length === 0) {
      const remedy = '"job run --force" runs all of it again';
      throw refusal(
        read.status === 'dead' ? `has nothing that failed; ${remedy}` : 'is under way, with nothing to retry',
      );
    }

    const stages = [...stagesOf({ ...rows, job })];
    const groups = [...new Set(failed.map(({ group }) => group))].sort();
    const dependants = stages.flatMap(([name, stage]) => (stage === 'skipped' ? name : []));
    // A gang runs again whole, however many of its members failed.
    const sizes = new Map(failed.map(({ id, gang }) => [gang?.id ?? id, gang?.size ?? 1]));
    const allocations = [...sizes.values()].reduce((sum, size) => sum + size, 0);
    found = { version: read.version, failed: allocations, groups, dependants };
    const now = platform.clock.now();
    const head = {
      ...advance(read, now),
      ...(read.status === 'dead' && { status: 'pending' as const, statusAt: now }),
      retriedUpTo: failed.reduce((latest, { endedAt = 0 }) => Math.max(latest, endedAt), read.retriedUpTo ?? 0),
      cutOff: undefined,
      // A launch that fails again is news again.
      told: read.told && { ...read.told, launch: undefined },
    };
    const facts = { version: read.version, allocations };
    return { ...withEvaluation(platform, read, head, { trigger: 'job-register' }), facts };
  });
  return { ...accepted, ...found };
}
