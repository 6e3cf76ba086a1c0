import { formatMs, toMs } from '../../model/job/duration.ts';
import type { Task } from '../../model/job.ts';
import type { TaskEvent, TaskEventType, TaskReport, TemplateWait } from '../../model/report.ts';
import type { SecretFailure } from '../../model/secret-failure.ts';
import { firstFaultOf, withTaskEvent } from '../../model/task-events.ts';
import type { TokenReply } from '../../protocol/identity.ts';
import { isPoststop, restartsOnSuccess } from '../allocation/lifecycle.ts';
import type { RollMember } from '../allocation/roll.ts';
import type { Restart, Shutdown } from '../allocation/shutdown.ts';
import type { AgentDeps } from '../deps.ts';
import { type ExecResult, type Exit, type GroupNetwork, PermanentError, type Run } from '../drivers/driver.ts';
import { messageOf } from '../log.ts';
import { SecretError } from '../outside/source.ts';
import type { TaskRecord } from '../records.ts';
import { backOff, type Waits } from '../waits.ts';
import type { AllocationFacts } from './environment.ts';
import type { TaskContext } from './hook.ts';
import { decideRestart } from './restart-policy.ts';
import { type TaskControls, TaskSetup } from './setup.ts';
import { inTurn } from './turns.ts';

const MAX_TEXT = 2048;
/** The longest pause before asking a driver, or the disk, again. */
const MAX_RETRY_MS = 2000;
/** Logs should reach the archive before the end is known, but a successor must not wait long for that. */
const MAX_ARCHIVE_WAIT_MS = 400;
/** A task's tokens should be revoked before its end is known, but a successor must not wait for a store that is away. */
const MAX_ENDING_WAIT_MS = 1000;
/** The least pause between the tries of a task that has used up its attempts, and halts a roll. */
const HALTED_RETRY_MS = 30_000;

/** What a task needs of its allocation. */
export interface TaskOwner {
  readonly deps: AgentDeps;
  readonly waits: Waits;
  facts(): AllocationFacts;
  /** Why the task may not start yet. */
  obstacle(task: TaskRunner): string | undefined;
  /** Tells the allocation that its report has changed. */
  changed(): void;
  /** Saves the allocation's record, and says whether it has reached the disk. */
  save(): Promise<boolean>;
  /** Makes what the task shares with the others. Gives the bridge, if the task borrows one. */
  setUp(setup: TaskSetup): Promise<GroupNetwork | undefined>;
  readonly shutdown: Pick<Shutdown, 'restart' | 'endRun' | 'started'>;
  readonly roll: RollMember;
  fetchToken(task: string, identity: string): Promise<TokenReply>;
  watch(task: string, ...watch: Parameters<TaskContext['watch']>): () => void;
  route(task: string, ...routes: Parameters<TaskContext['route']>): void;
}

/** How an attempt ended. */
type AttemptResult = 'succeeded' | 'failed' | 'hopeless' | 'stopped';

/** Takes one task from pending to dead, through any number of runs. */
export class TaskRunner {
  readonly setup: TaskSetup;
  run: Run | undefined;
  /** The task's services are out of the catalogue, as its run has ended or is about to. */
  withdrawn = false;
  /** A restarted agent has yet to learn what became of the task's run. */
  isInDoubt: boolean;
  /** The task's turn to stop has come. */
  stopping = false;
  private living = false;
  /** The last run that was sent its kill signal. */
  private killed: Run | undefined;
  /** What the hooks still have to do now that the task is dead. */
  private endings: Promise<void>[] = [];
  private waiting: string | undefined;
  private templateWait: TemplateWait | undefined;
  private unfound: string[] | undefined;

  constructor(
    private readonly owner: TaskOwner,
    readonly record: TaskRecord,
  ) {
    this.isInDoubt = record.runId !== undefined;
    const controls: TaskControls = {
      waiting: (reason, templateWait) => this.waitFor(reason, templateWait),
      unfound: (queries) => {
        this.unfound = queries.length > 0 ? queries.map((query) => this.setup.redact(query)) : undefined;
        owner.changed();
      },
      isRunning: () => this.mayRestart,
      event: (type, message, secret) => this.event(type, message, secret && { secret }),
      watch: (lookup, onAnswer) => owner.watch(record.name, lookup, onAnswer),
      route: (routes) => owner.route(record.name, routes),
      process: () => this.process,
      restart: (reason, options) => owner.shutdown.restart([this], { reason, cost: 'free', ...options }),
      gate: owner.roll,
      sendSignal: (signal, reason) => this.sendSignal(signal, reason),
      exec: (command, timeoutMs) => this.exec(command, timeoutMs),
      fail: (reason, secret) => this.fail(reason, secret),
    };
    const fetchToken = (identity: string) => owner.fetchToken(record.name, identity);
    this.setup = new TaskSetup(owner.deps, () => owner.facts(), record.name, controls, fetchToken);
  }

  get task(): Task {
    return this.setup.task;
  }

  get isDead(): boolean {
    return this.record.state === 'dead';
  }

  private get process(): ReturnType<TaskContext['process']> {
    if (this.run) return this.run === this.killed ? 'none' : 'up';
    return this.record.runId === undefined ? 'none' : 'starting';
  }

  get killTimeoutMs(): number {
    return Math.min(toMs(this.task.KillTimeout), this.owner.deps.limits.maxKillTimeoutMs);
  }

  report(): TaskReport {
    const { runId, address, admitted, restarting, unlisted, cutShort, notBefore, window, ...told } = this.record;
    const waiting = told.state === 'pending' ? (this.waiting ?? this.owner.obstacle(this)) : undefined;
    return {
      ...told,
      identityFault: this.setup.identity?.fault,
      waiting: waiting?.slice(0, MAX_TEXT),
      unfound: this.unfound,
      templateWait: waiting ? this.templateWait : undefined,
    };
  }

  event(type: TaskEventType, message: string, details: Partial<TaskEvent> = {}, isFault = false): void {
    const event = {
      ...details,
      type,
      message: this.setup.redact(message).slice(0, MAX_TEXT),
      at: this.owner.deps.clock.now(),
    };
    this.record.events = withTaskEvent(this.record.events, event, isFault);
    this.owner.changed();
  }

  /** Takes a reading of the task's memory. The peak goes with the next report, and is not worth a sync of its own. */
  noteMemory(bytes: number): void {
    if (bytes > (this.record.peakBytes ?? 0)) this.record.peakBytes = Math.round(bytes);
  }

  stop(): void {
    if (this.isDead) return;
    this.stopping = true;
    // A proxy serves until its kill signal, so its templates must follow the catalogue until then.
    if (this.process !== 'up') this.setup.interrupt();
    this.owner.waits.notify();
  }

  /** A task that runs is not stopped here: its failure ends the allocation, which stops every task in order. */
  fail(reason: string, secret?: SecretFailure): void {
    if (this.isDead || this.record.failed) return;
    this.record.failed = true;
    this.event('Killing', reason, { failsTask: true, ...(secret && { secret }) }, true);
    if (!this.awaitsItsTurn) this.stop();
  }

  private get awaitsItsTurn(): boolean {
    return this.record.runId !== undefined && this.record.state === 'running' && !isPoststop(this);
  }

  get mayRestart(): boolean {
    return this.run !== undefined && !this.stopping && !this.record.restarting && !this.record.failed;
  }

  /** Marks the run as one to be ended and followed by another. Only `Shutdown.restart` calls it. */
  markRestart({ reason, cost }: Restart): void {
    this.record.restarting = cost;
    this.event('Restart Signaled', reason, {}, cost === 'counted');
  }

  /** Makes a task that has finished pending again. */
  revive(): void {
    if (!this.isDead) return;
    Object.assign(this.record, { state: 'pending', finishedAt: undefined });
    this.countRestart(0);
    void this.live();
  }

  /** Ends any wait for a restart, and gives the task its attempts back, since what made it crash may have been put right. */
  forgiveCrashes(): void {
    const { record, owner } = this;
    if (record.window) record.window = { start: owner.deps.clock.now(), count: 0 };
    record.notBefore = undefined;
    owner.waits.notify();
  }

  /** Takes the task's services out of the catalogue until its next run. */
  withdraw(): void {
    this.withdrawn = true;
    this.owner.changed();
  }

  /** The last step of a shutdown: the kill signal, and SIGKILL after the timeout. */
  async kill(run: Run): Promise<void> {
    const isOver = () => this.run !== run;
    if (isOver() || run.hasExited?.()) return;
    this.killed = run;
    if (this.stopping) {
      this.record.cutShort = true;
      this.setup.interrupt();
    }
    this.event('Killing', `Sent interrupt. Waiting ${formatMs(this.killTimeoutMs)} before force killing`);
    await this.owner.save();
    const signal = this.task.KillSignal.toUpperCase() || this.setup.driver.defaultKillSignal;
    await this.keepTrying('stop the task', async () => isOver() || run.stop(signal, this.killTimeoutMs));
  }

  async sendSignal(signal: string, reason: string): Promise<void> {
    if (!this.run) return;
    await this.run.signal(signal);
    this.event('Signaling', `Task being sent signal ${signal}: ${reason}`);
  }

  async exec(command: readonly string[], timeoutMs: number): Promise<ExecResult> {
    if (!this.run) throw new Error(`task "${this.record.name}" is not running`);
    const result = await this.run.exec(command, timeoutMs);
    return { ...result, output: this.setup.redact(result.output) };
  }

  detach(): void {
    this.setup.dispose();
    this.run?.detach();
  }

  /** Goes on until the task is dead. A second call while the first is at work must not start a second copy. */
  async live(): Promise<void> {
    if (this.living) return;
    this.living = true;
    const restoring = this.isDead ? undefined : this.setup.restore();
    if (restoring) await restoring;
    if (this.record.failed && !this.awaitsItsTurn) this.stop();
    while (!this.isDead) {
      const run = (await this.reattach()) ?? (await this.start());
      const outcome = typeof run === 'string' ? run : await this.supervise(run);
      this.record.runId = undefined;
      this.isInDoubt = false;
      this.decide(outcome);
      const saved = await this.owner.save();
      if (saved && typeof run !== 'string') await this.discard(run);
    }
    this.living = false;
    if (this.endings.length > 0) await this.owner.waits.within(MAX_ENDING_WAIT_MS, Promise.all(this.endings.splice(0)));
  }

  private async reattach(): Promise<Run | AttemptResult | undefined> {
    const { record } = this;
    if (record.runId === undefined) return undefined;
    const { runId } = record;
    const run = await this.keepTrying('find the task', async () =>
      this.setup.driver.attach(await inTurn(this.owner.deps.clock, () => this.setup.spec(runId, 'attach'))),
    );
    if (run) {
      this.adopt(run);
      void this.resume(run);
      return run;
    }
    this.isInDoubt = false;
    if (record.state !== 'running') return undefined;
    this.event(
      'Terminated',
      'The task was gone when the agent came back, and left no exit code',
      { exitCode: -1 },
      !record.cutShort,
    );
    return record.cutShort ? 'stopped' : 'failed';
  }

  private async resume(run: Run): Promise<void> {
    if (run.hasExited?.()) return;
    await this.setup.resume().catch((error) => this.stopping || this.event('Setup Failure', messageOf(error)));
    this.isInDoubt = false;
    this.owner.changed();
  }

  private async start(): Promise<Run | AttemptResult> {
    const { owner, record, setup } = this;
    const { clock } = owner.deps;
    await owner.waits.until(
      () => this.stopping || record.notBefore === undefined,
      (record.notBefore ?? 0) - clock.now(),
    );
    if (!(await this.awaitAdmission())) return 'stopped';
    record.window ??= { start: clock.now(), count: 0 };
    let stage: TaskEventType = 'Setup Failure';
    try {
      if (record.restarts === 0) this.event('Task Setup', 'Building Task Directory');
      await setup.prepare(record.startedAt === undefined);
      // Preparing can take long, and a restart of all tasks may have come meanwhile.
      if (!record.admitted && !(await this.awaitAdmission())) return 'stopped';
      stage = 'Driver Failure';
      const bridge = await owner.setUp(setup);
      record.address = bridge?.address;
      const runId = await this.recordRun();
      const spec = await inTurn(clock, () => setup.spec(runId, 'start'));
      await owner.waits.unlessHalted();
      if (this.stopping) return 'stopped';
      const progress = { signal: setup.signal, note: (message: string) => this.event('Driver', message) };
      return this.adopt(await setup.driver.start({ ...spec, bridge }, progress));
    } catch (error) {
      await owner.waits.unlessHalted();
      if (this.stopping) return 'stopped';
      this.event(stage, messageOf(error), error instanceof SecretError ? { secret: error.failure } : {}, true);
      return error instanceof PermanentError ? 'hopeless' : 'failed';
    } finally {
      this.waitFor(undefined);
    }
  }

  /** Waits for the task's turn to start. False if it is stopped first. */
  private async awaitAdmission(): Promise<boolean> {
    await this.owner.waits.until(() => this.stopping || this.owner.obstacle(this) === undefined);
    if (!this.stopping) this.record.admitted = true;
    return !this.stopping;
  }

  /** Nothing starts that a restarted agent could not find. */
  private async recordRun(): Promise<string> {
    const { owner } = this;
    const runId = owner.deps.random.uuid();
    this.record.runId = runId;
    for (let failures = 0; !(await owner.save()) && !this.stopping; failures++) {
      this.waitFor('the agent cannot write its state; see the warnings of the node');
      await owner.waits.until(() => this.stopping, backOff(failures, MAX_RETRY_MS));
    }
    await owner.deps.host.markRun(this.setup.directories, runId);
    await owner.waits.unlessHalted();
    return runId;
  }

  private adopt(run: Run): Run {
    this.run = run;
    this.withdrawn = false;
    this.record.address = run.address ?? this.record.address;
    if (this.owner.waits.halted) run.detach();
    if (this.record.state !== 'running') {
      Object.assign(this.record, { state: 'running', startedAt: this.owner.deps.clock.now(), notBefore: undefined });
      this.owner.shutdown.started(this);
      this.event('Started', 'Task started by client');
      void this.owner.save();
    }
    this.owner.changed();
    return run;
  }

  private async supervise(run: Run): Promise<AttemptResult> {
    const { owner, record } = this;
    let over = false;
    const exited = run.exited.finally(() => {
      over = true;
      owner.waits.notify();
    });
    await owner.waits.until(() => over || this.stopping || record.restarting !== undefined);
    if (!over) void owner.shutdown.endRun(this, run);
    const exit = await exited;
    this.run = undefined;
    this.withdrawn = true;
    owner.waits.notify();
    const ordered = record.cutShort || record.restarting === 'free';
    const tail =
      exit.code !== 0 && !ordered
        ? await owner.deps.host.stderrTail(this.setup.directories, MAX_TEXT).catch(() => '')
        : undefined;
    const { namespace, jobId, allocId } = owner.facts().assignment;
    await owner.waits.within(MAX_ARCHIVE_WAIT_MS, owner.deps.archive({ namespace, jobId, allocId, task: record.name }));
    this.noteMemory(run.peakBytes?.() ?? 0);
    const isCrash =
      !ordered && !record.restarting && (exit.code !== 0 || restartsOnSuccess(owner.facts().job, this.task));
    if (exit.outOfMemory) record.oomKills = (record.oomKills ?? 0) + 1;
    const details = { exitCode: exit.code, signal: exit.signal, outOfMemory: exit.outOfMemory };
    this.event('Terminated', describeExit(exit), details, isCrash);
    if (tail !== undefined) this.keepStderr(this.setup.redact(tail).slice(-MAX_TEXT) || undefined);
    if (record.cutShort) return 'stopped';
    return exit.code === 0 ? 'succeeded' : 'failed';
  }

  /** What the first crash of a loop wrote is kept too, since later ones often fail only on what that one left behind. */
  private keepStderr(tail: string | undefined): void {
    const { record } = this;
    const beginsLoop = firstFaultOf(record.events) === record.events.at(-1);
    const first = beginsLoop ? undefined : (record.firstStderrTail ?? record.stderrTail);
    // Runs add to one log, so a short first crash is still in the latest tail.
    record.firstStderrTail = first && !tail?.includes(first) ? first : undefined;
    record.stderrTail = tail;
  }

  private decide(outcome: AttemptResult): void {
    const { record, owner } = this;
    const { restarting } = record;
    record.restarting = undefined;
    if (outcome === 'succeeded' && !restarting && !restartsOnSuccess(owner.facts().job, this.task)) {
      this.die();
    } else if (outcome === 'stopped' || this.stopping) {
      record.cutShort = true;
      this.event('Killed', 'Task successfully killed');
      this.die();
    } else if (record.failed) {
      this.die();
    } else if (restarting === 'free') {
      this.countRestart(0);
    } else {
      this.applyPolicy(outcome);
    }
  }

  private applyPolicy(outcome: AttemptResult): void {
    const { record } = this;
    const { clock, random } = this.owner.deps;
    const decision =
      outcome === 'hopeless'
        ? { refusal: 'Error was unrecoverable' }
        : decideRestart(this.task.RestartPolicy, record.window, clock.now(), random.fraction());
    const isKept = this.owner.roll.outlivesCrash();
    if ('refusal' in decision && isKept) {
      this.event('Template', `${decision.refusal}, but the task is kept in case what its templates read is put right`);
      this.countRestart(Math.max(HALTED_RETRY_MS, toMs(this.task.RestartPolicy.Delay)));
    } else if ('refusal' in decision) {
      record.failed = true;
      this.event('Not Restarting', decision.refusal, { failsTask: true });
      this.die();
    } else {
      record.window = decision.window;
      this.countRestart(decision.delayMs);
    }
  }

  private countRestart(delayMs: number): void {
    const now = this.owner.deps.clock.now();
    Object.assign(this.record, { state: 'pending', lastRestartAt: now, notBefore: now + delayMs });
    this.record.restarts++;
    this.event('Restarting', `Task restarting in ${formatMs(delayMs)}`);
  }

  private die(): void {
    Object.assign(this.record, { state: 'dead', finishedAt: this.owner.deps.clock.now(), unlisted: undefined });
    this.endings = this.setup.end();
    this.owner.changed();
  }

  private async discard(run: Run): Promise<void> {
    try {
      await run.destroy();
      await this.owner.deps.host.markRun(this.setup.directories, undefined);
    } catch (error) {
      this.owner.deps.log('warn', `cannot clean up after task "${this.record.name}": ${messageOf(error)}`);
    }
  }

  /** Retries without a bound: until the driver answers, the task may be running, and nothing else is safe to say. */
  private async keepTrying<T>(goal: string, work: () => Promise<T>): Promise<T> {
    for (let failures = 0; ; failures++) {
      try {
        return await work();
      } catch (error) {
        if (failures === 0) this.event('Driver', `Cannot ${goal} yet, and will keep trying: ${messageOf(error)}`);
        await this.owner.waits.sleep(backOff(failures, MAX_RETRY_MS));
      }
    }
  }

  private waitFor(reason: string | undefined, templateWait?: TemplateWait): void {
    const shown = reason && this.setup.redact(reason);
    if (shown === this.waiting) return;
    this.waiting = shown;
    this.templateWait = templateWait;
    this.owner.changed();
  }
}

function describeExit({ code, signal, outOfMemory, message }: Exit): string {
  const parts = [`Exit Code: ${code}`, signal && `Signal: ${signal}`, outOfMemory && 'Out of memory'];
  return [...parts, message && `Exit Message: "${message}"`].filter(Boolean).join(', ');
}
