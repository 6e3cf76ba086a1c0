import type { Fingerprint } from './fingerprint.ts';
import type { TaskGroup } from './job.ts';

/** Tasks that run before the main ones, or after them, share their room: the group needs the largest of the three. */
function peak(group: TaskGroup, resource: 'CPU' | 'MemoryMB'): number {
  const stages = { prestart: 0, main: 0, poststop: 0, sidecars: 0 };
  for (const { Lifecycle, Resources } of group.Tasks) {
    const hook = Lifecycle?.Hook;
    const stage = hook === 'poststop' ? hook : hook !== 'prestart' ? 'main' : Lifecycle?.Sidecar ? 'sidecars' : hook;
    stages[stage] += Resources[resource];
  }
  return stages.sidecars + Math.max(stages.prestart, stages.main, stages.poststop);
}

/** What one allocation of a group needs, whatever its node. `cpu` is apart from its whole cores. */
export const needsOf = (group: TaskGroup) => ({
  cpu: peak(group, 'CPU'),
  memory: peak(group, 'MemoryMB'),
  disk: group.EphemeralDisk.SizeMB,
  cores: group.Tasks.reduce((sum, task) => sum + task.Resources.Cores, 0),
});

/** The MHz that an allocation takes of a node, with its whole cores. */
export const cpuOn = (total: Fingerprint['total'], { cpu, cores }: { cpu: number; cores: number }): number =>
  cpu + (cores && Math.floor((cores * total.cpu) / Math.max(1, total.cores)));
