import { type Allocation, type Claim, holdsOf } from '../../model/allocation.ts';
import { type Amounts, coreResource, portResource, total } from '../../model/amounts.ts';
import type { AssignedPort } from '../../model/assignment.ts';
import type { PortRange } from '../../model/fingerprint.ts';
import { cpuOn } from '../../model/group-needs.ts';
import type { Node } from '../../model/node.ts';
import { ATTACHMENTS } from '../../model/volume-use.ts';
import { factsOf } from '../node-facts.ts';
import { type Demand, networkOf } from './demand.ts';
import { ceilingsFor, shortOf } from './fit.ts';

/**
 * Bounds the claims that one placement follows. Each costs the commit an operation, or two for a victim. Past this the
 * placement waits for the room instead.
 */
export const MAX_FOLLOWS = 32;

/** These resources stand for whichever port or core, when there is none left to choose. */
export const ANY_PORT = 'port:';
export const ANY_CORE = 'core:';

/** A claim that a placement could follow. */
export interface Leaving {
  allocId: string;
  holds: Amounts;
  /** Set when the claim is not yet ordered to stop, so that following it means preempting it. */
  victim?: Claim;
}

export type Share = Pick<Allocation, 'cpu' | 'memory' | 'disk' | 'ports' | 'cores' | 'attachments'>;

export interface Room {
  node: Node;
  share: Share;
  holds: Amounts;
  follows: Leaving[];
  ceilings: Amounts;
  /** What the node will hold once the claims that the placement follows have gone. */
  settled: { cpu: number; memory: number };
}

export interface Site {
  node: Node;
  usage: Amounts;
  /** Claims that are followed whether or not their room is needed. */
  predecessors: readonly Leaving[];
  /** Claims that are followed only as needed, in this order. */
  optional: readonly Leaving[];
  /** Dynamic ports that the agent has lately found in a stranger's hands. */
  taken: ReadonlySet<number> | undefined;
}

/** Every number in the ranges once, from a point chosen by chance, so that workers seldom pick the same port. */
function* around(ranges: readonly PortRange[], fraction: number): Generator<number> {
  const size = ranges.reduce((sum, [from, to]) => sum + to - from + 1, 0);
  const start = Math.floor(fraction * size);
  for (const lap of [0, 1]) {
    let passed = 0;
    for (const [from, to] of ranges) {
      const split = from + start - passed;
      const [low, high] = lap === 0 ? [Math.max(from, split), to] : [from, Math.min(to, split - 1)];
      for (let value = low; value <= high; value++) yield value;
      passed += to - from + 1;
    }
  }
}

function pick(count: number, candidates: Iterable<number>, isFree: (value: number) => boolean): number[] {
  const picked: number[] = [];
  for (const value of candidates) if (isFree(value) && picked.push(value) === count) break;
  return picked;
}

function assign(demand: Demand, node: Node, dynamic: number[]): AssignedPort[] {
  return demand.ports.map(({ port, task }) => ({
    label: port.Label,
    value: port.Value || (dynamic.pop() ?? 0),
    to: port.To || undefined,
    address: networkOf(node, port.HostNetwork)?.address ?? '',
    dynamic: port.Value === 0,
    shared: (port.Value !== 0 && port.IgnoreCollision) || undefined,
    task,
  }));
}

function tryFollowing(demand: Demand, site: Site, follows: Leaving[], chance: () => number): Room | string {
  const { node, usage } = site;
  const freed = total(follows.map((leaving) => leaving.holds));
  const coreCount = node.fingerprint.total.cores;
  const cpu = cpuOn(node.fingerprint.total, demand);
  const fixedCeilings = ceilingsFor(node, demand.cores > 0 ? { ...demand.fixed, cpu } : demand.fixed, freed);
  const short = shortOf(usage, fixedCeilings);
  if (short) return short;

  const remaining = (resource: string) => (usage[resource] ?? 0) - (freed[resource] ?? 0);
  const wanted = demand.ports.filter(({ port }) => port.Value === 0).length;
  const isFreePort = (value: number) =>
    remaining(portResource(value)) <= 0 &&
    !site.taken?.has(value) &&
    !demand.ports.some(({ port }) => port.Value === value);
  const dynamic = wanted > 0 ? pick(wanted, around(factsOf(node).usablePorts, chance()), isFreePort) : [];
  if (dynamic.length < wanted) return ANY_PORT;
  const isFreeCore = (core: number) => remaining(coreResource(core)) <= 0;
  const cores = demand.cores > 0 ? pick(demand.cores, around([[0, coreCount - 1]], 0), isFreeCore) : [];
  if (cores.length < demand.cores) return ANY_CORE;

  const { memory, disk } = demand;
  const share = {
    cpu,
    memory,
    disk,
    ports: assign(demand, node, dynamic),
    cores: cores.length > 0 ? cores : undefined,
    attachments: demand.fixed[ATTACHMENTS],
  };
  const holds = holdsOf(share);
  const settled = { cpu: remaining('cpu') + cpu, memory: remaining('memory') + memory };
  const ceilings = wanted + demand.cores === 0 ? fixedCeilings : ceilingsFor(node, holds, freed);
  return { node, share, holds, follows, ceilings, settled };
}

const relieves = ({ holds }: Leaving, short: string): boolean =>
  short.endsWith(':') ? Object.keys(holds).some((resource) => resource.startsWith(short)) : (holds[short] ?? 0) > 0;

/** Room on one node, following as few claims as will do; or else the resource that it lacks. */
export function findRoom(demand: Demand, site: Site, chance: () => number): Room | string {
  const follows = site.predecessors.slice(0, MAX_FOLLOWS);
  let found = tryFollowing(demand, site, follows, chance);
  while (typeof found === 'string') {
    const short = found;
    const next = site.optional.find((leaving) => !follows.includes(leaving) && relieves(leaving, short));
    if (!next || follows.length === MAX_FOLLOWS) return short;
    follows.push(next);
    found = tryFollowing(demand, site, follows, chance);
  }
  // A later, larger claim can make an earlier one needless, and nothing may be preempted needlessly.
  for (const spare of follows.slice(site.predecessors.length).reverse().slice(1)) {
    const fewer = tryFollowing(
      demand,
      site,
      found.follows.filter((leaving) => leaving !== spare),
      chance,
    );
    if (typeof fewer !== 'string') found = fewer;
  }
  return found;
}
