import { isAbsolute, join } from 'node:path';
import type { AssignedPort, Assignment } from '../../model/assignment.ts';
import type { Fingerprint } from '../../model/fingerprint.ts';
import type { Roster } from '../../model/gang.ts';
import type { Job, Task, TaskGroup } from '../../model/job.ts';
import { shortId } from '../../model/short-id.ts';
import type { RunSpec, TaskDirectories } from '../drivers/driver.ts';
import { interpolate, type Variables } from './interpolation.ts';

type Entry = [string, string];

export interface NodeFacts {
  id: string;
  fingerprint: Fingerprint;
  /** The node's meta, with what operators have set through the API. */
  meta: Record<string, string>;
}

/** An allocation, and where it is. */
export interface AllocationFacts {
  assignment: Assignment;
  job: Job;
  group: TaskGroup;
  node: NodeFacts;
  roster?: Roster | undefined;
  /** Where the group's EBS and EFS volumes are mounted on the host, by their labels. */
  volumePaths?: ReadonlyMap<string, string> | undefined;
}

export function nodeVariables({ node, job }: AllocationFacts): Variables {
  const { fingerprint } = node;
  return new Map([
    ['node.unique.id', node.id],
    ['node.unique.name', fingerprint.name],
    ['node.datacenter', fingerprint.datacenter],
    ['node.region', job.Region],
    ['node.class', fingerprint.nodeClass],
    ['node.pool', fingerprint.pool],
    ...Object.entries(fingerprint.attributes).map(([name, value]): Entry => [`attr.${name}`, value]),
    ...Object.entries(node.meta).map(([name, value]): Entry => [`meta.${name}`, value]),
  ]);
}

/** In a driver's config, `$${` is a literal `${`. */
export function interpolateConfig(value: unknown, variables: Variables): unknown {
  if (typeof value === 'string')
    return value
      .split('$${')
      .map((part) => interpolate(part, variables))
      .join('${');
  if (Array.isArray(value)) return value.map((each) => interpolateConfig(each, variables));
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, each]) => [interpolate(key, variables), interpolateConfig(each, variables)]),
  );
}

export const hostAndPort = (address: string, port: number): string =>
  address.includes(':') ? `[${address}]:${port}` : `${address}:${port}`;

/** The port on which the task listens. */
export const innerPort = (port: AssignedPort): number => (port.to !== undefined && port.to > 0 ? port.to : port.value);

function portEntries(port: AssignedPort, task: Task | undefined): Entry[] {
  const foreign = port.task !== undefined && port.task !== task?.Name;
  const label = foreign ? `${port.task}_${port.label}` : port.label;
  const outer = hostAndPort(port.address, port.value);
  const entries: Entry[] = [
    [`NOMAD_IP_${label}`, port.address],
    [`NOMAD_PORT_${label}`, String(foreign ? port.value : innerPort(port))],
    [`NOMAD_ADDR_${label}`, outer],
  ];
  if (foreign) return entries;
  return [
    ...entries,
    [`NOMAD_HOST_IP_${label}`, port.address],
    [`NOMAD_HOST_PORT_${label}`, String(port.value)],
    [`NOMAD_HOST_ADDR_${label}`, outer],
    [`NOMAD_ALLOC_PORT_${label}`, String(innerPort(port))],
  ];
}

/** What a gang's member knows of its peers. Lists go by rank. */
function gangEntries({ assignment, roster }: AllocationFacts): Entry[] {
  const leader = roster?.members[0];
  if (!roster || !leader) return [];
  const { id, members } = roster;
  const addresses = (at: number) =>
    members.flatMap(({ ports }) => ports.slice(at, at + 1)).map(({ address, value }) => hostAndPort(address, value));
  return [
    ['DROVER_GANG_ID', id],
    ['DROVER_GANG_RANK', String(assignment.index)],
    ['DROVER_GANG_SIZE', String(members.length)],
    ['DROVER_GANG_IPS', members.map(({ address }) => address).join()],
    ['DROVER_GANG_LEADER_IP', leader.address],
    ...leader.ports.flatMap(({ label, value }, at): Entry[] => [
      [`DROVER_GANG_LEADER_PORT_${label}`, String(value)],
      [`DROVER_GANG_ADDRS_${label}`, addresses(at).join()],
    ]),
  ];
}

export function resourcesOf({ assignment, group, node }: AllocationFacts, task: Task): RunSpec['resources'] {
  const { CPU, Cores, MemoryMB, MemoryMaxMB } = task.Resources;
  const { total } = node.fingerprint;
  const before = group.Tasks.slice(0, group.Tasks.indexOf(task)).reduce((sum, each) => sum + each.Resources.Cores, 0);
  const memoryMax = MemoryMaxMB === -1 ? total.memory : MemoryMaxMB;
  return {
    cpu: Cores > 0 ? Math.floor((total.cpu / total.cores) * Cores) : CPU,
    cores: assignment.cores?.slice(before, before + Cores) ?? [],
    memory: MemoryMB,
    memoryMax: assignment.oversubscribed && memoryMax > 0 ? memoryMax : undefined,
  };
}

/** Nomad leaves a port's label or an identity's name as it is in these variables, so a task gets both spellings. */
const KEEPS_DASHES = /^NOMAD_(ALLOC_PORT|HOST_ADDR|HOST_IP|TOKEN)_[\w.-]+$/;
const cleanName = (name: string): string => name.replace(/[^a-zA-Z0-9_.]/g, '_');

/** The `NOMAD_*` variables, to which a task adds `ofTask`. A group's services have no task. */
export function allocationEnvironment(facts: AllocationFacts, task?: Task, ofTask: Entry[] = []): Map<string, string> {
  const { assignment, job, group, node } = facts;
  const ofNode = nodeVariables(facts);
  const entries: Entry[] = [
    ['NOMAD_ALLOC_ID', assignment.allocId],
    ['NOMAD_SHORT_ALLOC_ID', shortId(assignment.allocId)],
    ['NOMAD_ALLOC_NAME', `${job.ID}.${group.Name}[${assignment.index}]`],
    ['NOMAD_ALLOC_INDEX', String(assignment.index)],
    ['NOMAD_GROUP_NAME', group.Name],
    ['NOMAD_JOB_ID', job.ID],
    ['NOMAD_JOB_NAME', job.Name],
    ['NOMAD_NAMESPACE', assignment.namespace],
    ['NOMAD_REGION', job.Region],
    ['NOMAD_DC', node.fingerprint.datacenter],
    ...assignment.ports.flatMap((port) => portEntries(port, task)),
    ...gangEntries(facts),
    ...ofTask,
  ];
  if (job.ParentID) entries.push(['NOMAD_JOB_PARENT_ID', job.ParentID]);
  const optional = job.Dispatched ? (job.ParameterizedJob?.MetaOptional ?? []).map((key): Entry => [key, '']) : [];
  const meta = [...optional, ...Object.entries({ ...job.Meta, ...group.Meta, ...task?.Meta })].flatMap(
    ([key, value]): Entry[] => [
      [`NOMAD_META_${key.toUpperCase()}`, value],
      [`NOMAD_META_${key}`, value],
    ],
  );
  return new Map(bothSpellings([...entries, ...resolveMeta(meta, new Map([...ofNode, ...bothSpellings(entries)]))]));
}

/** `${NOMAD_PORT_my-label}` still finds a variable whose name had to change. */
const bothSpellings = (entries: Entry[]): Entry[] =>
  entries.flatMap(([name, value]): Entry[] => [
    [name, value],
    [cleanName(name), value],
  ]);

const META_NAME = /NOMAD_META_[^\s"$}]+/g;

/** Fills in meta, which may name other meta in any order, and adds it to `known`. In a circle, a name stays as written. */
function resolveMeta(meta: Entry[], known: Map<string, string>): Entry[] {
  const written = new Map(bothSpellings(meta));
  const opened = new Set<string>();
  // A value is met twice: first to put what it names above it on the stack, and then to be filled in.
  const stack = [...written.keys()];
  for (let name = stack.pop(); name !== undefined; name = stack.pop()) {
    const text = written.get(name);
    if (text === undefined || known.has(name)) continue;
    if (opened.has(name)) {
      known.set(name, interpolate(text, known));
      continue;
    }
    opened.add(name);
    stack.push(name);
    for (const [other] of text.matchAll(META_NAME)) if (!opened.has(other)) stack.push(other);
  }
  return meta.map(([name, text]) => [name, known.get(name) ?? text]);
}

export interface TaskSetting {
  directories: TaskDirectories;
  ownFilesystem: boolean;
  inherited: Record<string, string>;
  fromHooks: Record<string, string>;
  /** What hooks add unless the job's `env` has the name. */
  defaults?: Record<string, string>;
  /** What `${…}` can name, and the environment holds only where the job puts it. */
  secrets?: Entry[];
}

/** These describe the agent's user. The driver gives a task under another user that user's, unless it sets its own. */
const OF_USER = ['HOME', 'USER', 'LOGNAME'];

/** What the task gets, and the larger set that `${…}` can name. */
export function taskEnvironment(facts: AllocationFacts, task: Task, setting: TaskSetting) {
  const { directories, ownFilesystem, defaults = {}, secrets = [] } = setting;
  const { cpu, cores, memory, memoryMax } = resourcesOf(facts, task);
  const ofTask: Entry[] = [
    ['NOMAD_TASK_NAME', task.Name],
    ['NOMAD_ALLOC_DIR', ownFilesystem ? '/alloc' : directories.shared],
    ['NOMAD_TASK_DIR', ownFilesystem ? '/local' : directories.local],
    ['NOMAD_SECRETS_DIR', ownFilesystem ? '/secrets' : directories.secrets],
    ['NOMAD_CPU_LIMIT', String(cpu)],
    ['NOMAD_MEMORY_LIMIT', String(memory)],
  ];
  if (cores.length > 0) ofTask.push(['NOMAD_CPU_CORES', cores.join(',')]);
  if (memoryMax !== undefined) ofTask.push(['NOMAD_MEMORY_MAX_LIMIT', String(memoryMax)]);
  // A task that sees the host's files can have no `volume_mount`, so it is told where the volumes are.
  if (!ownFilesystem) for (const [name, path] of facts.volumePaths ?? []) ofTask.push([`DROVER_VOLUME_${name}`, path]);

  const inherited = Object.entries(setting.inherited);
  const withheld = ownFilesystem ? [...OF_USER, 'TMPDIR'] : task.User ? OF_USER : [];
  const given = [
    ...inherited.filter(([name]) => !withheld.includes(name)),
    ...allocationEnvironment(facts, task, ofTask),
    ...Object.entries(defaults),
  ];
  const fromHooks = Object.entries(setting.fromHooks);
  const ofNode = nodeVariables(facts);
  const known = new Map([...ofNode, ...inherited, ...given, ...fromHooks, ...secrets]);
  const written = Object.entries(task.Env).map(([name, value]): Entry => [name, interpolate(value, known)]);
  const all = [...given, ...written, ...fromHooks];
  return {
    env: Object.fromEntries(all.map(([name, value]) => [KEEPS_DASHES.test(name) ? name : cleanName(name), value])),
    variables: new Map([...ofNode, ...inherited, ...all, ...secrets]),
  };
}

/** As in Nomad, an absolute path that is not one of the task's own is taken from the task's directory. */
export function hostPathOf(path: string, directories: TaskDirectories, ownFilesystem: boolean): string {
  if (ownFilesystem && /^\/alloc(\/|$)/.test(path)) return join(directories.root, path);
  return isAbsolute(path) && path.startsWith(`${directories.root}/`) ? path : join(directories.task, path);
}
