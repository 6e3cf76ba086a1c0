import { isOfferedTo, OFFER_KEY } from '../../model/offers.ts';
import type { Platform } from '../../platform/platform.ts';
import type { CatalogueEntry } from '../../protocol/watch.ts';
import { getLedgers } from '../../store/ledgers.ts';
import { readServices } from '../../store/services.ts';

/** A service's instances on nodes that are up, in a stable order. Those of a down node return with it. */
export async function readCatalogue(platform: Platform, namespace: string, name?: string): Promise<CatalogueEntry[]> {
  const entries = await readServices(platform, namespace, name);
  const ledgers = await getLedgers(platform, [...new Set(entries.map(({ nodeId }) => nodeId))]);
  const up = new Set(ledgers.filter(({ status }) => status === 'ready').map(({ nodeId }) => nodeId));
  return entries.filter(({ nodeId }) => up.has(nodeId));
}

/** What a task of another namespace is shown of a service. Who else it is offered to is the owner's business. */
export const offeredPart = (entries: readonly CatalogueEntry[], namespace: string): CatalogueEntry[] =>
  entries
    .filter(({ offeredTo }) => isOfferedTo(offeredTo, namespace))
    .map(({ offeredTo, meta: { [OFFER_KEY]: _, ...meta }, ...entry }) => ({ ...entry, meta }));

/** Each service's name once, with the tags of all its instances. */
export function serviceNames(entries: readonly CatalogueEntry[]): { name: string; tags: string[] }[] {
  const tags = new Map<string, Set<string>>();
  for (const entry of entries) tags.set(entry.name, new Set([...(tags.get(entry.name) ?? []), ...entry.tags]));
  return [...tags.keys()].sort().map((name) => ({ name, tags: [...(tags.get(name) ?? [])].sort() }));
}
