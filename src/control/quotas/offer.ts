import { type Amounts, combine } from '../../model/amounts.ts';
import type { QuotaLedger } from '../../model/quota.ts';
import type { Platform } from '../../platform/platform.ts';
import { write } from '../../store/core/access.ts';
import { putPrompt } from '../../store/prompts.ts';
import { waitingForQuota } from '../../store/quota-line.ts';
import { getQuotaLedger } from '../../store/quotas.ts';
import { reservedAhead } from '../scheduling/gangs/reservations.ts';

const hasRoom = ({ caps, usage }: QuotaLedger, need: Amounts): boolean =>
  Object.entries(need).every(
    ([resource, amount]) => (usage[resource] ?? 0) + amount <= (caps[resource] ?? Number.POSITIVE_INFINITY),
  );

/**
 * Prompts the first job that waits for a quota and could use what is free of it, by priority and then age. That job's
 * pass offers what is left to the next.
 */
export async function offerQuota(platform: Platform, quota: string, behind?: string): Promise<void> {
  const ledger = await getQuotaLedger(platform, quota);
  if (!ledger) return;
  const reserved = reservedAhead(platform);
  for await (const { place, waiter } of waitingForQuota(platform, quota, behind)) {
    const kept = waiter.behindGang ? (await reserved(place)).ofQuota(quota) : {};
    const left = { ...ledger, usage: combine(ledger.usage, kept) };
    if (waiter.needs?.some((need) => hasRoom(left, need)) ?? true) {
      return write(platform, [putPrompt(platform, waiter, { kind: 'quota', quota, place })]);
    }
  }
}
