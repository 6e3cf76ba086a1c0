import type { Job, Task } from '../../model/job.ts';
import type { Ending, TaskRecord } from '../records.ts';

/** The order in which a group's tasks start and stop. */

export interface Member {
  readonly task: Task;
  readonly record: TaskRecord;
}

const hookOf = (task: Task) => task.Lifecycle?.Hook ?? 'main';
export const isMain = ({ task }: Member): boolean => hookOf(task) === 'main';
export const isPoststop = ({ task }: Member): boolean => hookOf(task) === 'poststop';
/** Whether the task is one that must finish before the main tasks start. */
export const isInit = ({ task }: Member): boolean => hookOf(task) === 'prestart' && !isSidecar(task);
const isSidecar = (task: Task): boolean => hookOf(task) !== 'poststop' && task.Lifecycle?.Sidecar === true;
/** The allocation lives until these are done. */
export const isWorker = (member: Member): boolean => !isSidecar(member.task) && !isPoststop(member);
const isDead = ({ record }: Member): boolean => record.state === 'dead';
/** Whether a task runs, and is not being ended for a restart. */
const isUp = ({ record }: Member): boolean => record.state === 'running' && !record.restarting;

export function restartsOnSuccess(job: Job, task: Task): boolean {
  return hookOf(task) === 'main' ? job.Type === 'service' || job.Type === 'system' : isSidecar(task);
}

/** Whether a task has done what later tasks, or a verdict on health, wait for. */
export function isReady(member: Member): boolean {
  const lasts = isMain(member) || isSidecar(member.task);
  return lasts ? isUp(member) : isDead(member) && !member.record.failed;
}

/** Why a task may not start yet, by the order of the lifecycle. */
export function lifecycleObstacle(member: Member, all: readonly Member[]): string | undefined {
  if (member.record.admitted) return undefined;
  const leaving = all.find(({ record }) => record.restarting);
  if (leaving && member.record.admitted === false) return `waiting for task "${leaving.record.name}" to stop`;
  const hook = hookOf(member.task);
  const awaited = all.find((other) => {
    if (hook === 'poststop') return !isPoststop(other) && !isDead(other);
    if (hook === 'poststart') return isMain(other) && !isUp(other) && !(isDead(other) && other.record.admitted);
    return hook === 'main' && hookOf(other.task) === 'prestart' && !isReady(other);
  });
  if (!awaited) return undefined;
  const toStart = hook === 'poststart' || (hook === 'main' && isSidecar(awaited.task));
  return `waiting for task "${awaited.record.name}" to ${toStart ? 'start' : 'finish'}`;
}

/** Why the allocation should end of its own accord, if it should. */
export function naturalEnding(all: readonly Member[]): Omit<Ending, 'at'> | undefined {
  const failed = all.find((member) => member.record.failed);
  if (failed) return { cause: 'failed', description: `Task "${failed.record.name}" failed` };
  const leader = all.find((member) => member.task.Leader && isDead(member));
  if (leader) return { cause: 'finished', description: `Leader task "${leader.record.name}" has finished` };
  return all.filter(isWorker).every(isDead)
    ? { cause: 'finished', description: 'All tasks have completed' }
    : undefined;
}

/** Each wave is gone before the next is signalled, so that sidecars serve to the last. */
export function stopWaves<M extends Member>(all: readonly M[]): M[][] {
  const stoppable = all.filter((member) => !isPoststop(member));
  const followers = stoppable.filter(({ task }) => !task.Leader);
  return [
    stoppable.filter(({ task }) => task.Leader),
    followers.filter(isWorker),
    followers.filter((each) => !isWorker(each)),
  ];
}
