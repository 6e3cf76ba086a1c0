import type { AssignedPort } from '../../model/assignment.ts';
import type { TaskGroup } from '../../model/job.ts';
import type { Log } from '../log.ts';
import type { Firewall } from '../metadata-bar/firewall.ts';
import type { Attached, SessionCommand } from '../session/attached.ts';

/** A task's directories, as absolute paths on the host. */
export interface TaskDirectories {
  /** The allocation's directory, which holds `shared` and each task's `task`. */
  root: string;
  /** The directory that the group's tasks share: `<root>/alloc`. */
  shared: string;
  /** `<root>/<task>`: the working directory, and what `destination` in a job is relative to. */
  task: string;
  local: string;
  secrets: string;
  /** A directory for the records of drivers and hooks: outside `root`, closed to tasks, and as long-lived as `root`. */
  state: string;
}

export interface Mount {
  hostPath: string;
  taskPath: string;
  readOnly: boolean;
  propagation: string;
  selinuxLabel?: string;
}

export interface AllocationSpec {
  allocId: string;
  namespace: string;
  jobId: string;
  group: TaskGroup;
  ports: readonly AssignedPort[];
  mhzPerCore: number;
  /** Fills in `${…}` in a value of the group's, such as its network's hostname. */
  interpolate(text: string): string;
}

/** An allocation's own network, as a task of another driver joins it. The paths are the host's. */
export interface GroupNetwork {
  /** A file that stands for the network namespace. */
  namespace: string;
  address: string | undefined;
  hostname: string;
  hosts: string;
  resolvConf: string;
}

/** One run of a task. Each restart is a new run. */
export interface RunSpec {
  /** The handle by which `attach` finds the run again. It is unique, and saved before `start` is called. */
  runId: string;
  allocation: AllocationSpec;
  task: string;
  /** The task's `config`, with `${…}` filled in but not yet validated. */
  config: unknown;
  env: Record<string, string>;
  user: string | undefined;
  directories: TaskDirectories;
  mounts: readonly Mount[];
  /** The task's resources, in MHz and MiB. `cores` is empty unless the task reserves some. */
  resources: { cpu: number; cores: readonly number[]; memory: number; memoryMax: number | undefined };
  /** Where the logs go, for `launch` or `openLogWriter`. Undefined when the job disables logs. */
  logs: LogTarget | undefined;
  /** The bridge that the task borrows from another driver. It is given to `start` alone. */
  bridge?: GroupNetwork;
}

export interface LogTarget {
  /** Where the log files are, out of the task's reach. */
  directory: string;
  /** `<root>/alloc/logs/<task>`: each file is also linked as `<prefix>.stdout.0` and so on, for sidecars. */
  linkPrefix: string;
}

export interface Exit {
  /** The exit code: 128 + the signal's number after a signal, and -1 when it cannot be known, as after a reboot. */
  code: number;
  signal?: number;
  outOfMemory?: boolean;
  /** What to tell the user beside the code. */
  message?: string;
}

const MAX_SIGNAL_NUMBER = 64;

/** Reads a code as shells and container engines give it. */
export const exitOf = (code: number): Exit =>
  code > 128 && code <= 128 + MAX_SIGNAL_NUMBER ? { code, signal: code - 128 } : { code };

export interface ExecResult {
  code: number;
  /** The start of stdout and stderr together. */
  output: string;
  timedOut: boolean;
}

/** What a run uses. Times count from its start. A driver leaves out what it cannot know. */
export interface RunStats {
  cpuSeconds: number;
  /** The part of `cpuSeconds` that was spent in the kernel. */
  systemSeconds?: number;
  /** Without the file cache that the kernel would drop first. */
  memoryBytes: number;
  rssBytes?: number;
  cacheBytes?: number;
  swapBytes?: number;
  /** How often and how long a hard limit on CPU has held the run back, if it has one. */
  throttled?: { periods: number; ms: number };
}

export interface Run {
  /**
   * Settles once every process is gone and the logs are complete. Never rejects: it waits through an engine's outage.
   */
  readonly exited: Promise<Exit>;
  /** The run's own address, for `address_mode = "driver"` or `"alloc"`. */
  readonly address?: string;
  /** Whether the task is known to have exited, even if `exited` has yet to settle. */
  hasExited?(): boolean;
  /** Sends a signal by its name, such as `SIGHUP`. */
  signal(signal: string): Promise<void>;
  /** Sends the signal, and SIGKILL after the timeout. The agent then waits on `exited`, and retries a rejection. */
  stop(signal: string, timeoutMs: number): Promise<void>;
  /** Runs a command where the task runs, as its user and with its environment. */
  exec(command: readonly string[], timeoutMs: number): Promise<ExecResult>;
  /** Starts a command there for an exec session, which holds its streams and ends its processes. */
  open(command: SessionCommand): Promise<Attached>;
  stats(): Promise<RunStats>;
  /** The most memory that the run has used, where the kernel keeps count. Readings miss a short run, and a brief peak. */
  peakBytes?(): number | undefined;
  /** Removes what is left of a run whose exit has been recorded, such as its container. */
  destroy(): Promise<void>;
  /** Lets go of timers and sockets as the agent exits. The task runs on. */
  detach(): void;
}

export interface DriverFingerprint {
  healthy: boolean;
  description: string;
  /** Node attributes by their whole names, such as `driver.docker.version`. The agent adds `driver.<name>`. */
  attributes: Record<string, string>;
}

export interface Driver {
  /** With `own`, a task sees its directories at `/alloc`, `/local` and `/secrets`, and can be given mounts. */
  readonly filesystem: 'host' | 'own';
  /** Whether a task starts from the agent's PATH, LANG and the like. An image brings its own. */
  readonly inheritsEnvironment: boolean;
  readonly defaultKillSignal: string;
  /** Called at start and every 30 s. Undefined: the driver is off, or not on this host. */
  fingerprint(): Promise<DriverFingerprint | undefined>;
  /** A rejection leaves nothing running. The restart policy retries it, unless it is a `PermanentError`. */
  start(spec: RunSpec, progress: { signal: AbortSignal; note(message: string): void }): Promise<Run>;
  /**
   * Finds a run after the agent's restart; one that has ended meanwhile comes back with `exited` settled. Undefined: it
   * never started and never will, or has left no trace. A rejection means "cannot tell yet", and is retried.
   */
  attach(spec: RunSpec): Promise<Run | undefined>;
  /**
   * Makes the group's own network, if it has one. Called before each `start` of the driver's tasks and of those that
   * borrow its bridge, one call at a time, so it must be safe to repeat.
   */
  setUp?(allocation: AllocationSpec): Promise<GroupNetwork | undefined>;
  /** Called when all of the allocation's tasks have ended, before that is reported. A rejection is retried. */
  tearDown?(allocation: AllocationSpec): Promise<void>;
  /** Whether a process belongs to one of the driver's runs. Only a driver whose runs have no shim needs this. */
  runs?(pid: number): Promise<boolean>;
  /** Called after each healthy fingerprint: removes whatever this node started for an allocation that is not live. */
  sweep?(isLive: (allocId: string) => boolean): Promise<void>;
}

export interface DriverSetup {
  /** The body of `plugin "<name>" { config { … } }`, or `{}`. A nested block is a list of objects, as in task config. */
  config: Record<string, unknown>;
  /** The agent's `client { options }`. */
  options: Record<string, string>;
  dataDir: string;
  /**
   * An ID that lasts as long as the data directory. Drivers label with it, since several agents can share an engine.
   */
  ownerId: string;
  /** Set where tasks are barred from instance metadata. The driver must then run them in a cgroup that it covers. */
  firewall?: Firewall;
  log: Log;
  /** Adds a warning to `node status`, as for a setting that is not supported. */
  warn(message: string): void;
}

/** Makes a driver. It throws on bad settings, and opens nothing until `fingerprint`. */
export type DriverFactory = (setup: DriverSetup) => Driver;

/** A failure that trying again cannot mend, such as a bad config. It fails the task at once. */
export class PermanentError extends Error {}
