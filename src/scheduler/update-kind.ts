import { isDeepStrictEqual } from 'node:util';
import { META_KEYS } from '../model/job/meta-keys.ts';
import type { Job, Task, TaskGroup } from '../model/job.ts';

/** What a running allocation can take on without a restart. A field that is not named here needs one. */
export const IN_PLACE_GROUP_FIELDS: readonly (keyof TaskGroup)[] = [
  'Count',
  'Constraints',
  'Affinities',
  'Spreads',
  'RestartPolicy',
  'ReschedulePolicy',
  'Update',
  'Migrate',
  'Overlap',
  'After',
  'Disconnect',
  'ShutdownDelay',
  'MaxRunDuration',
  'Scaling',
  'Services',
];

export const IN_PLACE_TASK_FIELDS: readonly (keyof Task)[] = [
  'Constraints',
  'Affinities',
  'RestartPolicy',
  'KillTimeout',
  'KillSignal',
  'ShutdownDelay',
  'LogConfig',
  'Actions',
  'Services',
];

const without = (value: object, fields: readonly string[]) =>
  Object.fromEntries(Object.entries(value).filter(([field]) => !fields.includes(field)));

/**
 * Meta counts as each task sees it, so moving a key between levels restarts nothing. A key of Drover's own counts only as
 * the field that it sets.
 */
function essence(job: Job, group: TaskGroup) {
  const tasks = group.Tasks.map((task): [string, object] => [
    task.Name,
    {
      ...without(task, IN_PLACE_TASK_FIELDS),
      Meta: without({ ...job.Meta, ...group.Meta, ...task.Meta }, META_KEYS),
      logsDisabled: task.LogConfig.Disabled,
    },
  ]);
  // The order of tasks matters only in that reserved cores are dealt out by it.
  const pinned = group.Tasks.filter((task) => task.Resources.Cores > 0).map((task) => task.Name);
  // A host volume's modes have no effect, and earlier releases did not store them.
  const Volumes = Object.entries(group.Volumes).map(([name, volume]): [string, object] => [
    name,
    volume.Type === 'host' ? without(volume, ['AccessMode', 'AttachmentMode']) : volume,
  ]);
  const rest = without(group, [...IN_PLACE_GROUP_FIELDS, 'Meta']);
  return { ...rest, Tasks: new Map(tasks), Volumes: new Map(Volumes), pinned };
}

export const requiresRestart = (oldJob: Job, oldGroup: TaskGroup, newJob: Job, newGroup: TaskGroup): boolean =>
  !isDeepStrictEqual(essence(oldJob, oldGroup), essence(newJob, newGroup));
