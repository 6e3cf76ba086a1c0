import { isLive } from '../../model/allocation.ts';
import { excerptOf, nodeExcerpt } from '../../model/excerpt.ts';
import type { Job } from '../../model/job.ts';
import { isSchedulable, type Node, takesNewWork } from '../../model/node.ts';
import type { Failure, PortHolder, Reason, ShortageId } from '../../model/placement-failure.ts';
import { formatRanges } from '../../model/port-ranges.ts';
import type { SpentValues } from '../../model/prompt.ts';
import { shortId } from '../../model/short-id.ts';
import { ATTACHMENTS } from '../../model/volume-use.ts';
import { yieldsToGangs } from '../gang/reserved-room.ts';
import { groupBy, upsert } from '../grouping.ts';
import { factsOf, NODE_ID, resolve } from '../node-facts.ts';
import { inDatacenters, inPool } from '../rules/list.ts';
import type { Rule } from '../rules/rule.ts';
import type { Ask, Fleet, NodeLoad } from '../state.ts';
import type { Chooser } from './chooser.ts';
import type { Shortfall } from './quota-room.ts';
import { ANY_CORE, ANY_PORT } from './room.ts';
import type { Sites } from './sites.ts';

/** Bounds the reasons, which keeps an evaluation small. The counts still cover every node. */
export const MAX_REASONS = 8;
const MAX_HOLDERS_NAMED = 3;
const MAX_DATACENTERS_NAMED = 20;

export interface Unplaced {
  asks: [Ask, ...Ask[]];
  failure: Failure;
  /** The nodes that suit the group but lack room. */
  full: string[];
  /** What the failure's reasons were made from. */
  shortages: { resource: string; loads: NodeLoad[]; reasons: Reason[] }[];
  filtered: Map<Rule, Node[]>;
  outOfScope: Reason[];
  /** Where no room is of use to any of the asks, until the job's own allocations change. */
  spent: SpentValues[];
  /** Set if the quota holds any of the asks back. `only` says that it holds them all, so no room on a node would help. */
  quota?: Shortfall & { only: boolean };
  /** How many of the asks wait for a volume, and so for no room. */
  forVolumes?: number;
  /** Set if the asks must leave alone what is reserved for a gang. */
  behindGang?: true;
  /** For a gang, the nodes on which some of its members would have fitted, by rank. */
  trial?: ReadonlyMap<number, string>;
}

const byId = (a: NodeLoad, b: NodeLoad): number => (a.node.id < b.node.id ? -1 : 1);

function closedAs(node: Node) {
  if (node.status !== 'ready') return 'down';
  if (node.drain) return 'draining';
  if (node.revoked) return 'revoked';
  return node.eligible ? 'silent' : 'ineligible';
}

function scopeReasons(job: Job, all: Node[], pooled: Node[], scoped: Node[]): Reason[] {
  if (all.length === 0) return [{ code: 'no-nodes' }];
  if (pooled.length === 0) {
    return [{ code: 'empty-pool', pool: job.NodePool, others: excerptOf(all.map((node) => node.fingerprint.pool)) }];
  }
  if (scoped.length > 0) return closedReasons(scoped.filter((node) => !takesNewWork(node)));
  const others = excerptOf(pooled.map((node) => node.fingerprint.datacenter));
  return [{ code: 'empty-datacenters', datacenters: job.Datacenters.slice(0, MAX_DATACENTERS_NAMED), others }];
}

function closedReasons(closed: Node[]): Reason[] {
  return [...groupBy(closed, closedAs)]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([state, nodes]) => ({ code: 'closed', state, nodes: nodeExcerpt(nodes) }));
}

function holderOf(job: Job, fleet: Fleet, node: Node, resource: string): PortHolder {
  const holders = fleet.claims.get(node.id)?.filter((claim) => claim.holds[resource]) ?? [];
  const claim = holders.find((each) => each.desired === 'run') ?? holders[0];
  if (!claim) return { code: 'unknown' };
  if (claim.namespace !== job.Namespace) return { code: 'other-namespace' };
  return {
    code: 'allocation',
    allocId: shortId(claim.allocId),
    jobId: claim.jobId,
    stopping: claim.desired === 'stop',
  };
}

function shortage(
  { job, demand }: Chooser,
  fleet: Fleet,
  sites: Sites,
  resource: string,
  loads: NodeLoad[],
): { id: ShortageId; reasons: Reason[] } {
  const nodes = loads.map(({ node }) => node);
  if (resource === ANY_CORE) return { id: { code: 'cores' }, reasons: [{ code: 'cores', nodes: nodeExcerpt(nodes) }] };
  if (resource === ATTACHMENTS)
    return { id: { code: resource }, reasons: [{ code: resource, nodes: nodeExcerpt(nodes) }] };
  if (resource === ANY_PORT) {
    const usable = excerptOf(nodes.map((node) => formatRanges(factsOf(node).usablePorts) || 'none'));
    return { id: { code: 'dynamic-ports' }, reasons: [{ code: 'dynamic-ports', nodes: nodeExcerpt(nodes), usable }] };
  }
  if (resource.startsWith(ANY_PORT)) {
    const port = Number(resource.slice(ANY_PORT.length));
    const label = demand.ports.find((each) => each.port.Value === port)?.port.Label;
    const held = (node: Node): Reason => ({
      code: 'static-port',
      port,
      node: node.fingerprint.name,
      holder: holderOf(job, fleet, node, resource),
    });
    return {
      id: { code: 'static-port', subject: `${label}=${port}` },
      reasons: nodes.slice(0, MAX_HOLDERS_NAMED).map(held),
    };
  }
  const code = resource === 'cpu' || resource === 'memory' ? resource : 'disk';
  const free = (load: NodeLoad) => (factsOf(load.node).capacity[code] ?? 0) - (sites.usageOf(load)[code] ?? 0);
  const nearest = loads.reduce((a, b) => (free(b) > free(a) ? b : a));
  const { name, total } = nearest.node.fingerprint;
  const asked = demand[code] + (code === 'cpu' ? Math.floor((demand.cores * total.cpu) / Math.max(1, total.cores)) : 0);
  return { id: { code }, reasons: [{ code: 'resource', resource: code, asked, free: free(nearest), nearest: name }] };
}

/** The rules were asked for the first ask. Each of the others may take the value of the allocation that it replaces. */
function spentValues(filtered: Unplaced['filtered'], [, ...others]: Unplaced['asks'], fleet: Fleet): SpentValues[] {
  const vacated = others.flatMap(({ previous }) =>
    previous && isLive(previous) ? (fleet.loads.get(previous.nodeId)?.node ?? []) : [],
  );
  return [...filtered].flatMap(([{ id }, excluded]) => {
    if (id.code !== 'distinct-hosts' && id.code !== 'distinct-property') return [];
    const attribute = id.code === 'distinct-hosts' ? NODE_ID : id.subject;
    const values = new Set(excluded.map((node) => resolve(attribute, node) ?? null));
    for (const node of vacated) values.delete(resolve(attribute, node) ?? null);
    return { attribute, values: [...values].sort() };
  });
}

/** Looks at every node once more, to say which rule or resource excluded each. */
export function explain(chooser: Chooser, asks: Unplaced['asks'], fleet: Fleet, sites: Sites): Unplaced {
  const { job, group } = chooser;
  const all = [...fleet.loads.values()];
  const pooled = all.filter(({ node }) => inPool(job, node));
  const scoped = pooled.filter(({ node }) => inDatacenters(job, node));
  const pinned = new Map(asks.map((ask) => [ask.nodeId, ask]));
  const isOpen = pinned.has(undefined) ? takesNewWork : isSchedulable;
  const open = scoped.filter(({ node }) => isOpen(node));
  const tried = pinned.has(undefined) ? open : open.filter(({ node }) => pinned.has(node.id));

  const [filtered, exhausted] = [new Map<Rule, Node[]>(), new Map<string, NodeLoad[]>()];
  for (const load of tried.toSorted(byId)) {
    const outcome = chooser.consider(load, pinned.get(load.node.id) ?? asks[0]);
    if (typeof outcome === 'string') upsert(exhausted, outcome, () => []).push(load);
    else if ('passes' in outcome) upsert(filtered, outcome, () => []).push(load.node);
  }
  const shortages = [...exhausted].map(([resource, loads]) => ({
    resource,
    loads,
    ...shortage(chooser, fleet, sites, resource, loads),
  }));
  const nodes = (loads: NodeLoad[]) => loads.map(({ node }) => node);
  const outOfScope = pinned.has(undefined)
    ? scopeReasons(job, nodes(all), nodes(pooled), nodes(scoped))
    : closedReasons(nodes(scoped).filter((node) => pinned.has(node.id) && !isOpen(node)));
  // The nearest miss comes first: a node that only lacks room, then one that a rule excludes, then one that is closed.
  const reasons = [
    ...shortages.flatMap((each) => each.reasons),
    ...[...filtered].map(([rule, excluded]) => rule.explain(excluded)),
    ...outOfScope,
  ];
  const datacenters = groupBy(open, ({ node }) => node.fingerprint.datacenter);
  const failure: Failure = {
    group: group.Name,
    count: asks.length,
    nodesInPool: pooled.length,
    available: [...datacenters].map(([name, loads]): [string, number] => [name, loads.length]).sort(),
    evaluated: tried.length,
    filtered: [...filtered].map(([rule, excluded]) => [rule.id, excluded.length]),
    exhausted: shortages.map(({ id, loads }) => [id, loads.length]),
    // A system job's node can be retired between the reading that chose it and the one that this is told from.
    reasons: reasons.length > 0 ? reasons.slice(0, MAX_REASONS) : [{ code: 'node-left' }],
  };
  const full = shortages.flatMap(({ loads }) => loads.map(({ node }) => node.id));
  const behindGang = (Boolean(fleet.reservations?.length) && asks.every(yieldsToGangs)) || undefined;
  const spent = spentValues(filtered, asks, fleet);
  return { asks, failure, full, shortages, filtered, outOfScope, spent, behindGang };
}

/** Adds the quota to an explanation. If a node would take the group, what excludes the other nodes is beside the point. */
export function withQuota(explained: Unplaced, quota: NonNullable<Unplaced['quota']>, hasNode: boolean): Unplaced {
  const { failure } = explained;
  if (!hasNode) {
    const reasons = [...quota.reasons, ...failure.reasons].slice(0, MAX_REASONS);
    return { ...explained, quota, failure: { ...failure, reasons } };
  }
  const nothing = { full: [], shortages: [], filtered: new Map(), outOfScope: [] };
  return {
    ...explained,
    ...nothing,
    quota,
    failure: { ...failure, filtered: [], exhausted: [], reasons: quota.reasons },
  };
}
