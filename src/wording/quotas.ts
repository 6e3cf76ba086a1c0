import type { Reason } from '../model/placement-failure.ts';
import type { QuotaResource } from '../model/quota.ts';
import { counted } from './text.ts';

type Over = Extract<Reason, { code: 'quota' }>;

/** As a quota's file spells them. */
export const QUOTA_KEYS: Record<QuotaResource, string> = {
  cpu: 'cpu',
  cores: 'cores',
  memory: 'memory',
  memoryMax: 'memory_max',
};

export const wordAmount = (resource: QuotaResource, amount: number): string =>
  resource === 'cores'
    ? counted(amount, 'core')
    : `${amount} ${resource === 'cpu' ? 'MHz' : 'MiB'} of ${QUOTA_KEYS[resource]}`;

export function wordOverQuota({ quota, resource, asked, needed, limit }: Over): string {
  const need = `it needs ${wordAmount(resource, asked)}`;
  if (limit === 0) return `${need}, and quota "${quota}" allows none`;
  return `${need}, and quota "${quota}" has ${needed - asked} of ${limit} in use, so it is ${needed - limit} short`;
}

export const wordCounting = (quota: string): string =>
  `quota "${quota}" has just been given to a namespace, and admits new work once what runs there has been counted`;

/** An entry of Nomad's `QuotaExhausted`, which its clients print. */
export function quotaLabels(reason: Reason): string[] {
  if (reason.code === 'quota-counting') return ['usage is being counted'];
  if (reason.code !== 'quota') return [];
  return [`${QUOTA_KEYS[reason.resource]} exhausted (${reason.needed} needed > ${reason.limit} limit)`];
}
