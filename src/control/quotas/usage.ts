import pMap from 'p-map';
import { isEnded } from '../../model/allocation.ts';
import { type Amounts, total } from '../../model/amounts.ts';
import { Charges } from '../../model/charges.ts';
import type { Head, JobRef } from '../../model/head.ts';
import type { Platform } from '../../platform/platform.ts';
import { collect } from '../../store/core/access.ts';
import { listHeads } from '../../store/heads.ts';
import { readJobRows } from '../../store/job-rows.ts';

export { getQuotaLedger, getQuotaLedgers } from '../../store/quotas.ts';

const READS_AT_ONCE = 16;

export interface Use {
  allocations: number;
  /** What a quota counts, whether or not the namespace has one. */
  amounts: Amounts;
}

/** A job that is dead can still have an allocation on a node that is down, and its summary counts that. */
const holdsNothing = ({ status, summary }: Head): boolean =>
  status === 'dead' &&
  summary?.groups.every(([, , pending, running, , , lost, unknown]) => pending + running + lost + unknown === 0) ===
    true;

/** What a namespace's jobs hold, from their allocations. It keeps no count, so only whoever asks pays for it. */
export async function useOf(platform: Platform, namespace: string, counts: (job: JobRef) => boolean): Promise<Use> {
  const heads = (await collect(listHeads(platform, { namespace }))).filter(
    (head) => counts(head) && !holdsNothing(head),
  );
  const ofJob = async (head: Head): Promise<Use> => {
    const held = (await readJobRows(platform, head))?.allocations.filter((each) => !isEnded(each)) ?? [];
    return { allocations: held.length, amounts: new Charges(held).total };
  };
  const jobs = await pMap(heads, ofJob, { concurrency: READS_AT_ONCE });
  return {
    allocations: jobs.reduce((sum, job) => sum + job.allocations, 0),
    amounts: total(jobs.map((job) => job.amounts)),
  };
}
