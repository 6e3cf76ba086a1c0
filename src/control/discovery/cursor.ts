import { foldersAround } from '../../model/consul-keys.ts';
import { folderTopic, queriedTopic, type Topic, variableTopic, wholeTopic } from '../../model/discovery.ts';
import type { Platform } from '../../platform/platform.ts';
import type { Lookup } from '../../protocol/watch.ts';

/** A watch's digest names the revisions that its answer was read at. Agents only hand it back, so any of them can. */

/** The topics whose changes a look-up can see, its own first. */
export function topicsOf({ settings }: Platform, namespace: string, lookup: Lookup): Topic[] {
  if (lookup.kind === 'service') return [queriedTopic(namespace, lookup.name)];
  if (lookup.kind === 'services') return [wholeTopic(namespace, 'services')];
  const folder = lookup.kind === 'tree' ? foldersAround(lookup.prefix).at(-1) : undefined;
  const list = folder ? folderTopic(namespace, folder) : wholeTopic(namespace, 'variables');
  const own = lookup.kind === 'variable' ? variableTopic(namespace, lookup.path) : list;
  return settings.tokensRequired ? [own, wholeTopic(namespace, 'policies')] : [own];
}

/** A topic that nobody watches keeps its revision, so a revision counts only with the time since which it is watched. */
export const cursorOf = (places: readonly { revision: number; since: number }[]): string =>
  places.map(({ revision, since }) => `${revision}@${since}`).join(',');

/** The revision of a watch's own topic. A digest that an earlier release gave out has none. */
export function revisionIn(cursor: string | undefined): number | undefined {
  const digits = cursor?.match(/^(\d{1,15})@/)?.[1];
  return digits === undefined ? undefined : Number(digits);
}
