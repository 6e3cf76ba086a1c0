import { type Hold, isReady, type Standing } from '../../model/dependencies.ts';
import type { Head, JobRef, Origin } from '../../model/head.ts';
import type { Job } from '../../model/job.ts';
import { isParent } from '../../model/job-kind.ts';
import type { Platform } from '../../platform/platform.ts';
import { standingOf } from '../../scheduler/dependencies.ts';
import { untilFresh } from '../../store/core/access.ts';
import { getVersion, type JobRows, readJobRows } from '../../store/job-rows.ts';
import { currentSpec } from '../jobs/job-view.ts';

/** How a version comes to be held for other jobs, and how it is freed. */

/** Whether a version only goes on with, or goes back to, one that has been freed. Neither waits a second time. */
async function isFreed(platform: Platform, read: Head, { code, from }: Origin): Promise<boolean> {
  if (code === 'rerun') return false;
  if (code === 'scale') return !read.hold;
  return from === read.hold?.serving || (await getVersion(platform, read, { ...read, version: from }))?.stable === true;
}

/** The hold that a new version begins with. Its first pass lifts it if all is ready. */
export async function holdFor(
  platform: Platform,
  read: Head | undefined,
  job: Job,
  origin: Origin | undefined,
): Promise<Hold | undefined> {
  if (job.After.length === 0 || isParent(job)) return undefined;
  if (read && origin && (await isFreed(platform, read, origin))) return undefined;
  if (!read || read.stop) return { for: job.After };
  return { for: job.After, serving: read.hold ? read.hold.serving : read.version };
}

/** A head with the hold that its new version begins with. It keeps the pool and priority of the version in force. */
export const withHold = (head: Head, read: Head | undefined, hold: Hold | undefined): Head =>
  read && hold?.serving !== undefined ? { ...head, hold, pool: read.pool, priority: read.priority } : { ...head, hold };

export const withoutHold = (head: Head, job: Job): Head => ({
  ...head,
  hold: undefined,
  pool: job.NodePool,
  priority: job.Priority,
});

export interface Dependency {
  jobId: string;
  standing: Standing;
  head?: Head;
}

/** Only a pass needs the job's last commit `whole`. A reader that insisted could be kept waiting by a busy job. */
export function readDependency(platform: Platform, ref: JobRef, whole = false): Promise<Dependency> {
  const { jobId } = ref;
  return untilFresh(platform, async () => {
    const rows = await readJobRows(platform, ref, whole);
    if (!rows || rows.head.purged) return { jobId, standing: 'missing', head: rows?.head };
    return { jobId, standing: standingOf({ ...rows, job: await currentSpec(platform, rows.head) }), head: rows.head };
  });
}

export const readDependencies = (
  platform: Platform,
  { Namespace: namespace, After }: Job,
  whole = false,
): Promise<Dependency[]> => Promise.all(After.map((jobId) => readDependency(platform, { namespace, jobId }, whole)));

/**
 * A held job's rows, with the hold brought up to date or lifted. That is stored by the pass's first commit, so nothing of
 * the version runs while its head says that it is held.
 */
export async function reviewHold(platform: Platform, rows: JobRows): Promise<JobRows> {
  const { head } = rows;
  if (!head.hold || head.stop) return rows;
  const job = await currentSpec(platform, head);
  const dependencies = await readDependencies(platform, job, true);
  const unready = dependencies.flatMap(({ jobId, standing }) => (isReady(standing) ? [] : jobId));
  return {
    ...rows,
    head: unready.length > 0 ? { ...head, hold: { ...head.hold, for: unready } } : withoutHold(head, job),
  };
}
