import type { Ledger, Node } from '../../model/node.ts';
import type { Platform } from '../../platform/platform.ts';
import type { Host } from '../../scheduler/state.ts';
import { HalfVisible } from '../../store/core/access.ts';
import { perWorker } from '../../store/core/per-worker.ts';
import { getLedgers, readAllLedgers } from '../../store/ledgers.ts';
import { getNodes } from '../../store/nodes.ts';

/** So a worker reads at most 1,000 ledgers a second to stay current, and a small fleet is always seen as it is. */
const CACHE_MS_PER_NODE = 1;
/** A query reads about twenty ledgers for the price of getting one. */
const QUERY_ADVANTAGE = 20;

interface Cache {
  nodes: Map<string, Node>;
  fleet?: { hosts: Map<string, Host>; readAt: number };
  reading?: Promise<Map<string, Host>>;
}

const caches = perWorker((): Cache => ({ nodes: new Map() }));

/** A ledger names its node's revision, so a node is read again only when it has changed. */
async function hostsOf(platform: Platform, all: Ledger[]): Promise<Map<string, Host>> {
  const { nodes } = caches(platform);
  const ledgers = all.filter((ledger) => ledger.status !== 'retired');
  const isKnown = ({ nodeId, revision }: Pick<Ledger, 'nodeId' | 'revision'>) =>
    (nodes.get(nodeId)?.revision ?? 0) >= revision;
  const changed = ledgers.filter((ledger) => !isKnown(ledger)).map((ledger) => ledger.nodeId);
  for (const node of await getNodes(platform, changed)) {
    if (!isKnown({ nodeId: node.id, revision: node.revision })) nodes.set(node.id, node);
  }
  const hosts = new Map<string, Host>();
  for (const ledger of ledgers) {
    const node = nodes.get(ledger.nodeId);
    if (!node || !isKnown(ledger)) throw new HalfVisible(`node ${ledger.nodeId} is behind its ledger`);
    if (node.status !== 'retired') hosts.set(node.id, { node, usage: ledger.usage });
  }
  return hosts;
}

/** Consistent. */
export async function readFleet(platform: Platform): Promise<Map<string, Host>> {
  const cache = caches(platform);
  const hosts = await hostsOf(platform, await readAllLedgers(platform));
  for (const nodeId of cache.fleet?.hosts.keys() ?? []) if (!hosts.has(nodeId)) cache.nodes.delete(nodeId);
  cache.fleet = { hosts, readAt: platform.clock.now() };
  return hosts;
}

/** Consistent. It leaves out nodes that are retired, and may hold more than were asked for. */
export async function readHosts(platform: Platform, nodeIds: readonly string[]): Promise<Map<string, Host>> {
  const known = caches(platform).nodes.size;
  if (nodeIds.length > QUERY_ADVANTAGE && nodeIds.length * QUERY_ADVANTAGE > known)
    return new Map(await readFleet(platform));
  return hostsOf(platform, await getLedgers(platform, nodeIds));
}

/** Recent enough to plan from, since the commit checks the fit. Passes in one worker share it and add to it. */
export async function cachedFleet(platform: Platform): Promise<{ hosts: Map<string, Host>; fresh: boolean }> {
  const cache = caches(platform);
  const { fleet } = cache;
  if (fleet && platform.clock.now() - fleet.readAt < fleet.hosts.size * CACHE_MS_PER_NODE)
    return { ...fleet, fresh: false };
  // A read that another pass began may be older than this pass's cause.
  const fresh = cache.reading === undefined;
  cache.reading ??= readFleet(platform).finally(() => {
    cache.reading = undefined;
  });
  return { hosts: await cache.reading, fresh };
}
