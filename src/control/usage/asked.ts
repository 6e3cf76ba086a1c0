import type { Allocation } from '../../model/allocation.ts';
import type { Task, TaskGroup } from '../../model/job.ts';

/** What an allocation holds for one task, in MHz and MiB. Reserved cores count as what they gave on its node. */
export function askedBy(
  { Resources }: Task,
  group: Pick<TaskGroup, 'Tasks'>,
  allocation: Pick<Allocation, 'cpu' | 'cores'>,
) {
  const byMhz = group.Tasks.reduce((sum, each) => sum + each.Resources.CPU, 0);
  const perCore = Math.floor(Math.max(0, allocation.cpu - byMhz) / Math.max(1, allocation.cores?.length ?? 0));
  return { cpu: Resources.CPU + Resources.Cores * perCore, memory: Resources.MemoryMB };
}
