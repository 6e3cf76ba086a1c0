import { finished } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { type Log, messageOf } from '../../log.ts';
import type { SessionCommand } from '../../session/attached.ts';
import { MAX_EXEC_OUTPUT } from '../../shim/command.ts';
import { kill, readText } from '../../shim/processes.ts';
import { type ExecResult, type Exit, exitOf, type Run, type RunSpec } from '../driver.ts';
import { memoryFigures } from '../memory-figures.ts';
import { type Containers, type Inspection, isOfEarlierBoot, runName } from './containers.ts';
import { frames } from './frames.ts';
import { kernelKilledForMemory } from './kernel-log.ts';
import { LogCopier } from './log-copier.ts';

const RETRY_MS = 500;
const SIGKILL_CODE = 137;
/** The engine learns of a command's exit a moment after its output ends. */
const EXEC_POLL_MS = 20;

const Created = z.object({ Id: z.string() });
const Execution = z.object({ Running: z.boolean(), ExitCode: z.int().nullable(), Pid: z.int() });
const Stats = z.object({
  cpu_stats: z.object({
    cpu_usage: z.object({ total_usage: z.number(), usage_in_kernelmode: z.number().default(0) }),
    throttling_data: z
      .object({ periods: z.number(), throttled_periods: z.number(), throttled_time: z.number() })
      .optional(),
  }),
  memory_stats: z.object({ usage: z.number().default(0), stats: z.record(z.string(), z.number()).default({}) }),
});

export class ContainerRun implements Run {
  readonly exited: Promise<Exit>;
  private readonly name: string;
  private readonly stopped = new AbortController();
  private readonly detached = new AbortController();

  constructor(
    private readonly containers: Containers,
    private readonly spec: RunSpec,
    private readonly inspection: Inspection,
    readonly address: string | undefined,
    private readonly log: Log,
  ) {
    this.name = runName(spec);
    if (!inspection.State.Running) this.stopped.abort();
    this.exited = this.watch();
  }

  hasExited(): boolean {
    return this.stopped.signal.aborted;
  }

  signal(signal: string): Promise<void> {
    return this.containers.signal(this.name, signal);
  }

  async stop(signal: string, timeoutMs: number): Promise<void> {
    await this.signal(signal);
    void this.killAfter(timeoutMs);
  }

  async exec(command: readonly string[], timeoutMs: number): Promise<ExecResult> {
    const { engine } = this.containers;
    const body = { Cmd: command, AttachStdout: true, AttachStderr: true };
    const { Id } = Created.parse(await engine.call('POST', `/containers/${this.name}/exec`, { body }));
    const inspect = async () => Execution.parse(await engine.call('GET', `/exec/${Id}/json`));
    const signal = AbortSignal.timeout(Math.ceil(timeoutMs));
    let output = Buffer.alloc(0);
    try {
      for await (const batch of frames(await engine.open('POST', `/exec/${Id}/start`, { body: {}, signal }))) {
        if (output.length < MAX_EXEC_OUTPUT) output = Buffer.concat([output, ...batch]).subarray(0, MAX_EXEC_OUTPUT);
      }
      for (;;) {
        const { Running, ExitCode } = await inspect();
        if (!Running && ExitCode !== null) return { code: ExitCode, output: output.toString(), timedOut: false };
        await sleep(EXEC_POLL_MS, undefined, { signal });
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    }
    // The engine has no call to end a command, and a check that hangs would pile them up.
    const { Pid } = await inspect();
    if (readText(`/proc/${Pid}/cgroup`).includes(this.inspection.Id))
      for (const target of [-Pid, Pid]) kill(target, 'SIGKILL');
    return { code: -1, output: output.toString(), timedOut: true };
  }

  async open(command: SessionCommand) {
    return (await import('./attach.ts')).attachInContainer(this.containers.engine, this.inspection.Id, command);
  }

  async stats() {
    const query = { stream: 'false', 'one-shot': 'true' };
    const { cpu_stats, memory_stats } = Stats.parse(
      await this.containers.engine.call('GET', `/containers/${this.name}/stats`, { query }),
    );
    const { cpu_usage, throttling_data: limit } = cpu_stats;
    return {
      cpuSeconds: cpu_usage.total_usage / 1e9,
      systemSeconds: cpu_usage.usage_in_kernelmode / 1e9,
      ...memoryFigures(memory_stats.usage, memory_stats.stats),
      throttled: limit?.periods ? { periods: limit.throttled_periods, ms: limit.throttled_time / 1e6 } : undefined,
    };
  }

  destroy(): Promise<void> {
    return this.containers.remove(this.name);
  }

  detach(): void {
    this.detached.abort();
  }

  private async watch(): Promise<Exit> {
    const { spec, containers } = this;
    const { logs } = spec;
    const source = {
      engine: containers.engine,
      spec,
      terminal: this.inspection.Config.Tty,
      stopped: this.stopped.signal,
      detached: this.detached.signal,
    };
    const copying = Promise.all(
      (['stdout', 'stderr'] as const).map((stream) => logs && new LogCopier(source, logs, stream).run()),
    ).catch((error: unknown) => this.log('warn', `cannot copy the log of ${this.name}: ${messageOf(error)}`));
    const exit = await this.waitForExit();
    this.stopped.abort();
    await copying;
    return exit && !this.detached.signal.aborted ? exit : new Promise(() => {});
  }

  /** Waits without a bound: while the engine is silent, the container may be running. Undefined once detached. */
  private async waitForExit(): Promise<Exit | undefined> {
    const { signal } = this.detached;
    while (!signal.aborted) {
      try {
        const state = (await this.containers.inspect(this.name, signal))?.State;
        if (!state) return { code: -1, message: 'the container has been removed, and left no exit code' };
        if (!state.Running) {
          // A shutdown tells containers to stop, and one that then exits 0 has not finished its work.
          if (isOfEarlierBoot(this.inspection)) return { code: -1, message: 'the host has rebooted' };
          // The engine also sets the flag when it was only a child that the kernel killed.
          const outOfMemory = state.OOMKilled
            ? state.ExitCode !== 0
            : state.ExitCode === SIGKILL_CODE && (await kernelKilledForMemory(this.inspection.Id));
          return {
            ...exitOf(state.ExitCode),
            ...(outOfMemory && { outOfMemory }),
            ...(state.Error && { message: state.Error }),
          };
        }
        await finished(
          (await this.containers.engine.open('POST', `/containers/${this.name}/wait`, { signal })).resume(),
        );
      } catch {
        await sleep(RETRY_MS, undefined, { signal }).catch(() => undefined);
      }
    }
    return undefined;
  }

  /** Sends SIGKILL after a timeout, and keeps trying through an outage until the container has stopped. */
  private async killAfter(timeoutMs: number): Promise<void> {
    const signal = AbortSignal.any([this.stopped.signal, this.detached.signal]);
    for (let delayMs = timeoutMs; await sleep(delayMs, true, { signal }).catch(() => false); delayMs = RETRY_MS) {
      await this.signal('SIGKILL').catch(() => undefined);
    }
  }
}
