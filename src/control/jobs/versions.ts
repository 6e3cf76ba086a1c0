import type { Allocation } from '../../model/allocation.ts';
import type { Head, JobRef, JobStatus, Version } from '../../model/head.ts';
import { isSameJob, type Job } from '../../model/job.ts';
import type { Platform } from '../../platform/platform.ts';
import { getHead } from '../../store/heads.ts';
import { getVersion } from '../../store/job-rows.ts';
import { readPrompts } from '../../store/prompts.ts';
import { getSpec, getSubmission } from '../../store/specs.ts';
import { type JobView, readJob, readJobView, requireJob } from './job-view.ts';

/** One version of a job, with what the server knows of it. */
export interface JobAtVersion {
  head: Head;
  job: Job;
  version: Pick<Version, 'version' | 'stable' | 'origin' | 'author' | 'tag' | 'jobModifyIndex'>;
  status: JobStatus;
}

/**
 * Reads a job for display. Allocations are read only while a pass is due, since the head's status is otherwise current.
 */
export async function readJobAtVersion(platform: Platform, ref: JobRef): Promise<JobAtVersion | undefined> {
  const due = (await readPrompts(platform, ref)).length > 0;
  const view = due ? await readJobView(platform, ref) : undefined;
  const current = view ?? (await readJob(platform, ref));
  if (!current) return undefined;
  const { head, job } = current;
  const version = (await getVersion(platform, head, head)) ?? { ...head, stable: false };
  return { head, job, version, status: view?.status ?? head.status };
}

/** The version that an allocation runs, which may be of a job that has since been purged. */
export async function readJobOfAllocation(
  platform: Platform,
  allocation: Allocation,
): Promise<JobAtVersion | undefined> {
  const [head, job, version] = await Promise.all([
    getHead(platform, allocation),
    getSpec(platform, allocation),
    getVersion(platform, allocation, allocation),
  ]);
  if (!head || !job) return undefined;
  const unlisted = { version: allocation.version, stable: false, jobModifyIndex: allocation.createIndex };
  const status = head.incarnation === allocation.incarnation ? head.status : 'dead';
  return { head, job, version: version ?? unlisted, status };
}

/** Every version that is kept, newest first. */
export async function readVersions(platform: Platform, { head, status, versions }: JobView): Promise<JobAtVersion[]> {
  const read = await Promise.all(versions.map(async (version) => ({ version, job: await getSpec(platform, version) })));
  return read.flatMap(({ version, job }) => (job ? [{ head, status, version, job }] : [])).reverse();
}

const withoutCounts = (job: Job): Job => ({
  ...job,
  TaskGroups: job.TaskGroups.map((group) => ({ ...group, Count: 0, Scaling: null })),
});

/**
 * The version to go back to, of those that `readVersions` gives: the newest stable one that is not the job as it is.
 * From a version that is itself stable, other counts of the same job are no way back.
 */
export function revertTarget([current, ...earlier]: readonly JobAtVersion[]): number | undefined {
  if (!current) return undefined;
  const essence = current.version.stable ? withoutCounts : (job: Job) => job;
  return earlier.find(({ version, job }) => version.stable && !isSameJob(essence(job), essence(current.job)))?.version
    .version;
}

/** A version, and the text that it was made from if that was sent. */
export async function readSource(platform: Platform, ref: JobRef, number: number) {
  const { head } = await requireJob(platform, ref);
  const named = { incarnation: head.incarnation, version: number };
  const [version, submission] = await Promise.all([getVersion(platform, head, named), getSubmission(platform, named)]);
  return { head, version, submission };
}
