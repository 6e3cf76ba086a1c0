import { DEFAULT_SCHEDULER_CONFIG, SchedulerConfig } from '../model/scheduler-config.ts';
import type { Platform } from '../platform/platform.ts';
import type { Item, Key, Operation } from '../platform/table.ts';
import { awaitVisible, getItem } from './core/access.ts';
import { equals, FIRST_FORMAT, openRecord } from './core/record.ts';

const AS_READ = 'the configuration is as read';
const configRecord = openRecord('scheduler-config', SchedulerConfig);
const KEY: Key = { pk: 'config', sk: 'scheduler' };

/**
 * Every pass reads this row, so it also names the quota of each namespace that has one. That is how a namespace without a
 * quota pays no read to find out.
 */
const quotaAttribute = (namespace: string): string => `quota:${namespace}`;
/** For the same reason it counts each pool's reservations, in the transactions that write them. */
const RESERVATIONS = 'reservations:';
const KIND = { kind: configRecord.kind, format: FIRST_FORMAT };

const configIn = (item: Item | undefined): SchedulerConfig =>
  item?.modifyIndex === undefined ? DEFAULT_SCHEDULER_CONFIG : configRecord.read(item);

export const getSchedulerConfig = async (platform: Platform): Promise<SchedulerConfig> =>
  configIn(await getItem(platform, KEY));

export async function getSchedulingRules(platform: Platform, namespace: string) {
  const item = await getItem(platform, KEY);
  const quota = item?.[quotaAttribute(namespace)];
  return {
    config: configIn(item),
    quota: typeof quota === 'string' ? quota : undefined,
    reservedPools: [...reservationCountsIn(item).keys()],
  };
}

export function reservationCountsIn(item: Item | undefined): Map<string, number> {
  const counts = Object.entries(item ?? {}).filter(([name, count]) => name.startsWith(RESERVATIONS) && count !== 0);
  return new Map(counts.map(([name, count]) => [name.slice(RESERVATIONS.length), Number(count)]));
}

export const getReservationCounts = async (platform: Platform): Promise<Map<string, number>> =>
  reservationCountsIn(await getItem(platform, KEY));

export const countReservations = (changes: readonly (readonly [pool: string, by: number])[]): Operation => ({
  kind: 'update',
  key: KEY,
  set: KIND,
  add: Object.fromEntries(changes.map(([pool, by]) => [RESERVATIONS + pool, by])),
});

export async function getNamespacesUnder(platform: Platform, quota: string): Promise<string[]> {
  const prefix = quotaAttribute('');
  const attributes = Object.entries((await getItem(platform, KEY)) ?? {});
  return attributes.flatMap(([name, value]) =>
    name.startsWith(prefix) && value === quota ? name.slice(prefix.length) : [],
  );
}

export const awaitSchedulingRules = (platform: Platform): Promise<void> => awaitVisible(platform, [KEY]);

export const setQuotaOf = (namespace: string, quota: string | undefined): Operation => ({
  kind: 'update',
  key: KEY,
  set: { ...KIND, [quotaAttribute(namespace)]: quota },
});

export const putSchedulerConfig = (read: SchedulerConfig, next: SchedulerConfig): Operation => ({
  kind: 'update',
  key: KEY,
  set: { ...next, paused: next.paused, ...KIND },
  conditions: [
    read.modifyIndex === 0
      ? { name: AS_READ, attribute: 'modifyIndex', is: 'absent' }
      : equals(AS_READ, 'modifyIndex', read.modifyIndex),
  ],
});
