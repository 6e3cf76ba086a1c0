import { DEFAULT_SCHEDULER_CONFIG, SchedulerConfig } from '../model/scheduler-config.ts';
import type { Platform } from '../platform/platform.ts';
import type { Key, Operation } from '../platform/table.ts';
import { get } from './core/access.ts';
import { equals, isNew, openRecord } from './core/record.ts';

const AS_READ = 'the configuration is as read';
const configRecord = openRecord('scheduler-config', SchedulerConfig);
const KEY: Key = { pk: 'config', sk: 'scheduler' };

export const getSchedulerConfig = async (platform: Platform): Promise<SchedulerConfig> =>
  (await get(platform, configRecord, KEY)) ?? DEFAULT_SCHEDULER_CONFIG;

export const putSchedulerConfig = (read: SchedulerConfig, next: SchedulerConfig): Operation => ({
  kind: 'put',
  item: configRecord.item(KEY, next),
  conditions: [read.modifyIndex === 0 ? isNew(AS_READ) : equals(AS_READ, 'modifyIndex', read.modifyIndex)],
});
