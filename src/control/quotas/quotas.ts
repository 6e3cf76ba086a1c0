import { QUOTA_NAME, type Quota } from '../../model/quota.ts';
import type { Indexes } from '../../model/stamp.ts';
import type { Platform } from '../../platform/platform.ts';
import type { Operation } from '../../platform/table.ts';
import { collect } from '../../store/core/access.ts';
import { indexesAfter } from '../../store/core/registry.ts';
import { deleteQuotaLedger, getQuotaLedger, joinQuota, leaveQuota, mirrorQuota, quotas } from '../../store/quotas.ts';
import { beginRebooking } from '../../store/rebookings.ts';
import { namespaces } from '../../store/registries.ts';
import { setQuotaOf } from '../../store/scheduler-config.ts';
import { some } from '../../wording/text.ts';
import { commit, type Operator } from '../commit.ts';
import { Rejection } from '../rejection.ts';

export const getQuota = async (platform: Platform, name: string): Promise<Quota | undefined> =>
  QUOTA_NAME.test(name) ? quotas.get(platform, name) : undefined;

/** Every quota, in order of name. */
export const readQuotas = (platform: Platform): Promise<Quota[]> => collect(quotas.list(platform));

/** Makes a quota or changes one. A limit below what is in use stops nothing: it only holds new work back. */
export function applyQuota(operator: Operator, settings: Omit<Quota, keyof Indexes>): Promise<Quota> {
  const { platform } = operator;
  return commit(operator, { code: 'quota.apply', name: settings.name, ...settings.limits }, async () => {
    const read = await quotas.get(platform, settings.name);
    const quota = { ...settings, ...indexesAfter(platform, read) };
    return { operations: [quotas.put(read, quota), mirrorQuota(platform, quota)], result: quota };
  });
}

export function deleteQuota(operator: Operator, name: string): Promise<void> {
  const { platform } = operator;
  return commit(operator, { code: 'quota.delete', name }, async () => {
    const read = await getQuota(platform, name);
    if (!read) throw new Rejection('notFound', 'quota not found');
    const holders = (await collect(namespaces.list(platform))).filter(({ quota }) => quota === name);
    if (holders.length > 0) {
      const names = some(holders.map((each) => `"${each.name}"`));
      const remedy = `detach it with: namespace apply -quota "" ${holders[0]?.name}`;
      throw new Rejection('invalid', `quota "${name}" is in use by namespace ${names}; ${remedy}`);
    }
    if (Object.keys((await getQuotaLedger(platform, name))?.usage ?? {}).length > 0) {
      throw new Rejection('unavailable', `a namespace's jobs are still being taken off quota "${name}"; try again`);
    }
    return { operations: [quotas.delete(read), deleteQuotaLedger(name)], result: undefined };
  });
}

/** What must commit with a namespace whose quota changes. `rebookNamespace` does the rest. */
export async function moveToQuota(
  platform: Platform,
  namespace: string,
  { from, to }: { from: string | undefined; to: string | undefined },
): Promise<Operation[]> {
  if (from === to) return [];
  if (to !== undefined && !(await getQuota(platform, to))) {
    throw new Rejection('invalid', `Quota: quota ${JSON.stringify(to)} does not exist; make it with "quota apply"`);
  }
  return [
    setQuotaOf(namespace, to),
    beginRebooking(platform, namespace, to),
    ...(from === undefined ? [] : [leaveQuota(platform, from, namespace)]),
    ...(to === undefined ? [] : [joinQuota(platform, to, namespace)]),
  ];
}
