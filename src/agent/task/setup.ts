import type { Task } from '../../model/job.ts';
import { restartsOnSuccess } from '../allocation/lifecycle.ts';
import type { AgentDeps } from '../deps.ts';
import {
  type AllocationSpec,
  type Driver,
  PermanentError,
  type RunSpec,
  type TaskDirectories,
} from '../drivers/driver.ts';
import { logTarget } from '../host/layout.ts';
import { type FetchToken, TaskIdentity } from '../identity/task-identity.ts';
import {
  type AllocationFacts,
  allocationEnvironment,
  hostPathOf,
  interpolateConfig,
  nodeVariables,
  resourcesOf,
  taskEnvironment,
} from './environment.ts';
import type { TaskContext, TaskHook } from './hook.ts';
import { interpolate, type Variables } from './interpolation.ts';
import { mountsOf } from './mounts.ts';
import { redact } from './redaction.ts';
import { SealedRecords } from './sealed.ts';
import { inTurn } from './turns.ts';

/** What hooks can do to their task. */
export type TaskControls = Pick<
  TaskContext,
  | 'waiting'
  | 'unfound'
  | 'isRunning'
  | 'event'
  | 'watch'
  | 'route'
  | 'process'
  | 'restart'
  | 'gate'
  | 'sendSignal'
  | 'exec'
  | 'fail'
>;

export function allocationSpec(facts: AllocationFacts): AllocationSpec {
  const { assignment, group, node } = facts;
  const { allocId, namespace, jobId, ports } = assignment;
  const { cpu, cores } = node.fingerprint.total;
  let variables: Variables | undefined;
  const fill = (text: string) => {
    variables ??= new Map([...nodeVariables(facts), ...allocationEnvironment(facts)]);
    return interpolate(text, variables);
  };
  return { allocId, namespace, jobId, group, ports, mhzPerCore: cpu / cores, interpolate: fill };
}

/** Everything that a run needs before it starts: the task's files, its hooks and its environment. */
export class TaskSetup {
  readonly directories: TaskDirectories;
  /** Set while the task has hooks. */
  identity: TaskIdentity | undefined;
  private hooks: TaskHook[] | undefined;
  /** Set for a task that has secrets. */
  private readonly sealed: SealedRecords | undefined;
  private abort = new AbortController();

  constructor(
    private readonly deps: AgentDeps,
    private readonly facts: () => AllocationFacts,
    private readonly name: string,
    private readonly controls: TaskControls,
    private readonly fetchToken: FetchToken,
  ) {
    this.directories = deps.host.directories(facts().assignment.allocId, name);
    const task = facts().group.Tasks.find((each) => each.Name === name);
    if (task?.Vault || task?.Secrets.length)
      this.sealed = new SealedRecords(deps.host.files(this.directories), this.directories.secrets);
  }

  /** The task as of the job's present version. */
  get task(): Task {
    const task = this.facts().group.Tasks.find((each) => each.Name === this.name);
    if (!task) throw new PermanentError(`the job no longer has a task "${this.name}"`);
    return task;
  }

  get driver(): Driver {
    const driver = this.deps.drivers.get(this.task.Driver);
    if (!driver) throw new PermanentError(`the driver "${this.task.Driver}" is not enabled on this node`);
    return driver;
  }

  get signal(): AbortSignal {
    return this.abort.signal;
  }

  get hasSecrets(): boolean {
    return this.sealed !== undefined;
  }

  /** Opens the records of the secrets that an earlier agent gave the task. */
  restore(): Promise<void> | undefined {
    return this.sealed?.open();
  }

  /** Hides the task's secrets in a text that will leave the node. */
  redact(text: string): string {
    return this.sealed ? redact(text, this.hooks?.flatMap((hook) => hook.secrets?.() ?? []) ?? []) : text;
  }

  /** With `'public'`, it is what the catalogue may show: no secret is filled in, and none comes by way of a template. */
  environment(view?: 'public') {
    const hooks = this.hooks ?? [];
    const added = hooks.flatMap((hook) => Object.entries(hook.environment?.() ?? {}));
    const driver = this.deps.drivers.get(this.task.Driver);
    return taskEnvironment(this.facts(), this.task, {
      directories: this.directories,
      ownFilesystem: driver?.filesystem === 'own',
      inherited: driver?.inheritsEnvironment ? this.deps.host.environment : {},
      fromHooks: Object.fromEntries(view ? added.map(([name, value]) => [name, this.redact(value)]) : added),
      defaults: Object.fromEntries(hooks.flatMap((hook) => Object.entries(hook.defaults?.() ?? {}))),
      secrets: view ? [] : hooks.flatMap((hook) => hook.variables?.() ?? []),
    });
  }

  async prepare(firstRun: boolean): Promise<void> {
    const { task, directories, signal } = this;
    const { job } = this.facts();
    if (task.VolumeMounts.length > 0 && this.driver.filesystem === 'host') {
      throw new PermanentError(`the driver "${task.Driver}" cannot mount volumes; use the host's path, or exec`);
    }
    await this.deps.host.prepare(directories, task.LogConfig);
    if (firstRun && task.DispatchPayload?.File && job.Payload) {
      await this.deps.host.writePayload(directories, task.DispatchPayload.File, job.Payload);
    }
    signal.throwIfAborted();
    for (const hook of this.madeHooks()) {
      await inTurn(this.deps.clock, () => (signal.aborted ? undefined : hook.prestart()));
      signal.throwIfAborted();
    }
    if (this.sealed) await this.sealed.keepKey();
  }

  async resume(): Promise<void> {
    const { signal } = this;
    for (const hook of this.madeHooks())
      await inTurn(this.deps.clock, () => (signal.aborted ? undefined : hook.resume?.()));
    if (this.sealed) await this.sealed.keepKey();
  }

  /** Finding a run again needs no mounts, and must work even if a volume has since left the agent's settings. */
  spec(runId: string, purpose: 'start' | 'attach'): RunSpec {
    const { task, directories } = this;
    const facts = this.facts();
    // Commands beside a run that is found again need the variables that hooks gave it.
    if (purpose === 'attach') this.madeHooks();
    const { env, variables } = this.environment();
    return {
      runId,
      allocation: allocationSpec(facts),
      task: task.Name,
      config: interpolateConfig(task.Config, variables),
      env,
      user: interpolate(task.User, variables) || undefined,
      directories,
      mounts: purpose === 'start' ? mountsOf(facts, task, variables) : [],
      resources: resourcesOf(facts, task),
      logs: task.LogConfig.Disabled ? undefined : logTarget(directories),
    };
  }

  /** Tells hooks and the driver to give up what they are doing. */
  interrupt(): void {
    this.abort.abort();
  }

  /** Tells the hooks that the task has ended, and lets them go. Gives what they still have to do. */
  end(): Promise<void>[] {
    const hasTask = this.facts().group.Tasks.some((each) => each.Name === this.name);
    const endings = (hasTask ? this.madeHooks() : []).flatMap((hook) => hook.end?.() ?? []);
    this.dispose();
    return endings;
  }

  /** Lets the hooks go. The next `prepare` starts afresh. */
  dispose(): void {
    this.interrupt();
    for (const hook of this.hooks ?? []) hook.dispose?.();
    this.hooks = undefined;
    this.identity = undefined;
    this.abort = new AbortController();
  }

  private madeHooks(): TaskHook[] {
    const { allocId, namespace } = this.facts().assignment;
    // A hook may fill in many texts in a row, and those share one working-out of the environment.
    let variables: Variables | undefined;
    const fill = (text: string) => {
      if (!text.includes('${')) return text;
      if (!variables)
        queueMicrotask(() => {
          variables = undefined;
        });
      variables ??= this.environment().variables;
      return interpolate(text, variables);
    };
    this.identity ??= new TaskIdentity(this.deps, allocId, this.task, this.fetchToken);
    const files = this.deps.host.files(this.directories);
    const context: TaskContext = {
      ...this.controls,
      allocId,
      namespace,
      task: this.task,
      directories: this.directories,
      ownFilesystem: this.deps.drivers.get(this.task.Driver)?.filesystem === 'own',
      files: this.sealed?.over(files) ?? files,
      plainRecords: files,
      runsToEnd: !restartsOnSuccess(this.facts().job, this.task),
      watchSecret: (name, onAnswer) => this.hooks?.find((hook) => hook.watchSecret)?.watchSecret?.(name, onAnswer),
      identity: this.identity,
      clock: this.deps.clock,
      random: this.deps.random,
      signal: this.signal,
      environment: () => this.environment().env,
      variables: () => this.environment().variables,
      source: (name) => this.hooks?.find((hook) => hook.sources?.[name])?.sources?.[name],
      interpolate: fill,
      hostPath: (path) => hostPathOf(fill(path), this.directories, this.driver.filesystem === 'own'),
    };
    this.hooks ??= this.deps.hooks.flatMap((make) => make(context) ?? []);
    return this.hooks;
  }
}
