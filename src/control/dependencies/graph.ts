import type { Permissions } from '../../model/acl.ts';
import { isComing, isReady, type Stage } from '../../model/dependencies.ts';
import type { Head } from '../../model/head.ts';
import { isParent } from '../../model/job-kind.ts';
import type { Platform } from '../../platform/platform.ts';
import { stagesOf } from '../../scheduler/dependencies.ts';
import type { JobView } from '../jobs/job-view.ts';
import { type Dependency, readDependency } from './hold.ts';

/** A job's dependencies, as its readers see them. */

/** Bounds the jobs that are read to tell whether a chain of holds is stuck. */
const MAX_FOLLOWED = 20;

/** Whether a held job waits, through others, for one that is stuck, or for `origin` as only racing submissions can cause. */
async function isStalled(platform: Platform, { namespace, hold }: Head, origin: string): Promise<boolean> {
  const awaited = new Set(hold?.for);
  let followed = 0;
  for (const jobId of awaited) {
    if (jobId === origin) return true;
    if (++followed > MAX_FOLLOWED) return false;
    const { standing, head } = await readDependency(platform, { namespace, jobId });
    if (!isReady(standing) && !isComing(standing)) return true;
    for (const next of head?.hold?.for ?? []) awaited.add(next);
  }
  return false;
}

export function dependenciesOf(platform: Platform, view: JobView, permissions: Permissions): Promise<Dependency[]> {
  const read = async (jobId: string): Promise<Dependency> => {
    const ref = { namespace: view.head.namespace, jobId };
    if (!permissions.onJob(ref, 'read-job')) return { jobId, standing: 'hidden' };
    const found = await readDependency(platform, ref);
    const stalled = found.standing === 'held' && found.head && (await isStalled(platform, found.head, view.head.jobId));
    return stalled ? { ...found, standing: 'stalled' } : found;
  };
  return Promise.all(view.job.After.map(read));
}

const stages = new WeakMap<JobView, ReadonlyMap<string, Stage>>();

/** Empty where groups have no stages: in all but a batch job that runs itself, and is not stopped. */
export function stagesIn(view: JobView): ReadonlyMap<string, Stage> {
  const hasStages = view.head.type === 'batch' && !view.head.stop && !isParent(view.job);
  const found = stages.get(view) ?? (hasStages ? stagesOf(view) : new Map());
  stages.set(view, found);
  return found;
}
