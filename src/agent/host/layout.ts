import { join } from 'node:path';
import type { LogTarget, TaskDirectories } from '../drivers/driver.ts';

/** Where things are in the data directory. Tasks can reach `alloc/`, but never `client/`. */

export const allocationRoot = (dataDir: string, allocId: string): string => join(dataDir, 'alloc', allocId);
export const allocationState = (dataDir: string, allocId: string): string => join(dataDir, 'client', 'alloc', allocId);

export function taskDirectories(dataDir: string, allocId: string, task: string): TaskDirectories {
  const root = allocationRoot(dataDir, allocId);
  const name = fileName(task);
  const own = join(root, name);
  return {
    root,
    shared: join(root, 'alloc'),
    task: own,
    local: join(own, 'local'),
    secrets: join(own, 'secrets'),
    state: join(allocationState(dataDir, allocId), 'tasks', name),
  };
}

/** A task's name as one harmless part of a path. Usual names are unchanged. */
function fileName(task: string): string {
  const escaped = task.replace(/[%/\0]/g, encodeURIComponent);
  return ['.', '..', 'alloc'].includes(escaped) ? `%${escaped}` : escaped;
}

export const logTarget = (directories: TaskDirectories): LogTarget => ({
  directory: join(directories.state, 'logs'),
  linkPrefix: join(directories.shared, 'logs', directories.task.slice(directories.root.length + 1)),
});

/**
 * The name of a directory that exists while a run may have processes, in the task's state directory. The run's ID
 * follows.
 */
export const RUN_PREFIX = 'run-';
