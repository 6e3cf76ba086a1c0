import type { SchedulerConfig } from '../../model/scheduler-config.ts';
import { nextIndex } from '../../model/stamp.ts';
import { getSchedulerConfig, putSchedulerConfig } from '../../store/scheduler-config.ts';
import { commit, type Operator } from '../commit.ts';

/** Changes the scheduler's settings. With `expected`, it changes nothing unless that is the present modify index. */
export function configureScheduler(
  operator: Operator,
  settings: Omit<SchedulerConfig, 'modifyIndex'>,
  expected?: number,
) {
  const { platform } = operator;
  return commit(operator, { code: 'scheduler.configure' }, async () => {
    const read = await getSchedulerConfig(platform);
    if (expected !== undefined && expected !== read.modifyIndex)
      return { operations: [], result: { updated: false, index: read.modifyIndex } };
    const modifyIndex = nextIndex(read.modifyIndex, platform.clock.now());
    return {
      operations: [putSchedulerConfig(read, { ...settings, modifyIndex })],
      result: { updated: true, index: modifyIndex },
    };
  });
}

export { getSchedulerConfig } from '../../store/scheduler-config.ts';
