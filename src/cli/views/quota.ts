import type { NamespaceUsage, QuotaResources } from '../../wire/quota.ts';
import { table } from '../output/layout.ts';
import type { Block } from '../output/text.ts';

const RESOURCES = [
  ['CPU', 'CPU (MHz)'],
  ['Cores', 'Cores'],
  ['MemoryMB', 'Memory (MiB)'],
  ['MemoryMaxMB', 'Memory Max (MiB)'],
] as const;

type Column = [heading: string, cell: (resource: keyof QuotaResources) => string];

export const amounts = (heading: string, used: QuotaResources): Column => [heading, (name) => `${used[name]}`];

/** A quota's limits, and what is left of each. */
export function limits(limit: QuotaResources, used: QuotaResources): Column[] {
  const left = (name: keyof QuotaResources) => Math.max(0, limit[name]) - used[name];
  return [
    ['Limit', (name) => (limit[name] === 0 ? 'unlimited' : limit[name] < 0 ? 'none allowed' : `${limit[name]}`)],
    ['Free', (name) => (limit[name] === 0 ? '-' : left(name) < 0 ? `0 (${-left(name)} over)` : `${left(name)}`)],
  ];
}

export const resourceTable = (columns: Column[]): Block =>
  table(RESOURCES, [
    ['Resource', ([, label]) => label],
    ...columns.map(([heading, cell]): [string, (row: (typeof RESOURCES)[number]) => string] => [
      heading,
      ([name]) => cell(name),
    ]),
  ]);

export const COUNTING = 'Work that was already running is still being counted. New work waits until it has been.';

/** A namespace's own use, and beside it that of all who share its quota, where that differs. */
export function namespaceUse({ Used, Quota }: NamespaceUsage): Block {
  if (!Quota) return resourceTable([amounts('Used', Used)]);
  const isShared = RESOURCES.some(([name]) => Used[name] !== Quota.Used[name]);
  const shared = isShared ? [amounts('Quota Used', Quota.Used)] : [];
  const columns = [amounts('Used', Used), ...shared, ...limits(Quota.Limit, Quota.Used)];
  return [...resourceTable(columns), ...(Quota.Counting ? [COUNTING] : [])];
}
