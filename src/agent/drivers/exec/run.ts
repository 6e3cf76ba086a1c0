import { setTimeout as sleep } from 'node:timers/promises';
import type { SessionCommand } from '../../session/attached.ts';
import { isAlive, kill, readText } from '../../shim/processes.ts';
import type { ShimRun } from '../../shim/run.ts';
import type { Cgroup } from '../cgroups.ts';
import type { Exit, Run } from '../driver.ts';

const START_POLL_MS = 5;

/** A process's ID in each PID namespace that it is in, from the agent's inwards. */
const idsOf = (pid: number): number[] =>
  (/^NSpid:(.*)$/m.exec(readText(`/proc/${pid}/status`))?.[1] ?? '').trim().split(/\s+/).map(Number);

/** The host's ID of a process of the sandbox, where bubblewrap's own is 1 and the task's command is 2. */
export function processInSandbox(cgroup: Cgroup, inner: 1 | 2): number | undefined {
  const depth = idsOf(process.pid).length;
  return cgroup.processes().find((pid) => idsOf(pid)[depth] === inner);
}

/** Signals go to the command itself: bubblewrap would die of one, and take the task's true exit code with it. */
export class SandboxRun implements Run {
  readonly exited: Promise<Exit>;
  private killTimer: NodeJS.Timeout | undefined;

  constructor(
    private readonly shim: ShimRun,
    private readonly cgroup: Cgroup,
  ) {
    this.exited = shim.exited.then((exit) => {
      clearTimeout(this.killTimer);
      return cgroup.explain(exit);
    });
  }

  /** Waits until the command exists, or bubblewrap has gone. */
  async started(): Promise<this> {
    while (isAlive(this.shim.leader) && processInSandbox(this.cgroup, 2) === undefined) await sleep(START_POLL_MS);
    return this;
  }

  hasExited(): boolean {
    return this.shim.hasExited();
  }

  async signal(signal: string): Promise<void> {
    const pid = processInSandbox(this.cgroup, 2);
    if (pid !== undefined) kill(pid, signal);
  }

  async stop(signal: string, timeoutMs: number): Promise<void> {
    await this.signal(signal);
    clearTimeout(this.killTimer);
    if (!this.hasExited()) this.killTimer = setTimeout(() => void this.shim.stop('SIGKILL', 0), timeoutMs);
  }

  exec(command: readonly string[], timeoutMs: number) {
    return this.shim.exec(command, timeoutMs);
  }

  open(command: SessionCommand) {
    return this.shim.open(command);
  }

  async stats() {
    return this.cgroup.stats();
  }

  peakBytes(): number {
    return this.cgroup.peakBytes();
  }

  async destroy(): Promise<void> {
    await this.cgroup.remove();
    await this.shim.destroy();
  }

  detach(): void {
    clearTimeout(this.killTimer);
    this.shim.detach();
  }
}
