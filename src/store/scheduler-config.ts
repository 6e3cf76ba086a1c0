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
const KIND = { kind: configRecord.kind, format: FIRST_FORMAT };

const configIn = (item: Item | undefined): SchedulerConfig =>
  item?.modifyIndex === undefined ? DEFAULT_SCHEDULER_CONFIG : configRecord.read(item);

export const getSchedulerConfig = async (platform: Platform): Promise<SchedulerConfig> =>
  configIn(await getItem(platform, KEY));

export async function getSchedulingRules(platform: Platform, namespace: string) {
  const item = await getItem(platform, KEY);
  const quota = item?.[quotaAttribute(namespace)];
  return { config: configIn(item), quota: typeof quota === 'string' ? quota : undefined };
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
