import type { Task } from '../../model/job.ts';
import type { TaskEventType, TemplateWait } from '../../model/report.ts';
import type { Change } from '../../model/roll.ts';
import type { SecretFailure, SecretSource } from '../../model/secret-failure.ts';
import type { Lookup, LookupResult, ServiceConsumer } from '../../protocol/watch.ts';
import type { Clock } from '../../runtime/clock.ts';
import type { Random } from '../../runtime/random.ts';
import type { SecretAnswer } from '../../template/dependency.ts';
import type { AwsAccess } from '../aws/access.ts';
import type { TaskFiles } from '../deps.ts';
import type { ExecResult, TaskDirectories } from '../drivers/driver.ts';
import type { TaskIdentity } from '../identity/task-identity.ts';
import type { Log } from '../log.ts';
import type { MetadataBar } from '../metadata-bar/bar.ts';
import type { OutsideSource } from '../outside/source.ts';
import type { VaultCluster } from '../vault/session.ts';

/** A hook that restarts its task when something in the cluster changes. */
export interface HeldChanges {
  /** The changes that the gate has refused, and that still stand. */
  held(): Change[];
  /** Whether a change has been admitted, and its restart has yet to begin. */
  isRestartDue(): boolean;
  /** Asks the gate again for what is held. */
  retry(): Promise<void>;
}

/** Keeps the allocations of a group from all restarting for one change at once. */
export interface RestartGate {
  /** Returns the way to leave. */
  join(source: HeldChanges): () => void;
  /** Whether these changes may reach the task now. If not, it must go on seeing what it has, also across a crash. */
  admits(changes: readonly Change[]): boolean;
  hasTurn(): boolean;
  /** Says that a source's answers have changed. */
  changed(): void;
}

/** `revision` says how new the result is, even if it is the same as the last. */
export type OnAnswer = (result: LookupResult, revision?: number) => void;

export type Route = Omit<ServiceConsumer, 'allocId' | 'task'>;

/** What a hook can know of its task and do to it. */
export interface TaskContext {
  readonly allocId: string;
  readonly namespace: string;
  /** The task as the job has it, with `${…}` not yet filled in. */
  readonly task: Task;
  readonly directories: TaskDirectories;
  /** Whether the task sees its directories at `/alloc`, `/local` and `/secrets`. */
  readonly ownFilesystem: boolean;
  /** Its records are sealed if the task has secrets, and then do not outlast a reboot. */
  readonly files: TaskFiles;
  /** Records that hold no secret, and must outlast a reboot. */
  readonly plainRecords: Pick<TaskFiles, 'loadRecord' | 'saveRecord'>;
  /** The task is meant to end by itself, as a batch job's is. */
  readonly runsToEnd: boolean;
  readonly identity: TaskIdentity;
  readonly clock: Clock;
  readonly random: Random;
  /** Aborted when the task has been told to stop, or the agent exits. */
  readonly signal: AbortSignal;
  /** The task's present environment, as the task sees it, with what hooks have added. */
  environment(): Record<string, string>;
  /** The environment, and `node.*`, `attr.*` and `meta.*`: all that `${…}` and a template's `env` can name. */
  variables(): ReadonlyMap<string, string>;
  /** Fills in `${…}`. */
  interpolate(text: string): string;
  /**
   * Fills in `${…}` in a path and makes it a host path: relative to the task's directory, with `/alloc`, `/local` and
   * `/secrets` mapped for a task that has its own filesystem. It may lead anywhere, so use it through `files` or `confine.ts`.
   */
  hostPath(path: string): string;
  /** Says why the task has not started, or clears that. */
  waiting(reason: string | undefined, templateWait?: TemplateWait): void;
  /** Names all the services that the task's templates find nothing of. */
  unfound(queries: string[]): void;
  event(type: TaskEventType, message: string, secret?: SecretFailure): void;
  /** A store outside the cluster, if one of the task's hooks offers it. */
  source(name: SecretSource): OutsideSource | undefined;
  /** Calls back with the first answer and with each change, until the returned function is called. */
  watch(lookup: Lookup, onAnswer: OnAnswer): () => void;
  /** As `watch`, for one of the task's `secret` blocks. Undefined if it has none of that name. */
  watchSecret(name: string, onAnswer: (answer: SecretAnswer) => void): (() => void) | undefined;
  /** Declares all the services that the task routes to. Their instances wait for it before they stop. */
  route(routes: readonly Route[]): void;
  /** A task is `up` from its start until its kill signal. One that has `none` has yet to read its files. */
  process(): 'none' | 'starting' | 'up';
  /** False from the moment a run is being ended until the next has started. */
  isRunning(): boolean;
  /**
   * `restart` and `signal` do nothing unless the task is running. The restart costs no attempt. With
   * `staysListed`, the group's services remain in the catalogue.
   */
  restart(reason: string, options?: { staysListed: boolean }): void;
  readonly gate: RestartGate;
  sendSignal(signal: string, reason: string): Promise<void>;
  /** Runs a command beside the task. Rejects unless the task is running. */
  exec(command: readonly string[], timeoutMs: number): Promise<ExecResult>;
  /** Stops the task and fails it, with no restart. */
  fail(reason: string, secret?: SecretFailure): void;
}

/** Prepares a task's files or environment. Hooks run in the order of `HOOKS`. */
export interface TaskHook {
  /**
   * Runs before every start, restarts included, in a directory that may hold an earlier run's files. The restart policy
   * retries a rejection, unless it is a `PermanentError`.
   */
  prestart(): Promise<void>;
  /** Called in place of `prestart` when a restarted agent finds the task running. A rejection is only an event. */
  resume?(): Promise<void>;
  /** Variables that the hook adds, read at each start. */
  environment?(): Record<string, string>;
  /** The same, but the job's own `env` overrides these. */
  defaults?(): Record<string, string>;
  /** Secret values that `${…}` can name, and that are not in the environment. */
  variables?(): [string, string][];
  /** Values that must be in no text that leaves the node. */
  secrets?(): string[];
  readonly watchSecret?: TaskContext['watchSecret'];
  /** The stores that the hook reads with the task's identity, for templates and later hooks. */
  readonly sources?: Partial<Record<SecretSource, OutsideSource>>;
  /**
   * Gives up what the task held outside the node. Called once it has ended, before `dispose`, even by an agent that
   * never saw it alive. It must not reject.
   */
  end?(): Promise<void> | undefined;
  /** Called when the task has ended, or the agent exits. */
  dispose?(): void;
}

export interface HookSettings {
  /** `client { artifact { … } }` and `client { template { … } }` as written, or `{}`. */
  artifact: Record<string, unknown>;
  template: Record<string, unknown>;
  /** Holds the node's AWS credentials, if it has any. */
  aws: AwsAccess;
  metadataBar: MetadataBar;
  /** `address` is the control plane's, and the signal aborts when the agent stops. */
  node: { address: string; dataDir: string; log: Log; signal: AbortSignal };
  /** The Vault clusters that the node has, by name. */
  vaults: ReadonlyMap<string, VaultCluster>;
  /** The agent is one of those of `drover dev`. */
  isDev?: boolean;
  warn(message: string): void;
}

/**
 * Makes hooks. The outer call, at the agent's start, throws on bad settings. The inner returns nothing for a task that
 * needs no hook.
 */
export type HookFactory = (settings: HookSettings) => (context: TaskContext) => TaskHook | undefined;
