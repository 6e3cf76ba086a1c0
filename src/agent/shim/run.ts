import { rm } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cgroup } from '../drivers/cgroups.ts';
import { type Exit, exitOf, type Run } from '../drivers/driver.ts';
import type { SessionCommand } from '../session/attached.ts';
import { type Command, runToEnd } from './command.ts';
import type { Family } from './family.ts';
import { type Identity, isAlive, kill, residentBytes, statusOf } from './processes.ts';
import { QUICK_POLL_MS, type RunFiles } from './run-files.ts';
import { RUN_VARIABLE } from './scan.ts';

/** The shim's files are watched, so a timer is needed only to notice a shim that was killed. */
const SLOW_POLL_MS = 5000;
/** A stranger that was handed the task's stdout can hold it open for ever. */
const MAX_LOG_DRAIN_MS = 5000;

export type ExecWay = (command: readonly string[]) => Command;

/** Where a driver has put a run. */
export interface Confinement {
  /** Gives the way to run another command beside the task. */
  forExec: ExecWay;
  /** A cgroup that holds the run's processes, measures them, and goes with the run. */
  cgroup?: Cgroup | undefined;
}

/** A leader is recorded a moment before it has a process group of its own, and until then it is alone. */
const killGroupOf = ({ pid }: Identity, signal: string): void =>
  kill(statusOf(pid)?.group === pid ? -pid : pid, signal);

export class ShimRun implements Run {
  readonly exited: Promise<Exit>;
  /** Undefined if the leader had gone, and its record was damaged, when the run was found again. */
  readonly leader: Identity | undefined;
  /** Until this time, processes that outlast the first one are left to end by themselves. */
  private graceUntil = 0;
  /** The kill signal, until it has also gone to the processes outside the leader's group. */
  private owedSignal: string | undefined;
  private killTimer: NodeJS.Timeout | undefined;

  constructor(
    private readonly files: RunFiles,
    private readonly family: Family,
    private readonly confinement: Confinement,
  ) {
    this.leader = family.leader;
    this.exited = this.watch();
  }

  hasExited(): boolean {
    return !isAlive(this.leader);
  }

  async signal(signal: string): Promise<void> {
    if (this.leader && isAlive(this.leader)) kill(this.leader.pid, signal);
  }

  async stop(signal: string, timeoutMs: number): Promise<void> {
    const { files, leader } = this;
    // The family is noted while parents are alive: without a cgroup or a subreaper, only they lead to their children.
    await this.family.members();
    if (files.closed || !leader || !isAlive(leader)) return;
    this.graceUntil = Date.now() + timeoutMs;
    this.owedSignal = signal;
    killGroupOf(leader, signal);
    clearTimeout(this.killTimer);
    this.killTimer = setTimeout(() => {
      if (isAlive(leader)) killGroupOf(leader, 'SIGKILL');
      files.wake();
    }, timeoutMs);
  }

  async exec(command: readonly string[], timeoutMs: number) {
    return runToEnd(this.confinement.forExec(command), timeoutMs);
  }

  /** The run's mark makes the command one of its processes, so the run is not over while the command lives. */
  async open({ command, env, terminal }: SessionCommand) {
    const { attach } = await import('./attach.ts');
    const beside = this.confinement.forExec(command);
    return attach({ ...beside, env: { ...beside.env, ...env, [RUN_VARIABLE]: this.family.runId } }, terminal);
  }

  async stats() {
    if (this.confinement.cgroup) return this.confinement.cgroup.stats();
    const processes = await this.family.members();
    const rssBytes = processes.reduce((sum, { pid }) => sum + residentBytes(pid), 0);
    return {
      cpuSeconds: processes.reduce((sum, { cpuSeconds }) => sum + cpuSeconds, 0),
      systemSeconds: processes.reduce((sum, { systemSeconds }) => sum + systemSeconds, 0),
      memoryBytes: rssBytes,
      rssBytes,
    };
  }

  peakBytes(): number | undefined {
    return this.confinement.cgroup?.peakBytes();
  }

  async destroy(): Promise<void> {
    await this.confinement.cgroup?.remove();
    await rm(this.files.directory, { recursive: true, force: true });
  }

  detach(): void {
    clearTimeout(this.killTimer);
    this.files.close();
  }

  private async watch(): Promise<Exit> {
    const { files, family } = this;
    await files.until(() => this.hasExited(), SLOW_POLL_MS);
    await this.clearLeftovers();
    await files.until(() => files.isDone() || !isAlive(family.shim), QUICK_POLL_MS, MAX_LOG_DRAIN_MS);
    // A shim stays while it has a child, and a scan can miss one that is born as its parent dies.
    if (isAlive(family.shim)) await this.clearLeftovers();
    this.detach();
    const code = files.exitCode();
    if (code === undefined) return { code: -1, message: 'the task is gone and left no exit code, as after a reboot' };
    return this.confinement.cgroup?.explain(exitOf(code)) ?? exitOf(code);
  }

  /**
   * Kills what is left, without a bound: what a process holds is not free while it lives, even one that SIGKILL cannot
   * yet end.
   */
  private async clearLeftovers(): Promise<void> {
    while (!this.files.closed) {
      const left = await this.family.members();
      if (left.length === 0 && !this.confinement.cgroup?.processes().length) return;
      for (const { pid, group } of left) {
        if (Date.now() >= this.graceUntil) kill(pid, 'SIGKILL');
        else if (this.owedSignal && group !== this.leader?.pid) kill(pid, this.owedSignal);
      }
      this.owedSignal = undefined;
      await sleep(QUICK_POLL_MS);
    }
  }
}
