import type { Binding } from './binding.ts';
import { keepsDataOutside } from './drivers/docker.ts';
import { toMs } from './job/duration.ts';
import type { Job, Task, TaskGroup } from './job.ts';
import type { Drain } from './node.ts';

/** Which groups may run a drained allocation beside its replacement. Running twice must never be a surprise. */

export type OverlapBar =
  'not-a-service' | 'gang' | 'volume' | 'sticky-disk' | 'runs-once' | 'declined' | 'group-of-one';

/** Why a group's allocations stop before they are replaced. Absent if they may overlap. */
export function barToOverlap(group: TaskGroup): OverlapBar | undefined {
  const { Migrate, Volumes, Tasks, EphemeralDisk, Disconnect, Overlap, Count, Update } = group;
  if (!Migrate) return 'not-a-service';
  if (group.Gang) return 'gang';
  const mountsData = Tasks.some(({ Driver, Config }) => Driver === 'docker' && keepsDataOutside(Config));
  if (Object.keys(Volumes).length > 0 || mountsData) return 'volume';
  if (EphemeralDisk.Sticky || EphemeralDisk.Migrate) return 'sticky-disk';
  if (Disconnect && (!Disconnect.Replace || Disconnect.StopOnClientAfter)) return 'runs-once';
  if (Overlap !== null) return Overlap ? undefined : 'declined';
  return Count > 1 || Update?.Canary ? undefined : 'group-of-one';
}

/** What is kept for those who route to an allocation to let go of it. A template takes about a second. */
export const WITHDRAWAL_MS = 10_000;

/** The longest that a group's tasks take to stop: the leader, then the others, and then the sidecars. */
export function stoppingMs({ ShutdownDelay, Tasks }: TaskGroup): number {
  const waveOf = ({ Leader, Lifecycle }: Task) => (Leader ? 'leader' : Lifecycle?.Sidecar ? 'sidecars' : 'others');
  const waves = { leader: 0, others: 0, sidecars: 0 };
  for (const task of Tasks.filter(({ Lifecycle }) => Lifecycle?.Hook !== 'poststop'))
    waves[waveOf(task)] = Math.max(waves[waveOf(task)], task.ShutdownDelay + task.KillTimeout);
  return toMs((ShutdownDelay ?? 0) + waves.leader + waves.others + waves.sidecars);
}

/** The longest deregistration delay among the target groups that a group feeds. */
function deregistrationMs({ Namespace, ID }: Job, group: TaskGroup, bindings: readonly Binding[]): number {
  const names = [group, ...group.Tasks].flatMap(({ Services }) => Services.map(({ Name }) => Name));
  const delays = bindings
    .filter((each) => each.kind === 'target-group')
    .filter(({ namespace, job = ID, service }) => namespace === Namespace && job === ID && names.includes(service))
    .map(({ drainMs }) => drainMs);
  return Math.max(0, ...delays);
}

/**
 * When an original stops waiting for its replacement, so that a drain's deadline cuts no part of its stop short. A
 * target group gets at most half of the drain, or a long delay would leave no time to start the replacement.
 */
export function lastMomentToStop(job: Job, group: TaskGroup, drain: Drain | undefined, bindings: readonly Binding[]) {
  if (drain?.deadlineAt === undefined) return undefined;
  const half = (drain.deadlineAt - drain.startedAt) / 2;
  const withdrawalMs = Math.max(WITHDRAWAL_MS, Math.min(WITHDRAWAL_MS + deregistrationMs(job, group, bindings), half));
  return drain.deadlineAt - withdrawalMs - stoppingMs(group);
}
