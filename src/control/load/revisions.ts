import type { Head, JobRef } from '../../model/head.ts';
import { isParent } from '../../model/job-kind.ts';
import { timeOfIndex } from '../../model/stamp.ts';
import type { Platform } from '../../platform/platform.ts';
import { getAttempts } from '../../store/attempts.ts';
import { SETTLED_MS, watchFamilies } from '../../store/families.ts';
import { getReports, readHeadAndReports } from '../../store/reports.ts';
import { getSpec } from '../../store/specs.ts';

/** A revision is text that differs whenever its subject may have changed, and takes a read or a few to get. */

export { perWorker } from '../../store/core/per-worker.ts';
export { type Family, watchFamilies } from '../../store/families.ts';

export function revisionOf({ clock }: Platform, head: Head | undefined, reports: number): string {
  const settled = head && clock.now() >= timeOfIndex(head.modifyIndex) + SETTLED_MS;
  return [head?.incarnation, head?.fence, settled, reports].join('/');
}

async function ownRevision(platform: Platform, job: JobRef) {
  const { head, reports } = await readHeadAndReports(platform, job);
  return { head, revision: revisionOf(platform, head, reports) };
}

async function hasLaunches(platform: Platform, head: Head | undefined): Promise<boolean> {
  const job = head && (await getSpec(platform, head));
  return job !== undefined && isParent(job);
}

/** The revision of a job's records. A job that launches others shows their state too. */
export async function jobRevision(platform: Platform, job: JobRef): Promise<string> {
  const { head, revision } = await ownRevision(platform, job);
  return (await hasLaunches(platform, head)) ? `${revision}/${await watchFamilies(platform, ['jobs'])}` : revision;
}

/** The revisions of the families that an explanation may tell of. One reading serves a whole list of jobs. */
export interface Surroundings {
  jobs: string;
  nodes: string;
}

/** An explanation also tells of nodes, of passes that fail, and for a blocked job of the room that others take. */
async function withSurroundings(platform: Platform, job: JobRef, head: Head | undefined, around?: Surroundings) {
  const tellsOfOthers = head?.blocked !== undefined || head?.hold !== undefined || (await hasLaunches(platform, head));
  const families = tellsOfOthers ? (['jobs', 'nodes'] as const) : (['nodes'] as const);
  // Only a whole explanation tells of target groups, and a list's glance does not.
  const others = around
    ? families.map((family) => around[family]).join('.')
    : await watchFamilies(platform, [...families, 'bindings']);
  return `${others}/${JSON.stringify(await getAttempts(platform, job))}`;
}

export async function explanationRevision(platform: Platform, job: JobRef): Promise<string> {
  const { head, revision } = await ownRevision(platform, job);
  return `${revision}/${await withSurroundings(platform, job, head)}`;
}

export const readSurroundings = async (platform: Platform): Promise<Surroundings> => ({
  jobs: await watchFamilies(platform, ['jobs']),
  nodes: await watchFamilies(platform, ['nodes']),
});

/** The revision of a job's explanation, for a list that has read its head already. */
export async function glanceRevision(platform: Platform, head: Head, around: Surroundings): Promise<string> {
  const revision = revisionOf(platform, head, await getReports(platform, head));
  return `${revision}/${await withSurroundings(platform, head, head, around)}`;
}
