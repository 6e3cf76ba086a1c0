import type { Permissions } from '../../model/acl.ts';
import { AFTER_KEY, findCycle, isReady } from '../../model/dependencies.ts';
import { quote } from '../../model/job/findings.ts';
import { isSameJob, type Job } from '../../model/job.ts';
import { isParent } from '../../model/job-kind.ts';
import { familyOf } from '../../model/launch.ts';
import type { Platform } from '../../platform/platform.ts';
import { wordNames, wordStanding } from '../../wording/dependencies.ts';
import { denied } from '../access/tokens.ts';
import { withRightOfWay } from '../commit.ts';
import { readJob } from '../jobs/job-view.ts';
import { Rejection } from '../rejection.ts';
import { readDependencies } from './hold.ts';

/** Bounds the search for a cycle, which reads each job that can be reached. */
const MAX_JOBS_REACHED = 200;

/** Another job's submission may be half visible just now, and this one waits that out as long as it would a rival. */
const persisting = <T>(platform: Platform, read: () => Promise<T>) => withRightOfWay(platform, undefined, read);

const refusal = (text: string) => new Rejection('invalid', `${AFTER_KEY}: ${text}`);

/** What the job depends on, and what those depend on in turn. A job that does not exist is left out. */
async function readReachable(platform: Platform, job: Job): Promise<Map<string, Job>> {
  const reached = new Map([[job.ID, job]]);
  const seen = new Set([job.ID]);
  for (let last = [job]; last.length > 0; ) {
    const names = [...new Set(last.flatMap(({ After }) => After))].filter((name) => !seen.has(name));
    for (const name of names) seen.add(name);
    if (seen.size > MAX_JOBS_REACHED) throw refusal(`the job depends on more than ${MAX_JOBS_REACHED} others in all`);
    const read = await Promise.all(names.map((jobId) => readJob(platform, { namespace: job.Namespace, jobId })));
    last = read.flatMap((found) => found?.job ?? []);
    for (const each of last) reached.set(each.ID, each);
  }
  return reached;
}

/** When a job starts tells how its dependencies stand, so only a token that may read them may name them. */
export async function checkDependencies(platform: Platform, job: Job, permissions: Permissions): Promise<void> {
  const mayRead = (jobId: string) => permissions.onJob({ namespace: job.Namespace, jobId }, 'read-job');
  const hidden = job.After.find((name) => !mayRead(name));
  if (hidden !== undefined) throw denied(`this needs read-job on job ${quote(hidden)}, which ${AFTER_KEY} names`);
  const reached = await persisting(platform, () => readReachable(platform, job));
  for (const name of job.After) {
    const found = reached.get(name);
    if (found && isParent(found))
      throw refusal(`job ${quote(name)} is periodic or parameterized, so it never succeeds itself`);
    if (!found && familyOf(name) !== name) throw refusal(`launch ${quote(name)} does not exist, or has been collected`);
  }
  const cycle = findCycle(new Map([...reached].map(([name, { After }]) => [name, After])));
  const shown = cycle?.map((name) => (name === job.ID || mayRead(name) ? quote(name) : 'another job'));
  if (shown) throw refusal(`jobs would wait in a cycle: ${shown.join(' after ')}`);
}

/**
 * Tells whoever submits or plans a job what it will be held for. A batch job whose success is older than the last release
 * is told of too, since a pipeline that submits the two in the wrong order would not wait at all.
 */
export async function holdWarnings(platform: Platform, job: Job): Promise<string[]> {
  if (job.After.length === 0) return [];
  const current = await persisting(platform, () => readJob(platform, { namespace: job.Namespace, jobId: job.ID }));
  const own = current?.head;
  // The same job again makes no version to hold.
  if (current && !own?.hold && !own?.stop && isSameJob(current.job, job)) return [];
  const dependencies = await persisting(platform, () => readDependencies(platform, job));
  const subject = isParent(job) ? 'each launch is' : 'a new version is';
  const unready = dependencies.filter(({ standing }) => !isReady(standing));
  if (unready.length > 0)
    return unready.map(({ jobId, standing }) => `${subject} held for job "${jobId}", which ${wordStanding(standing)}`);
  const done = isParent(job) ? [] : dependencies.filter(({ standing }) => standing === 'succeeded');
  if (
    done.length === 0 ||
    !own ||
    own.hold ||
    done.some(({ head }) => head && head.jobModifyIndex > own.jobModifyIndex)
  )
    return [];
  const names = wordNames(
    'job',
    done.map(({ jobId }) => jobId),
  );
  return [`a new version starts at once, on an earlier success of ${names}; if that is to run again, submit it first`];
}
