import { chmod, mkdir, mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { type Agent, startAgent } from '../agent/agent.ts';
import { removeTree } from '../agent/host/remove-tree.ts';
import type { WrittenSettings } from '../agent/settings/schema.ts';
import { isCommitFailure } from '../platform/embedded/lmdb-store.ts';
import { SECRET_FILES } from './data-directory.ts';
import { showEvent } from './log.ts';
import { settingsOfNodes } from './node-settings.ts';
import { type Dev, type DevOptions, startDev } from './start.ts';
import { volumesDirectory } from './volumes.ts';

export interface RunDevOptions
  extends Pick<DevOptions, 'lambdaConcurrency' | 'functionUrl' | 'front' | 'balancers' | 'dns' | 'auditDays'> {
  port: number;
  /** Where state is kept. Without one, it is a temporary directory that is removed on exit. */
  dataDir?: string;
  nodes: number;
  /** An agent's settings file, for every node. */
  config?: string;
  leaseMs: number;
  acl: boolean;
}

/** Bounds the nodes, since each is a real agent in this process and needs a useful share of the ports. */
const MAX_NODES = 100;
const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

async function startNode(dev: Dev, dataDir: string, position: number, written: WrittenSettings): Promise<Agent> {
  const directory = join(dataDir, 'nodes');
  if (await mkdir(directory, { recursive: true })) await chmod(directory, 0o711);
  const volumes = { ...written.drover.volumes, directory: volumesDirectory(dataDir) };
  return startAgent({
    address: dev.address,
    dataDir: join(directory, `node-${position + 1}`),
    dev: true,
    joinToken: dev.platform.settings.ownNodesToken,
    written: { ...written, drover: { ...written.drover, volumes } },
    log: (level, message) => dev.platform.log[level](message, { node: position + 1 }),
  });
}

function announce(dev: Dev, dataDir: string, { nodes, acl }: RunDevOptions): void {
  const { balancers, dns } = dev.outside;
  const lines = [
    `Drover is ready at ${dev.address} with ${nodes} ${nodes === 1 ? 'node' : 'nodes'}. Ctrl-C stops it and its tasks.`,
    `  export DROVER_ADDR=${dev.address}`,
    ...(acl ? [`  export DROVER_TOKEN=$(cat '${join(dataDir, SECRET_FILES.managementToken)}')`] : []),
    ...balancers.map(({ service, url }) => `Service "${service}" is balanced at ${url}`),
    ...(dns
      ? [`DNS is at 127.0.0.1:${dns.port}. Try: dig @127.0.0.1 -p ${dns.port} SERVICE.default.${dns.domain} SRV`]
      : []),
  ];
  process.stdout.write(`${lines.join('\n')}\n`);
}

/** On a full disk, lmdb rejects promises that only it holds, and a log that goes to a file fails too. */
function outliveFullDisk(): void {
  process.on('unhandledRejection', (error) => {
    if (!isCommitFailure(error)) throw error;
    error.commitError.catch(() => {});
  });
  process.stderr.on('error', () => {});
}

/** `drover dev`. Returns once a signal has stopped the tasks, the agents and the control plane. */
export async function runDev(options: RunDevOptions): Promise<void> {
  const { nodes } = options;
  if (!Number.isInteger(nodes) || nodes < 0 || nodes > MAX_NODES) throw new Error(`--nodes must be 0 to ${MAX_NODES}`);
  if (nodes === 0 && options.config !== undefined) throw new Error('--config is for the nodes, and --nodes is 0');
  const settings = await settingsOfNodes(options.config, nodes);
  // The listeners stay: npm and the terminal may each pass on the same Ctrl-C, and the second must not cut the stop short.
  const signalled = new Promise((stop) => {
    for (const signal of STOP_SIGNALS) process.on(signal, stop);
  });
  outliveFullDisk();
  const dataDir = resolve(options.dataDir ?? (await mkdtemp(join(tmpdir(), 'drover-dev-'))));
  // A task that runs as another user has to reach its own directory. The store and the secrets stay closed.
  if (options.dataDir === undefined || (await mkdir(dataDir, { recursive: true }))) await chmod(dataDir, 0o711);
  const agents: Agent[] = [];
  const isTask = async (pid: number) => (await Promise.all(agents.map((agent) => agent.runs(pid)))).includes(true);
  let dev: Dev | undefined;
  try {
    dev = await startDev({ ...options, dataDir, isTask, isolate: true });
    dev.platform.bus.onEvent(showEvent);
    for (const warning of settings.warnings) dev.platform.log.warn(warning);
    dev.platform.settings.ownNodesToken = dev.platform.random.uuid();
    for (const [position, written] of settings.nodes.entries())
      agents.push(await startNode(dev, dataDir, position, written));
    const ready = Promise.all(agents.map((agent) => agent.ready)).then(() => 'ready');
    if ((await Promise.race([ready, signalled])) === 'ready') announce(dev, dataDir, options);
    await signalled;
  } finally {
    await Promise.all(agents.map((agent) => agent.stop({ tasks: true })));
    await dev?.stop();
    if (options.dataDir === undefined) await removeTree(dataDir);
  }
}
