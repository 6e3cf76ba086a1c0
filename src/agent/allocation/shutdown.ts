import { formatMs, toMs } from '../../model/job/duration.ts';
import type { Run } from '../drivers/driver.ts';
import type { AllocationRecord } from '../records.ts';
import type { TaskOwner, TaskRunner } from '../task/runner.ts';
import { isPoststop, stopWaves } from './lifecycle.ts';

/** A stop waits this long for the catalogue to hear of it, since an outage must not keep a task alive. */
const MAX_DEREGISTER_MS = 3000;

/** What a shutdown needs of its allocation. */
export interface ShutdownOwner extends Pick<TaskOwner, 'waits' | 'facts' | 'changed'> {
  readonly record: AllocationRecord;
  readonly tasks: readonly TaskRunner[];
  /** Whether the order to stop came with `-no-shutdown-delay`. */
  skipsDelay(): boolean;
  /** Whether a sync has carried the allocation's present report, and so its present services. */
  isReported(): boolean;
}

/**
 * How an allocation's processes are ended, for a stop and a restart alike. Services leave the catalogue, the
 * `shutdown_delay` passes, and only then does a task get its signal.
 */
export class Shutdown {
  constructor(private readonly owner: ShutdownOwner) {}

  /** Ends every task but the poststop ones, a wave at a time. The record's `ending` has withdrawn all services. */
  async stopAll(): Promise<void> {
    const { tasks, waits } = this.owner;
    const { group } = this.owner.facts();
    const live = tasks.filter((task) => !isPoststop(task) && task.record.runId !== undefined);
    if (live.length > 0) {
      const hadServices = [group, ...live.map(({ task }) => task)].some(({ Services }) => Services.length > 0);
      await this.letTrafficGo(hadServices, group.ShutdownDelay, () => live.every((task) => task.isDead));
    }
    for (const wave of stopWaves(tasks)) {
      for (const task of wave.filter((each) => !each.isDead && !each.record.failed)) {
        this.sayWhy(task);
        task.stop();
      }
      await waits.until(() => wave.every((task) => task.isDead));
    }
    // No task ever began, so a poststop task has nothing to clean up after.
    if (!tasks.some((task) => task.record.window)) for (const task of tasks) task.stop();
  }

  /** Ends one run of a task that has been told to stop or to restart. */
  async endRun(task: TaskRunner, run: Run): Promise<void> {
    const { Services, ShutdownDelay } = task.task;
    const hadServices = Services.length > 0 && !task.withdrawn && (!this.owner.record.ending || isPoststop(task));
    const announce = (delayMs: number) =>
      task.event(
        'Waiting for shutdown delay',
        `Waiting for shutdown_delay of ${formatMs(delayMs)} before killing the task`,
      );
    task.withdraw();
    await this.letTrafficGo(hadServices, ShutdownDelay, () => task.run !== run, announce);
    await task.kill(run);
  }

  /** When the last process of an ending allocation should have been killed. */
  goneBy(): number | undefined {
    const { record, tasks } = this.owner;
    if (!record.ending || !record.job) return undefined;
    const longest = (wave: TaskRunner[]) =>
      Math.max(0, ...wave.map((each) => this.delayMs(each.task.ShutdownDelay) + each.killTimeoutMs));
    const firstWaveAt = record.ending.at + this.delayMs(this.owner.facts().group.ShutdownDelay);
    return stopWaves(tasks).reduce((at, wave) => at + longest(wave), firstWaveAt);
  }

  /** Waits until the catalogue has heard of a withdrawal, and then for a `shutdown_delay`, unless the tasks end first. */
  private async letTrafficGo(
    hadServices: boolean,
    delay: number | null,
    isOver: () => boolean,
    announce?: (delayMs: number) => void,
  ) {
    const { owner } = this;
    if (hadServices) await owner.waits.until(() => owner.isReported(), MAX_DEREGISTER_MS);
    const delayMs = this.delayMs(delay);
    if (delayMs > 0) announce?.(delayMs);
    await owner.waits.until(() => owner.skipsDelay() || isOver(), delayMs);
  }

  private delayMs(nanoseconds: number | null): number {
    return this.owner.skipsDelay() ? 0 : toMs(nanoseconds);
  }

  /** A task that is stopped because of another task gets an event that says so. */
  private sayWhy(task: TaskRunner): void {
    const { cause, description = '' } = this.owner.record.ending ?? {};
    const leaderIsDead = this.owner.tasks.some((each) => each.task.Leader && each.isDead);
    if (cause === 'finished') task.event(leaderIsDead ? 'Leader Task Dead' : 'Main Tasks Dead', description);
    else if (cause === 'failed') task.event('Sibling Task Failed', description);
  }
}
