import pMap from 'p-map';
import type { Claim } from '../../model/allocation.ts';
import { digest } from '../../model/digest.ts';
import type { Topic, Watcher } from '../../model/discovery.ts';
import { serviceMeant } from '../../model/offers.ts';
import { timeOfIndex } from '../../model/stamp.ts';
import { type StoredVariable, VARIABLE_PATH, type VariableHeader } from '../../model/variable.ts';
import type { Platform } from '../../platform/platform.ts';
import type { Lookup, LookupResult, Watch, WatchAnswer } from '../../protocol/watch.ts';
import { collect } from '../../store/core/listing.ts';
import { policiesAttachedIn, variablesIn } from '../../store/registries.ts';
import { getSpec } from '../../store/specs.ts';
import { readRevision, topicId } from '../../store/topics.ts';
import { isAttachedTo, permissionsOf, submittedJobId } from '../access/workload/workload.ts';
import { decryptItems } from '../encryption/items.ts';
import { offeredPart, readCatalogue, serviceNames } from './catalogue.ts';
import { cursorOf, topicsOf } from './cursor.ts';
import { MAX_TREE_BYTES, readablePart, readTree, TREE_TOO_LARGE } from './tree.ts';

/** Answers to what templates ask of the cluster. */

const WATCHES_AT_ONCE = 16;
/** Keeps a sync's reply under the gateway's limit. Answers that are left over come with the next. */
const MAX_ANSWER_BYTES = 3 * 1024 * 1024;

type MayUse = (path: string, capability: 'read' | 'list') => boolean;

/** Many tasks of a node ask the same, and one sync reads it once. */
function once<Key extends unknown[], T>(read: (...key: Key) => Promise<T>) {
  const known = new Map<string, Promise<T>>();
  return (...key: Key): Promise<T> => {
    const value = known.get(JSON.stringify(key)) ?? read(...key);
    known.set(JSON.stringify(key), value);
    return value;
  };
}

const sourcesOf = (platform: Platform) => ({
  revision: once((topic: Topic) => readRevision(platform, topic)),
  variable: once((namespace: string, path: string) => variablesIn(namespace).get(platform, path)),
  variables: once((namespace: string, prefix: string) => collect(variablesIn(namespace).list(platform, { prefix }))),
  tree: once((namespace: string, prefix: string) => readTree(platform, namespace, prefix)),
  catalogue: once((namespace: string, name?: string) => readCatalogue(platform, namespace, name)),
  policies: once((namespace: string) => collect(policiesAttachedIn(namespace).list(platform))),
});
type Sources = ReturnType<typeof sourcesOf>;

/**
 * What a task may read: the paths named after the task, and what attached policies add or deny. A child job goes by its
 * parent's ID.
 */
async function accessOf(platform: Platform, sources: Sources, claim: Claim, task: string): Promise<MayUse> {
  if (!platform.settings.tokensRequired) return () => true;
  const { namespace, group } = claim;
  const job = await getSpec(platform, claim);
  const tasks = job?.TaskGroups.find(({ Name }) => Name === group)?.Tasks;
  if (!job || !tasks?.some(({ Name }) => Name === task)) return () => false;

  const workload = { namespace, jobId: await submittedJobId(platform, job), group, task };
  const attached = (await sources.policies(namespace)).filter((policy) => isAttachedTo(policy, workload));
  const permissions = permissionsOf(workload, attached);
  return (path, capability) => permissions.onVariable(namespace, path, capability);
}

const headerOf = ({ namespace, path, createIndex, modifyIndex }: VariableHeader) => ({
  namespace,
  path,
  createdAt: timeOfIndex(createIndex),
  modifiedAt: timeOfIndex(modifyIndex),
});

/** A result, or variables that have yet to be decrypted. That is done once, however many watches read them. */
type Found =
  | LookupResult
  | { kind: 'stored'; namespace: string; path: string; stored: StoredVariable }
  | { kind: 'storedTree'; namespace: string; path: string; stored: StoredVariable[] };

async function lookUp(
  sources: Sources,
  namespace: string,
  lookup: Lookup,
  access: () => Promise<MayUse>,
): Promise<Found> {
  switch (lookup.kind) {
    case 'service': {
      const meant = serviceMeant(lookup.name, namespace);
      const all = await sources.catalogue(meant.namespace, meant.name);
      return { kind: lookup.kind, instances: meant.namespace === namespace ? all : offeredPart(all, namespace) };
    }
    case 'services':
      return { kind: lookup.kind, services: serviceNames(await sources.catalogue(namespace)) };
    case 'variables': {
      const [mayUse, all] = await Promise.all([access(), sources.variables(namespace, lookup.prefix)]);
      return { kind: lookup.kind, variables: all.filter(({ path }) => mayUse(path, 'list')).map(headerOf) };
    }
    case 'tree': {
      const [mayUse, all] = await Promise.all([access(), sources.tree(namespace, lookup.prefix)]);
      const stored = readablePart(all, lookup.prefix, (path) => mayUse(path, 'read'));
      return Array.isArray(stored) ? { kind: 'storedTree', namespace, path: lookup.prefix, stored } : stored;
    }
    case 'variable': {
      if (!(await access())(lookup.path, 'read')) {
        const reason = `no policy attached to this task lets it read the variable ${JSON.stringify(lookup.path)}`;
        return { kind: 'denied', reason };
      }
      const stored = VARIABLE_PATH.test(lookup.path) ? await sources.variable(namespace, lookup.path) : undefined;
      return stored ? { kind: 'stored', namespace, path: lookup.path, stored } : { kind: lookup.kind, variable: null };
    }
  }
}

/** A variable that cannot be decrypted gets no answer: its template keeps what it has, and the next sync asks again. */
async function resultOf(platform: Platform, found: Found): Promise<LookupResult | undefined> {
  if (found.kind !== 'stored' && found.kind !== 'storedTree') return found;
  const { namespace, path } = found;
  const open = async (stored: StoredVariable, at: string) => ({
    ...headerOf(stored),
    items: await decryptItems(platform, { namespace, path: at }, stored),
  });
  try {
    if (found.kind === 'stored') return { kind: 'variable', variable: await open(found.stored, path) };
    const variables = [];
    let bytes = 0;
    for (const stored of found.stored) {
      // Rows are compressed, so the size of the answer is known only now.
      const variable = await open(stored, stored.path);
      bytes += Buffer.byteLength(JSON.stringify(variable));
      if (bytes > MAX_TREE_BYTES) return TREE_TOO_LARGE;
      variables.push(variable);
    }
    return { kind: 'tree', variables };
  } catch (error) {
    platform.log.warn('a template goes without its variable', { namespace, path, error });
    return undefined;
  }
}

/**
 * Answers the watches whose topics' revisions have moved, and reads nothing else for the rest. Only watches of
 * allocations that the node holds are answered, and only once it is stored as a watcher of their topics.
 */
export async function answerWatches(
  platform: Platform,
  held: ReadonlyMap<string, Claim>,
  watchers: ReadonlyMap<string, Watcher>,
  watches: readonly Watch[],
): Promise<{ answers: WatchAnswer[]; isComplete: boolean }> {
  const sources = sourcesOf(platform);
  const placeOf = async ({ topic, since }: Watcher) => ({ since, revision: await sources.revision(topic) });
  const watched = watches.flatMap((watch) => {
    const claim = held.get(watch.allocId);
    const topics = claim ? topicsOf(platform, claim.namespace, watch.lookup) : [];
    const own = topics.flatMap((topic) => watchers.get(topicId(topic)) ?? []);
    return claim && own.length === topics.length ? { watch, claim, own } : [];
  });
  // Watches share their reads, so every revision is read before any answer is.
  const placed = await pMap(watched, async (each) => ({ ...each, places: await Promise.all(each.own.map(placeOf)) }), {
    concurrency: WATCHES_AT_ONCE,
  });
  const moved = placed.filter(({ watch, places }) => cursorOf(places) !== watch.digest);
  const read = async ({ watch: { id, task, lookup }, claim, places }: (typeof moved)[number]) => {
    const found = await lookUp(sources, claim.namespace, lookup, () => accessOf(platform, sources, claim, task));
    return { id, places, found, key: digest(found) };
  };
  const news = await pMap(moved, read, { concurrency: WATCHES_AT_ONCE });

  // All are decrypted at once, so that a root key that does not answer costs the sync one timeout.
  const distinct = new Map(news.map(({ key, found }) => [key, found]));
  const results = new Map(
    await pMap(distinct, async ([key, found]) => [key, await resultOf(platform, found)] as const),
  );
  const answers: WatchAnswer[] = [];
  let bytes = 0;
  for (const { id, places, key } of news) {
    const result = results.get(key);
    if (!result || bytes > MAX_ANSWER_BYTES) continue;
    const answer = { id, digest: cursorOf(places), revision: places[0]?.revision, result };
    bytes += Buffer.byteLength(JSON.stringify(answer));
    answers.push(answer);
  }
  return { answers, isComplete: answers.length === news.length };
}
