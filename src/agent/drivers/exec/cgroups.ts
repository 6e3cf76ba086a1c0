import { existsSync, mkdirSync, readdirSync, rmdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from '../../log.ts';
import { kill, readText } from '../../shim/processes.ts';
import { cpuShares, cpuWeight } from '../cpu-shares.ts';
import type { RunSpec } from '../driver.ts';

const MIB = 1024 * 1024;
/** Stops a fork bomb well short of the host's own limit. */
const MAX_PROCESSES = 16_384;
const REMOVE_POLL_MS = 20;
const MAX_REMOVE_ATTEMPTS = 100;

type Controller = 'memory' | 'cpu' | 'cpuacct' | 'cpuset' | 'pids';
const V1_CONTROLLERS: Controller[] = ['memory', 'cpu', 'cpuacct', 'cpuset', 'pids'];
const V2_CONTROLLERS: Controller[] = ['memory', 'cpu', 'cpuset', 'pids'];

/** One node's cgroups, which lie in `drover/<owner>/` of v2's one tree or of each of v1's. */
export class Cgroups {
  readonly version: 1 | 2 | undefined;
  readonly controllers: readonly Controller[];

  constructor(
    private readonly ownerId: string,
    private readonly root = '/sys/fs/cgroup',
  ) {
    const unified = readText(join(root, 'cgroup.controllers')).split(/\s/);
    const offered = unified.includes('memory')
      ? V2_CONTROLLERS.filter((name) => unified.includes(name))
      : V1_CONTROLLERS.filter((name) => existsSync(join(root, name, 'cgroup.procs')));
    this.controllers = offered;
    this.version =
      offered.includes('memory') && offered.includes('cpu') ? (unified.includes('memory') ? 2 : 1) : undefined;
  }

  /** The cgroups from the top of a tree down to the directory that holds this node's runs. */
  ancestors(controller: Controller): [string, string, string] {
    const top = this.version === 2 ? this.root : join(this.root, controller);
    return [top, join(top, 'drover'), join(top, 'drover', this.ownerId)];
  }

  of({ allocation, runId }: RunSpec): Cgroup {
    return new Cgroup(this, `${allocation.allocId}.${runId}`);
  }

  list(): { allocId: string; cgroup: Cgroup }[] {
    const [, , directory] = this.ancestors('memory');
    return (existsSync(directory) ? readdirSync(directory, { withFileTypes: true }) : [])
      .filter((entry) => entry.isDirectory())
      .map(({ name }) => ({ allocId: name.split('.')[0] ?? '', cgroup: new Cgroup(this, name) }));
  }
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
    if (cores.length > 0) this.write('cpuset', 'cpus', cores.join(','));
    if (this.tree.controllers.includes('pids')) this.write('pids', 'max', MAX_PROCESSES);
  }

  /** A wrapper that enters the cgroup before it runs the rest, so that no process is ever outside. */
  entering(): string[] {
    const script = 'while [ "$1" != -- ]; do echo $$ >"$1/cgroup.procs" || exit 126; shift; done; shift; exec "$@"';
    return ['/bin/sh', '-c', script, 'drover-cgroup', ...this.directories(), '--'];
  }

  processes(): number[] {
    return readText(join(this.directory('memory'), 'cgroup.procs'))
      .split('\n')
      .map(Number)
      .filter((pid) => pid > 1);
  }

  ranOutOfMemory(): boolean {
    return this.figure('memory', this.tree.version === 2 ? 'events' : 'oom_control', 'oom_kill') > 0;
  }

  /** What the cgroup uses. Memory leaves out the file cache that the kernel would drop first. */
  stats(): { cpuSeconds: number; memoryBytes: number } {
    const v2 = this.tree.version === 2;
    const used = this.figure('memory', v2 ? 'current' : 'usage_in_bytes');
    return {
      cpuSeconds: v2 ? this.figure('cpu', 'stat', 'usage_usec') / 1e6 : this.figure('cpuacct', 'usage') / 1e9,
      memoryBytes: Math.max(used - this.figure('memory', 'stat', v2 ? 'inactive_file' : 'total_inactive_file'), 0),
    };
  }

  /** Kills the cgroup's processes and removes it. The memory tree goes last, since that is where a sweep looks. */
  async remove(): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      for (const pid of this.processes()) kill(pid, 'SIGKILL');
      try {
        for (const directory of this.directories().reverse()) if (existsSync(directory)) rmdirSync(directory);
        break;
      } catch (error) {
        if (codeOf(error) !== 'EBUSY' || attempt === MAX_REMOVE_ATTEMPTS) throw error;
        await sleep(REMOVE_POLL_MS);
      }
    }
    try {
      for (const directory of this.directories()) if (existsSync(dirname(directory))) rmdirSync(dirname(directory));
    } catch {
      // The node has other runs.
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
    return join(this.tree.ancestors(controller)[2], this.name);
  }

  private directories(): string[] {
    return [...new Set(this.tree.controllers.map((controller) => this.directory(controller)))];
  }

  private file(controller: Controller, name: string): string {
    return join(this.directory(controller), `${controller}.${name}`);
  }

  private write(controller: Controller, name: string, value: string | number): void {
    writeFileSync(this.file(controller, name), String(value));
  }

  private figure(controller: Controller, name: string, key?: string): number {
    const text = readText(this.file(controller, name));
    return Number(key ? (new RegExp(`^${key} (\\d+)`, 'm').exec(text)?.[1] ?? 0) : text);
  }
}
