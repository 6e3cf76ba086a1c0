import { awsAccess } from '../../src/agent/aws/access.ts';
import type { ReadStore } from '../../src/agent/aws/secret-stores.ts';
import type { AgentDeps } from '../../src/agent/deps.ts';
import type { Driver, Exit, Run, RunSpec } from '../../src/agent/drivers/driver.ts';
import { taskDirectories } from '../../src/agent/host/layout.ts';
import { identityHook } from '../../src/agent/identity/hook.ts';
import { renderInPlace } from '../../src/agent/rendering/in-place.ts';
import { secretBlocksHookWith } from '../../src/agent/secret/hook.ts';
import { templateHookWith } from '../../src/agent/template/hook.ts';
import { CAPABILITIES } from '../../src/model/capabilities.ts';
import type { Fingerprint } from '../../src/model/fingerprint.ts';
import type { Clock } from '../../src/runtime/clock.ts';

const GIB = 2 ** 30;

export const FINGERPRINT: Fingerprint = {
  name: 'simulated',
  datacenter: 'dc1',
  pool: 'default',
  nodeClass: '',
  agentVersion: '0',
  capabilities: Object.keys(CAPABILITIES),
  attributes: {},
  meta: {},
  drivers: [],
  hostVolumes: [{ name: 'certs', path: '/srv/certs', readOnly: true }],
  networks: [{ name: 'default', address: '127.0.0.1', device: 'lo' }],
  total: { cpu: 4000, memory: 8192, disk: 100_000, cores: 2 },
  reserved: { cpu: 0, memory: 0, disk: 0 },
  ports: { dynamic: [20_000, 32_000], reserved: [], ephemeral: [[32_768, 60_999]] },
  warnings: [],
};

interface FakeProcess {
  spec: RunSpec;
  startedAt: number;
  signalledAt?: number;
  endedAt?: number;
  /** What `local/settings` held at its start, and at each signal. */
  loads: { at: number; text: string }[];
  exit(code: number): void;
  run?: Run;
}

/**
 * Processes that exist only on a clock, and outlive agents. A task's `env` scripts it: it exits with `CODE` after
 * `RUNS` seconds, and `LINGERS` seconds after a signal. It keeps `CORES` busy, and holds `MIB` of memory.
 */
export class FakeDriver implements Driver {
  readonly filesystem = 'own';
  readonly inheritsEnvironment = false;
  readonly defaultKillSignal = 'SIGTERM';
  readonly processes: FakeProcess[] = [];
  /** Such as `start t`, in order. */
  readonly history: string[] = [];
  unreachable = false;

  constructor(
    private readonly clock: Clock,
    private readonly taskFiles = new Map(),
  ) {}

  get live() {
    return this.processes.filter(({ endedAt }) => endedAt === undefined);
  }

  fingerprint = async () => ({ healthy: !this.unreachable, description: '', attributes: {} });

  async start(spec: RunSpec): Promise<Run> {
    const load = () => ({
      at: this.clock.now(),
      text: String(this.taskFiles.get(`${spec.directories.local}/settings`) ?? ''),
    });
    const process: FakeProcess = { spec, startedAt: this.clock.now(), loads: [load()], exit() {} };
    const exited = new Promise<Exit>((resolve) => {
      process.exit = (code) => {
        if (process.endedAt !== undefined) return;
        process.endedAt = this.clock.now();
        this.history.push(`exit ${spec.task}`);
        resolve({ code });
      };
    });
    const exitIn = (ms: number, code: number) => void this.clock.sleep(ms).then(() => process.exit(code));
    const [RUNS, CODE, LINGERS] = [Number(spec.env.RUNS), Number(spec.env.CODE ?? 0), Number(spec.env.LINGERS ?? 0)];
    process.run = {
      exited,
      hasExited: () => process.endedAt !== undefined,
      signal: async (signal) => {
        this.history.push(`${signal} ${spec.task}`);
        process.loads.push(load());
      },
      stop: async (signal, timeoutMs) => {
        this.reach();
        process.signalledAt ??= this.clock.now();
        this.history.push(`${signal} ${spec.task}`);
        exitIn(Math.min(LINGERS * 1000, timeoutMs), LINGERS * 1000 > timeoutMs ? 137 : 0);
      },
      exec: async () => ({ code: 0, output: '', timedOut: false }),
      open: () => Promise.reject(new Error('a task in memory has no streams')),
      stats: async () => {
        this.reach();
        const cpuSeconds = (Number(spec.env.CORES ?? 0.25) * (this.clock.now() - process.startedAt)) / 1000;
        const memoryBytes = Number(spec.env.MIB ?? 200) * 2 ** 20;
        return { cpuSeconds, systemSeconds: cpuSeconds / 5, memoryBytes, rssBytes: memoryBytes, cacheBytes: 2 ** 25 };
      },
      destroy: async () => {},
      detach() {},
    };
    this.processes.push(process);
    this.history.push(`start ${spec.task}`);
    if (spec.env.RUNS) exitIn(RUNS * 1000, CODE);
    return process.run;
  }

  async attach({ runId }: RunSpec) {
    this.reach();
    return this.processes.find(({ spec }) => spec.runId === runId)?.run;
  }

  private reach() {
    if (this.unreachable) throw new Error('the engine does not answer');
  }
}

/** A disk and a host with no I/O. `faults` is there for the caller to change. */
export function memoryDeps({
  clock,
  random,
  transport,
  fingerprint = FINGERPRINT,
  readStore = () => Promise.reject(new Error('this host reaches no store')),
}: Pick<AgentDeps, 'clock' | 'random' | 'transport'> & { fingerprint?: Fingerprint; readStore?: ReadStore }) {
  const faults = { diskFull: false, httpStatus: 200, takenPorts: new Set<number>() };
  const files = new Map();
  const taskFiles = new Map();
  const write = async (name: string, record: object) => {
    if (faults.diskFull) throw new Error('ENOSPC: no space left on device');
    files.set(name, JSON.stringify(record));
  };
  /** What each allocation has on its ephemeral disk, as text. A line of it is one part. */
  const disks = new Map<string, string>();
  const driver = new FakeDriver(clock, taskFiles);
  const nothing = async () => undefined;
  const deps: AgentDeps = {
    clock,
    random,
    transport,
    log() {},
    drivers: new Map([['raw_exec', driver]]),
    hooks: [
      identityHook(),
      secretBlocksHookWith(async () => readStore)({}),
      templateHookWith(renderInPlace)({ template: {}, artifact: {}, aws: awsAccess(undefined), warn() {} }),
    ],
    archive: nothing,
    limits: { maxKillTimeoutMs: 30_000, maxAllocations: 50, collectEveryMs: 60_000 },
    store: {
      loadNode: async () => files.get('node') && JSON.parse(files.get('node')),
      saveNode: (record) => write('node', record),
      loadAllocations: async () => ({
        records: [...files].flatMap(([name, text]) => (name === 'node' ? [] : JSON.parse(text))),
        damaged: [],
      }),
      saveAllocation: (record) => write(record.assignment.allocId, record),
      removeAllocation: async (allocId) => void files.delete(allocId),
    },
    disks: {
      async *pack(allocId) {
        yield* (disks.get(allocId) ?? '').split('\n').map((line) => Buffer.from(line));
      },
      async unpack(allocId, _tasks, parts) {
        const lines: string[] = [];
        for await (const part of parts) lines.push(part.toString());
        if (faults.diskFull) throw new Error('ENOSPC: no space left on device');
        disks.set(allocId, lines.join('\n'));
      },
      clearStaging: nothing,
    },
    host: {
      environment: {},
      fingerprint: async () => fingerprint,
      directories: (allocId, task) => taskDirectories('/data', allocId, task),
      files: ({ state }) => ({
        exists: (path) => taskFiles.has(path),
        read: async (path) => taskFiles.get(path) ?? 'missing',
        async write(path, data) {
          if (faults.diskFull) throw new Error('ENOSPC: no space left on device');
          taskFiles.set(path, Buffer.from(data));
        },
        loadRecord: (name) => structuredClone(taskFiles.get(`${state}/${name}`)),
        saveRecord: (name, record) => void taskFiles.set(`${state}/${name}`, structuredClone(record)),
      }),
      prepare: nothing,
      writePayload: nothing,
      async inherit(from, to) {
        const [donor = '', heir = ''] = [from, to].map(({ root }) => root.slice(root.lastIndexOf('/') + 1));
        disks.set(heir, disks.get(donor) ?? disks.get(heir) ?? '');
        disks.delete(donor);
      },
      discardSecrets: nothing,
      markRun: nothing,
      markedRun: nothing,
      stderrTail: async () => '',
      isTaken: async ({ value }) => faults.takenPorts.has(value),
      probe: async () => ({ statusCode: faults.httpStatus, output: `at ${clock.now()}` }),
      isDiskFull: async () => faults.diskFull,
      measure: async () => ({
        uptimeSeconds: 3600,
        cores: Array.from({ length: fingerprint.total.cores }, () => ({
          user: clock.now() / 4,
          system: clock.now() / 20,
          idle: (7 * clock.now()) / 10,
        })),
        ...{ memoryTotal: 8 * GIB, memoryAvailable: 6 * GIB, memoryFree: 5 * GIB },
        ...{ diskSize: 100 * GIB, diskUsed: 20 * GIB, diskAvailable: 60 * GIB, inodesPercent: 3.3 },
      }),
    },
  };
  return { deps, driver, faults, files, taskFiles, disks };
}
