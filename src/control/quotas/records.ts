import type { QuotaRecords } from '../../model/quota-promises.ts';
import type { Platform } from '../../platform/platform.ts';
import { collect } from '../../store/core/access.ts';
import { getQuotaLedgers } from '../../store/quotas.ts';
import { getRebookings } from '../../store/rebookings.ts';
import { namespaces } from '../../store/registries.ts';
import { readQuotas } from './quotas.ts';

/** What `operator check` needs to know of quotas. */
export async function readQuotaRecords(platform: Platform): Promise<QuotaRecords> {
  const [all, quotas] = await Promise.all([collect(namespaces.list(platform)), readQuotas(platform)]);
  const [ledgers, rebookings] = await Promise.all([
    getQuotaLedgers(
      platform,
      quotas.map(({ name }) => name),
    ),
    getRebookings(
      platform,
      all.map(({ name }) => name),
    ),
  ]);
  return {
    ledgers,
    attached: new Map(all.flatMap(({ name, quota }) => (quota === undefined ? [] : [[name, quota]]))),
    changing: new Set(rebookings.map(({ namespace }) => namespace)),
  };
}
