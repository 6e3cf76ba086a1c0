import { spawn } from 'node:child_process';
import { existsSync, type FSWatcher, mkdirSync, watch, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import type { LogStream } from '../../protocol/relay.ts';
import { type Exit, exitOf, type LogTarget, type Run, type RunSpec } from '../drivers/driver.ts';
import { RUN_PREFIX } from '../host/layout.ts';
import { codeOf } from '../log.ts';
import { type Command, invocation, runToEnd, SYSTEM_PATH } from './command.ts';
import { coverInherited } from './descriptors.ts';
import {
  type Identity,
  isAlive,
  kill,
  parseIdentity,
  processesOf,
  RUN_VARIABLE,
  readText,
  residentBytes,
} from './processes.ts';
import { LOG_WRITER, SHIM } from './script.ts';

/** The shim's files are watched, so a timer is needed only to notice a shim that was killed. */
const SLOW_POLL_MS = 5000;
/** The shim's files are polled this often while a run starts or ends, and where the host has run out of watches. */
const QUICK_POLL_MS = 50;
/** A stranger that was handed the task's stdout can hold it open for ever. */
const MAX_LOG_DRAIN_MS = 5000;
/** A shim makes its lock and fills it in two steps. One still empty after this long was cut short. */
const MAX_EMPTY_LOCK_MS = 1000;

const runDirectory = (spec: RunSpec): string => join(spec.directories.state, RUN_PREFIX + spec.runId);

/** Starts a command under the shim. `forExec` gives the way to run another beside it, and defaults to the same way. */
export async function launch(spec: RunSpec, command: Command, forExec?: ExecWay): Promise<ShimRun> {
  const directory = runDirectory(spec);
  const { argv, env } = invocation({ ...command, env: { ...command.env, [RUN_VARIABLE]: spec.runId } });
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  writeFileSync(join(directory, 'exit'), ' '.repeat(8), { flag: 'wx' });
  const args = [
    '-c',
    'eval "$SHIM"',
    'drover-shim',
    directory,
    spec.logs?.directory ?? '',
    spec.logs?.linkPrefix ?? '',
  ];
  const shim = spawn('/bin/sh', [...args, ...argv], {
    cwd: command.cwd,
    env: { ...env, SHIM },
    detached: true,
    stdio: ['ignore', 'ignore', 'ignore', ...coverInherited()],
  });
  shim.unref();
  await new Promise((resolve, reject) => shim.once('spawn', resolve).once('error', reject));
  const files = new RunFiles(directory);
  let gone = false;
  shim.once('exit', () => {
    gone = true;
    files.wake();
  });
  await files.until(() => gone || files.identity('task') !== undefined, QUICK_POLL_MS);
  const leader = files.identity('task');
  if (leader) return new ShimRun(spec, files, leader, forExec ?? ((other) => ({ ...command, command: other })), true);
  files.close();
  throw new Error(`the shim could not record the task in ${directory}; is the disk full?`);
}

/** Finds a run that `launch` may have started. */
export async function reattach(spec: RunSpec, forExec: ExecWay): Promise<ShimRun | undefined> {
  const directory = runDirectory(spec);
  try {
    writeFileSync(join(directory, 'lock'), '', { flag: 'wx' });
    return undefined;
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    if (codeOf(error) !== 'EEXIST') throw error;
  }
  const files = new RunFiles(directory);
  await files.until(() => files.identity('lock') !== undefined, QUICK_POLL_MS, MAX_EMPTY_LOCK_MS);
  await files.until(() => files.identity('task') !== undefined || !isAlive(files.identity('lock')), QUICK_POLL_MS);
  const leader = files.identity('task');
  if (leader) return new ShimRun(spec, files, leader, forExec, isAlive(leader));
  files.close();
  return undefined;
}

/** For a driver that reads a task's output itself. What is written is appended and rotated; `closed` follows `end()`. */
export function openLogWriter(logs: LogTarget, stream: LogStream): { input: Writable; closed: Promise<void> } {
  const args = ['-c', 'eval "$PUMP"', 'drover-log', logs.directory, logs.linkPrefix, stream];
  const env = { PATH: `${SYSTEM_PATH}:${process.env.PATH ?? ''}`, PUMP: LOG_WRITER };
  const pump = spawn('/bin/sh', args, { cwd: '/', env, detached: true, stdio: ['pipe', 'ignore', 'ignore'] });
  return {
    input: pump.stdin,
    closed: new Promise((resolve) => pump.once('error', () => resolve()).once('close', () => resolve())),
  };
}

export type ExecWay = (command: readonly string[], leaderPid: number) => Command;

/** What the shim has recorded of a run, and a way to wait for more. */
class RunFiles {
  closed = false;
  wake = (): void => {};
  private watcher: FSWatcher | undefined;

  constructor(readonly directory: string) {
    try {
      this.watcher = watch(directory, () => this.wake()).on('error', () => this.wake());
    } catch {
      this.watcher = undefined;
    }
  }

  identity(name: 'lock' | 'task'): Identity | undefined {
    return parseIdentity(readText(join(this.directory, name)));
  }

  exitCode(): number | undefined {
    const text = readText(join(this.directory, 'exit'));
    return /^\d+ *\n$/.test(text) ? Number(text) : undefined;
  }

  logsAreComplete(): boolean {
    return existsSync(join(this.directory, 'done')) || !isAlive(this.identity('lock'));
  }

  /** Waits until the run's files pass a test. It never settles once they are closed. */
  async until(condition: () => boolean, pollMs: number, limitMs = Number.POSITIVE_INFINITY): Promise<void> {
    const deadline = Date.now() + limitMs;
    while (this.closed || (!condition() && Date.now() < deadline)) {
      await new Promise<void>((resolve) => {
        const timer = this.closed ? undefined : setTimeout(resolve, this.watcher ? pollMs : QUICK_POLL_MS);
        this.wake = () => {
          clearTimeout(timer);
          resolve();
        };
      });
    }
  }

  close(): void {
    this.closed = true;
    this.watcher?.close();
    this.wake();
  }
}

export class ShimRun implements Run {
  readonly exited: Promise<Exit>;
  /** Until this time, processes that outlast the first one are left to end by themselves. */
  private graceUntil = 0;
  private killTimer: NodeJS.Timeout | undefined;

  constructor(
    private readonly spec: RunSpec,
    private readonly files: RunFiles,
    /** The wrapper's process, or the command's. It leads the run's process group. */
    readonly leader: Identity,
    private readonly forExec: ExecWay,
    /** Whether this agent has known the run since its leader was alive. */
    private readonly watched: boolean,
  ) {
    this.exited = this.watch();
  }

  hasExited(): boolean {
    return !isAlive(this.leader);
  }

  async signal(signal: string): Promise<void> {
    if (isAlive(this.leader)) kill(this.leader.pid, signal);
  }

  async stop(signal: string, timeoutMs: number): Promise<void> {
    if (this.files.closed || !isAlive(this.leader)) return;
    this.graceUntil = Date.now() + timeoutMs;
    kill(-this.leader.pid, signal);
    clearTimeout(this.killTimer);
    this.killTimer = setTimeout(() => {
      if (isAlive(this.leader)) kill(-this.leader.pid, 'SIGKILL');
      this.files.wake();
    }, timeoutMs);
  }

  async exec(command: readonly string[], timeoutMs: number) {
    return runToEnd(this.forExec(command, this.leader.pid), timeoutMs);
  }

  async stats() {
    const processes = await processesOf(this.spec.runId, this.leader, this.watched);
    return {
      cpuSeconds: processes.reduce((sum, { cpuSeconds }) => sum + cpuSeconds, 0),
      memoryBytes: processes.reduce((sum, { pid }) => sum + residentBytes(pid), 0),
    };
  }

  destroy(): Promise<void> {
    return rm(this.files.directory, { recursive: true, force: true });
  }

  detach(): void {
    clearTimeout(this.killTimer);
    this.files.close();
  }

  private async watch(): Promise<Exit> {
    const { files, leader } = this;
    const vanished = () => !isAlive(leader) && files.logsAreComplete();
    await files.until(() => files.exitCode() !== undefined || vanished(), SLOW_POLL_MS);
    await this.clearLeftovers();
    await files.until(() => files.logsAreComplete(), QUICK_POLL_MS, MAX_LOG_DRAIN_MS);
    this.detach();
    const code = files.exitCode();
    if (code === undefined) return { code: -1, message: 'the task is gone and left no exit code, as after a reboot' };
    return exitOf(code);
  }

  /**
   * Kills what is left, without a bound: what a process holds is not free while it lives, even one that SIGKILL cannot
   * yet end.
   */
  private async clearLeftovers(): Promise<void> {
    while (!this.files.closed) {
      const left = await processesOf(this.spec.runId, this.leader, this.watched);
      if (left.length === 0) return;
      if (Date.now() >= this.graceUntil) for (const { pid } of left) kill(pid, 'SIGKILL');
      await sleep(QUICK_POLL_MS);
    }
  }
}
