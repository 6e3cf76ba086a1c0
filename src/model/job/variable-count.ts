import type { Job, TaskGroup } from '../job.ts';

/** An agent works out the environments of a group's tasks together, and this many take it a fraction of a second. */
const MAX_VARIABLES = 20_000;

/** A job's meta is counted once, however many groups share it. */
const counts = new WeakMap<object, number>();

function countOf(map: Record<string, string>): number {
  const count = counts.get(map) ?? Object.values(map).reduce((sum, value) => sum + value.split('${').length, 0);
  counts.set(map, count);
  return count;
}

/** Why a group has too many variables for an agent, if it has. */
export function excessOfVariables(job: Job, group: TaskGroup): string | undefined {
  const shared = countOf(job.Meta) + countOf(group.Meta);
  const count = group.Tasks.reduce((sum, task) => sum + shared + countOf(task.Meta) + countOf(task.Env), 0);
  if (count <= MAX_VARIABLES) return undefined;
  return `the group's tasks get ${count} meta and env entries and \${…} in those, and may get ${MAX_VARIABLES} in all`;
}
