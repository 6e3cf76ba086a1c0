import { DRIVER_KINDS } from './drivers/list.ts';
import type { Job, Task, TaskGroup } from './job.ts';
import { isAllowed, type Namespace } from './namespace.ts';

/** Which networks a job's tasks would be on, as a namespace's `capabilities` block judges them. */

/** Modes that can turn out to be any network: one that the node fills in, another container's, or one by its ID. */
const COULD_BE_ANY = /\$\{|^container:|^[\da-f]+$/;

function modesOf(task: Task, group: TaskGroup): string[] {
  const key = DRIVER_KINDS.get(task.Driver)?.networkModeKey;
  // A process is on the host's network unless its group has another.
  if (key === undefined) return group.Networks.length === 0 ? ['host'] : [];
  const own = String(task.Config[key] ?? '');
  return own ? [own === 'default' ? 'bridge' : own] : [];
}

export function barredNetworkModes(job: Job, allowance: Namespace['networkModes']): string[] {
  const modes = job.TaskGroups.flatMap((group) => [
    ...group.Networks.map(({ Mode }) => Mode),
    ...group.Tasks.flatMap((task) => modesOf(task, group)),
  ]);
  const isDoubtful = (mode: string) =>
    allowance.disabled.length > 0 && COULD_BE_ANY.test(mode) && !allowance.enabled.includes(mode);
  return modes.filter((mode) => !isAllowed(allowance, mode) || isDoubtful(mode));
}
