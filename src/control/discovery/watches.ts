import pMap from 'p-map';
import { Permissions, type Policy } from '../../model/acl.ts';
import type { Claim } from '../../model/allocation.ts';
import { digest } from '../../model/digest.ts';
import { timeOfIndex } from '../../model/stamp.ts';
import { JOB_VARIABLES, VARIABLE_PATH, type Variable } from '../../model/variable.ts';
import type { Platform } from '../../platform/platform.ts';
import type { Lookup, LookupResult, Watch, WatchAnswer } from '../../protocol/watch.ts';
import { collect } from '../../store/core/listing.ts';
import { policiesAttachedIn, variablesIn } from '../../store/registries.ts';
import { getSpec } from '../../store/specs.ts';
import { readCatalogue, serviceNames } from './catalogue.ts';

/** Answers to what templates ask of the cluster. */

const WATCHES_AT_ONCE = 16;
/** Keeps a sync's reply under the gateway's limit. Answers that are left over come with the next. */
const MAX_ANSWER_BYTES = 3 * 1024 * 1024;

type MayUse = (path: string, capability: 'read' | 'list') => boolean;

/** Many tasks of a node ask the same, and one sync reads it once. */
function once<Key extends (string | undefined)[], T>(read: (...key: Key) => Promise<T>) {
  const known = new Map<string, Promise<T>>();
  return (...key: Key): Promise<T> => {
    const value = known.get(JSON.stringify(key)) ?? read(...key);
    known.set(JSON.stringify(key), value);
    return value;
  };
}

const sourcesOf = (platform: Platform) => ({
  variable: once((namespace: string, path: string) => variablesIn(namespace).get(platform, path)),
  variables: once((namespace: string, prefix: string) => collect(variablesIn(namespace).list(platform, { prefix }))),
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

  const names = [job.ParentID || job.ID, group, task];
  const own = [0, 1, 2, 3].map((depth) => [JOB_VARIABLES, ...names.slice(0, depth)].join('/'));
  const applies = ({ workload }: Policy) =>
    [workload?.jobId, workload?.group, workload?.task].every((name, depth) => name === '' || name === names[depth]);
  const attached = new Permissions((await sources.policies(namespace)).filter(applies).map(({ rules }) => rules));
  return (path, capability) =>
    own.includes(path) ? !attached.deniesVariable(namespace, path) : attached.onVariable(namespace, path, capability);
}

const headerOf = ({ namespace, path, createIndex, modifyIndex }: Variable) => ({
  namespace,
  path,
  createdAt: timeOfIndex(createIndex),
  modifiedAt: timeOfIndex(modifyIndex),
});

async function lookUp(sources: Sources, namespace: string, lookup: Lookup, access: () => Promise<MayUse>) {
  switch (lookup.kind) {
    case 'service':
      return { kind: lookup.kind, instances: await sources.catalogue(namespace, lookup.name) };
    case 'services':
      return { kind: lookup.kind, services: serviceNames(await sources.catalogue(namespace)) };
    case 'variables': {
      const [mayUse, all] = await Promise.all([access(), sources.variables(namespace, lookup.prefix)]);
      return { kind: lookup.kind, variables: all.filter(({ path }) => mayUse(path, 'list')).map(headerOf) };
    }
    case 'variable': {
      if (!(await access())(lookup.path, 'read')) {
        const reason = `no policy attached to this task lets it read the variable ${JSON.stringify(lookup.path)}`;
        return { kind: 'denied' as const, reason };
      }
      const found = VARIABLE_PATH.test(lookup.path) ? await sources.variable(namespace, lookup.path) : undefined;
      return { kind: lookup.kind, variable: found ? { ...headerOf(found), items: found.items } : null };
    }
  }
}

/** Only watches of allocations that the node holds are answered, and only when the answer is new to the agent. */
export async function answerWatches(platform: Platform, claims: readonly Claim[], watches: readonly Watch[]) {
  const sources = sourcesOf(platform);
  const held = new Map(claims.map((claim) => [claim.allocId, claim]));
  const answers: WatchAnswer[] = [];
  let bytes = 0;
  const answer = async ({ id, allocId, task, lookup, digest: known }: Watch) => {
    const claim = held.get(allocId);
    if (!claim) return;
    const access = () => accessOf(platform, sources, claim, task);
    const result: LookupResult = await lookUp(sources, claim.namespace, lookup, access);
    const found = { id, digest: digest(result), result };
    if (found.digest === known || bytes > MAX_ANSWER_BYTES) return;
    bytes += Buffer.byteLength(JSON.stringify(found));
    answers.push(found);
  };
  await pMap(watches, answer, { concurrency: WATCHES_AT_ONCE });
  return answers;
}
