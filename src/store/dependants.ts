import { z } from 'zod';
import type { JobRef } from '../model/head.ts';
import type { Platform } from '../platform/platform.ts';
import type { Key, Operation } from '../platform/table.ts';
import { collect, iterate } from './core/access.ts';
import { jobKey, segment } from './core/keys.ts';
import { ofKind, openRecord } from './core/record.ts';

/**
 * The jobs that depend on a job, which need not exist. One that `names` it keeps it from collection, and one that `waits`
 * for it is woken by it.
 */
export type Tie = 'names' | 'waits';

const dependantRecord = openRecord('dependant', z.object({ jobId: z.string() }));

const partition = (dependency: JobRef): string => `dependants#${jobKey(dependency)}`;

const key = (tie: Tie, { namespace, jobId }: JobRef, dependency: string): Key => ({
  pk: partition({ namespace, jobId: dependency }),
  sk: `${tie}#${segment(jobId)}`,
});

export const putDependant = (tie: Tie, job: JobRef, dependency: string): Operation => ({
  kind: 'put',
  item: dependantRecord.item(key(tie, job, dependency), { jobId: job.jobId }),
});

export const deleteDependant = (tie: Tie, job: JobRef, dependency: string): Operation => ({
  kind: 'delete',
  key: key(tie, job, dependency),
});

export async function readDependants(platform: Platform, tie: Tie, of: JobRef, limit: number): Promise<JobRef[]> {
  const rows = iterate(platform, { partition: partition(of), range: { prefix: `${tie}#` }, limit });
  return ofKind(dependantRecord, await collect(rows, limit)).map(({ jobId }) => ({ namespace: of.namespace, jobId }));
}
