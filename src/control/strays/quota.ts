import type { Allocation } from '../../model/allocation.ts';
import { combine } from '../../model/amounts.ts';
import type { Charged } from '../../model/charges.ts';
import { Charges, excess, largest } from '../../model/charges.ts';
import type { Head } from '../../model/head.ts';
import type { Job } from '../../model/job.ts';
import { bookedOn, QUOTA_RESOURCES, type QuotaLedger } from '../../model/quota.ts';
import type { Platform } from '../../platform/platform.ts';
import { hardMemoryOf } from '../../scheduler/place/quota-room.ts';
import { HalfVisible } from '../../store/core/access.ts';
import { getQuotaLedger } from '../../store/quotas.ts';
import { getSchedulingRules } from '../../store/scheduler-config.ts';
import { wordCounting, wordOverQuota } from '../../wording/quotas.ts';
import type { Located } from './strays.ts';

/** A stray is on no quota. Its adoption books it, and is held to the limit as a placement is. */

/** Call it after reading the job's head, whose fence then refuses the adoption if the namespace's quota has changed. */
export async function quotaOf(platform: Platform, namespace: string): Promise<QuotaLedger | undefined> {
  const { quota } = await getSchedulingRules(platform, namespace);
  if (quota === undefined) return undefined;
  const ledger = await getQuotaLedger(platform, quota);
  if (!ledger) throw new HalfVisible(`quota ${quota} was detached and deleted while it was being read`);
  return ledger;
}

export function chargedAs({ stray, node }: Located, job: Job): Charged {
  const { allocId: id, nodeId, group, index, cpu, memory, cores, oversubscribed } = stray;
  const asked = oversubscribed ? job.TaskGroups.find(({ Name }) => Name === group) : undefined;
  const memoryMax = asked && hardMemoryOf(asked, node.fingerprint.total.memory);
  return { id, nodeId, group, index, cpu, memory, memoryMax, cores };
}

/** Why the quota cannot take these strays, if it cannot. What they displace counts too, since it runs until it has stopped. */
export function overQuota(
  ledger: QuotaLedger | undefined,
  job: { head: Head; allocations: Allocation[] } | undefined,
  strays: readonly Charged[],
): string | undefined {
  if (!ledger) return undefined;
  const charges = new Charges(job?.allocations ?? []);
  const booked = bookedOn(job?.head.booking, ledger.name);
  const kept = largest(booked, charges.total);
  for (const stray of strays) charges.add(stray);
  const [rise, used] = [excess(charges.total, kept), combine(ledger.usage, combine(kept, booked, -1))];
  for (const resource of QUOTA_RESOURCES) {
    const [asked, limit] = [rise[resource], ledger.caps[resource]];
    if (asked === undefined) continue;
    if (ledger.counting.length > 0) return wordCounting(ledger.name);
    const needed = (used[resource] ?? 0) + asked;
    if (limit !== undefined && needed > limit)
      return wordOverQuota({ code: 'quota', quota: ledger.name, resource, asked, needed, limit });
  }
  return undefined;
}
