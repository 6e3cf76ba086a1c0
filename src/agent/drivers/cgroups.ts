import { existsSync, mkdirSync, readdirSync, rmdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from '../log.ts';
import { kill, readText, TICKS_PER_SECOND } from '../shim/processes.ts';
import { cpuShares, cpuWeight } from './cpu-shares.ts';
import type { Exit, RunSpec, RunStats } from './driver.ts';
import { memoryFigures } from './memory-figures.ts';

export const CGROUP_ROOT = '/sys/fs/cgroup';
/** The cgroup that holds those of all this host's nodes. */
export const NODES_CGROUP = 'drover';
const MIB = 1024 * 1024;
/** Stops a fork bomb well short of the host's own limit. */
const MAX_PROCESSES = 16_384;
const REMOVE_POLL_MS = 20;
const MAX_REMOVE_ATTEMPTS = 100;

type Controller = 'memory' | 'cpu' | 'cpuacct' | 'cpuset' | 'pids';
const V1_CONTROLLERS: Controller[] = ['memory', 'cpu', 'cpuacct', 'cpuset', 'pids'];
const V2_CONTROLLERS: Controller[] = ['memory', 'cpu', 'cpuset', 'pids'];
/** Enough to limit and measure memory and CPU. */
export const BASIC_CONTROLLERS: Controller[] = ['memory', 'cpu', 'cpuacct'];

/** One node's cgroups, which lie in `drover/<owner>/` of v2's one tree or of each of v1's. */
export class Cgroups {
  readonly version: 1 | 2 | undefined;
  readonly controllers: readonly Controller[];

  constructor(
    private readonly ownerId: string,
    private readonly root = CGROUP_ROOT,
    private readonly wanted: readonly Controller[] = V1_CONTROLLERS,
  ) {
    const unified = readText(join(root, 'cgroup.controllers')).split(/\s/);
    const offered = unified.includes('memory')
      ? V2_CONTROLLERS.filter((name) => unified.includes(name))
      : V1_CONTROLLERS.filter((name) => existsSync(join(root, name, 'cgroup.procs')));
    this.controllers = offered.filter((name) => wanted.includes(name));
    this.version =
      offered.includes('memory') && offered.includes('cpu') ? (unified.includes('memory') ? 2 : 1) : undefined;
  }

  /** The cgroups from the top of a tree down to the directory that holds this node's runs. */
  ancestors(controller: Controller): [string, string, string] {
    const top = this.version === 2 ? this.root : `${this.root}/${controller}`;
    return [top, `${top}/${NODES_CGROUP}`, `${top}/${NODES_CGROUP}/${this.ownerId}`];
  }

  of({ allocation, runId }: RunSpec): Cgroup {
    return new Cgroup(this, `${allocation.allocId}.${runId}`);
  }

  /** The cgroup that a run was started in, if any. It has another owner if the node has lost its identity since. */
  find(spec: RunSpec): Cgroup | undefined {
    if (this.of(spec).exists()) return this.of(spec);
    return subdirectories(this.ancestors('memory')[1])
      .map((owner) => new Cgroups(owner, this.root, this.wanted).of(spec))
      .find((cgroup) => cgroup.exists());
  }

  /** Whether this process may make cgroups here. Only trying tells, since a container can forbid it even to root. */
  async areUsable(): Promise<boolean> {
    if (!this.version) return false;
    const trial = new Cgroup(this, 'trial');
    try {
      trial.create({ cpu: 1, cores: [], memory: 1, memoryMax: undefined });
      return true;
    } catch {
      return false;
    } finally {
      await trial.remove().catch(() => undefined);
    }
  }

  async removeWhere(isUnwanted: (allocId: string) => boolean): Promise<void> {
    for (const name of subdirectories(this.ancestors('memory')[2])) {
      // The cgroup may be another driver's, with more controllers.
      if (isUnwanted(name.split('.')[0] ?? '')) await new Cgroup(new Cgroups(this.ownerId, this.root), name).remove();
    }
  }
}

function subdirectories(path: string): string[] {
  try {
    return readdirSync(path, { withFileTypes: true }).flatMap((entry) => (entry.isDirectory() ? entry.name : []));
  } catch (error) {
    // Cgroups that this user may not even list are those of another user's agent.
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'EACCES') return [];
    throw error;
  }
}

/** A cgroup and those that its task has made in it, as a container runtime does. Each comes before its parent. */
const withNested = (directory: string): string[] => [
  ...subdirectories(directory).flatMap((name) => withNested(join(directory, name))),
  directory,
];

const processesWithin = (directory: string): number[] =>
  withNested(directory)
    .flatMap((each) => readText(join(each, 'cgroup.procs')).split('\n'))
    .map(Number)
    .filter((pid) => pid > 1);

function removeIfEmpty(directory: string): void {
  try {
    rmdirSync(directory);
  } catch {
    // Other runs or nodes have cgroups in it.
  }
}

/** A wrapper that enters a cgroup before it runs the rest, so that no process is ever outside. */
export function entering(entrances: readonly string[]): string[] {
  const script = 'while [ "$1" != -- ]; do echo 0 >"$1" || exit 126; shift; done; shift; exec "$@"';
  return ['/bin/sh', '-c', script, 'drover-cgroup', ...entrances, '--'];
}

/** The cgroup of one run of a task. */
export class Cgroup {
  constructor(
    private readonly tree: Cgroups,
    private readonly name: string,
  ) {}

  create({ cpu, cores, memory, memoryMax }: RunSpec['resources']): void {
    const v2 = this.tree.version === 2;
    for (const controller of this.tree.controllers) this.makeDirectory(controller);
    const hard = (memoryMax ?? memory) * MIB;
    this.write('memory', v2 ? 'max' : 'limit_in_bytes', hard);
    if (memoryMax) this.write('memory', v2 ? 'low' : 'soft_limit_in_bytes', memory * MIB);
    // A kernel without swap accounting has neither file.
    const [swap, limit] = v2 ? ['swap.max', 0] : ['memsw.limit_in_bytes', hard];
    if (existsSync(this.file('memory', swap))) this.write('memory', swap, limit);
    this.write('cpu', v2 ? 'weight' : 'shares', v2 ? cpuWeight(cpu) : cpuShares(cpu));
    if (cores.length > 0 && this.tree.controllers.includes('cpuset')) this.write('cpuset', 'cpus', cores.join(','));
    if (this.tree.controllers.includes('pids')) this.write('pids', 'max', MAX_PROCESSES);
  }

  exists(): boolean {
    return existsSync(this.directory('memory'));
  }

  /**
   * The files to which a process writes 0 to enter. In v1 it moves its one thread, which spares it the kernel's lock on
   * every process of the host.
   */
  entrances(): string[] {
    return this.directories().map((directory) => `${directory}/${this.tree.version === 2 ? 'cgroup.procs' : 'tasks'}`);
  }

  entering(): string[] {
    return entering(this.entrances());
  }

  processes(): number[] {
    return processesWithin(this.directory('memory'));
  }

  ranOutOfMemory(): boolean {
    return this.figure('memory', this.tree.version === 2 ? 'events' : 'oom_control', 'oom_kill') > 0;
  }

  /** Marks a failure as the kernel's doing, if it has killed a process here for memory. */
  explain(exit: Exit): Exit {
    return exit.code !== 0 && this.ranOutOfMemory() ? { ...exit, outOfMemory: true } : exit;
  }

  /** The kernel's peak counts the file cache, so what is in that now is taken off. v2 has none before Linux 5.19. */
  peakBytes(): number {
    const peak = this.figure('memory', this.tree.version === 2 ? 'peak' : 'max_usage_in_bytes');
    return memoryFigures(peak, this.figures('memory', 'stat')).memoryBytes;
  }

  stats(): RunStats {
    if (this.tree.version === 2) {
      const { usage_usec = 0, system_usec = 0 } = this.figures('cpu', 'stat');
      const memory = memoryFigures(this.figure('memory', 'current'), this.figures('memory', 'stat'));
      const swapBytes = this.figure('memory', 'swap.current');
      return { cpuSeconds: usage_usec / 1e6, systemSeconds: system_usec / 1e6, ...memory, swapBytes };
    }
    return {
      cpuSeconds: this.figure('cpuacct', 'usage') / 1e9,
      systemSeconds: this.figure('cpuacct', 'stat', 'system') / TICKS_PER_SECOND,
      ...memoryFigures(this.figure('memory', 'usage_in_bytes'), this.figures('memory', 'stat')),
    };
  }

  /** Kills the cgroup's processes and removes it. The memory tree goes last, since that is where a sweep looks. */
  async remove(): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      // In v1 a process can leave one tree and stay in the others.
      const trees = this.directories().reverse();
      for (const pid of new Set(trees.flatMap(processesWithin))) kill(pid, 'SIGKILL');
      try {
        for (const directory of trees.flatMap(withNested)) if (existsSync(directory)) rmdirSync(directory);
        break;
      } catch (error) {
        if (codeOf(error) !== 'EBUSY' || attempt === MAX_REMOVE_ATTEMPTS) throw error;
        await sleep(REMOVE_POLL_MS);
      }
    }
    for (const controller of this.tree.controllers) {
      for (const directory of this.tree.ancestors(controller).slice(1).reverse()) removeIfEmpty(directory);
    }
  }

  private makeDirectory(controller: Controller): void {
    const own = this.directory(controller);
    mkdirSync(own, { recursive: true });
    const [top, ...below] = this.tree.ancestors(controller);
    if (this.tree.version === 2) {
      for (const each of [top, ...below]) writeFileSync(join(each, 'cgroup.subtree_control'), `+${controller}`);
    } else if (controller === 'cpuset') {
      // In v1 a new cpuset is empty, and takes no process.
      for (const each of [...below, own]) {
        for (const file of ['cpuset.cpus', 'cpuset.mems']) writeFileSync(join(each, file), readText(join(top, file)));
      }
    }
  }

  private directory(controller: Controller): string {
    return `${this.tree.ancestors(controller)[2]}/${this.name}`;
  }

  private directories(): string[] {
    return [...new Set(this.tree.controllers.map((controller) => this.directory(controller)))];
  }

  private file(controller: Controller, name: string): string {
    return `${this.directory(controller)}/${controller}.${name}`;
  }

  private write(controller: Controller, name: string, value: string | number): void {
    writeFileSync(this.file(controller, name), String(value));
  }

  private figure(controller: Controller, name: string, key?: string): number {
    return key ? (this.figures(controller, name)[key] ?? 0) : Number(readText(this.file(controller, name)));
  }

  private figures(controller: Controller, name: string): Record<string, number | undefined> {
    const lines = readText(this.file(controller, name)).matchAll(/^(\S+) (\d+)/gm);
    return Object.fromEntries([...lines].map(([, key, value]) => [key, Number(value)]));
  }
}
