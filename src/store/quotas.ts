import { z } from 'zod';
import { type Amounts, combine } from '../model/amounts.ts';
import { Charge, capsOf, QUOTA_RESOURCES, Quota, type QuotaLedger } from '../model/quota.ts';
import type { Platform } from '../platform/platform.ts';
import type { Condition, Item, Key, Operation, Update } from '../platform/table.ts';
import { getItem, getItems } from './core/access.ts';
import { segment } from './core/keys.ts';
import { checkFormat, equals, exists, FIRST_FORMAT } from './core/record.ts';
import { registry } from './core/registry.ts';

export const quotas = registry('quota', Quota, ({ name }) => name);

export const WITHIN_QUOTA = 'use never passes a quota';
const QUOTA_UNCHANGED = 'the quota is as planned';
const QUOTA_EXISTS = 'the quota exists';
const UNUSED = 'nothing is left on the quota';

export const QUOTA_LEDGER = 'quota-ledger';
const COUNTING = 'counting:';

const Header = z.object({ revision: z.string(), caps: Charge, namespaces: z.int().default(0) });

/** Each ledger has a partition of its own, so that one busy team does not throttle another. */
const ledgerKey = (name: string): Key => ({ pk: `${QUOTA_LEDGER}#${segment(name)}`, sk: name });

export function readQuotaLedger(item: Item): QuotaLedger {
  checkFormat(item);
  const usage = combine({}, Object.fromEntries(QUOTA_RESOURCES.map((name) => [name, Number(item[name] ?? 0)])));
  // In the embedded table's changes, a removed attribute is still a key, and its value is undefined.
  const counting = Object.keys(item).flatMap((name) =>
    name.startsWith(COUNTING) && item[name] ? name.slice(COUNTING.length) : [],
  );
  return { ...Header.parse(item), name: item.sk, usage, counting: counting.sort() };
}

export async function getQuotaLedger(platform: Platform, name: string): Promise<QuotaLedger | undefined> {
  const item = await getItem(platform, ledgerKey(name));
  return item && readQuotaLedger(item);
}

export const getQuotaLedgers = async (platform: Platform, names: readonly string[]): Promise<QuotaLedger[]> =>
  (await getItems(platform, [...new Set(names)].map(ledgerKey))).flatMap((item) => (item ? readQuotaLedger(item) : []));

/** Copies a quota's limits to its ledger. It goes with every write of a quota, and leaves the usage alone. */
export const mirrorQuota = ({ random }: Platform, { name, limits }: Quota): Operation => ({
  kind: 'update',
  key: ledgerKey(name),
  set: { kind: QUOTA_LEDGER, format: FIRST_FORMAT, revision: random.uuid(), caps: capsOf(limits) },
});

function revise({ random }: Platform, name: string, { set, add }: Update): Operation {
  const conditions = [exists(QUOTA_EXISTS)];
  return { kind: 'update', key: ledgerKey(name), set: { ...set, revision: random.uuid() }, add, conditions };
}

export const joinQuota = (platform: Platform, name: string, namespace: string): Operation =>
  revise(platform, name, { set: { [COUNTING + namespace]: true }, add: { namespaces: 1 } });

export const leaveQuota = (platform: Platform, name: string, namespace: string): Operation =>
  revise(platform, name, { set: { [COUNTING + namespace]: undefined }, add: { namespaces: -1 } });

export const endCounting = (platform: Platform, name: string, namespace: string): Operation =>
  revise(platform, name, { set: { [COUNTING + namespace]: undefined } });

/** Changes a ledger by what already runs, or has ended. No limit can refuse that. */
export const adjustQuota = (name: string, change: Amounts): Operation => ({
  kind: 'update',
  key: ledgerKey(name),
  add: { ...change },
  conditions: [exists(QUOTA_EXISTS)],
});

/**
 * Changes a ledger for new work, on the condition that the `rising` resources stay within their caps. It bounds usage
 * rather than naming a version, so that jobs do not refuse each other while they fit.
 */
export function raiseQuota({ name, revision, caps }: QuotaLedger, change: Amounts, rising: string[]): Operation {
  const bounds = rising.flatMap((attribute): Condition[] => {
    const cap = caps[attribute];
    if (cap === undefined) return [];
    return [{ name: WITHIN_QUOTA, attribute, is: 'atMost', value: cap - (change[attribute] ?? 0) }];
  });
  return { ...adjustQuota(name, change), conditions: [equals(QUOTA_UNCHANGED, 'revision', revision), ...bounds] };
}

export const deleteQuotaLedger = (name: string): Operation => ({
  kind: 'delete',
  key: ledgerKey(name),
  conditions: ['namespaces', ...QUOTA_RESOURCES].map((attribute) => ({
    name: UNUSED,
    attribute,
    is: 'atMost',
    value: 0,
  })),
});
