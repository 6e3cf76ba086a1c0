import { z } from 'zod';
import { listAllocations, listDeployments, listEvaluations, listHeads } from '../../control/jobs/reads.ts';
import { listNodes } from '../../control/nodes/reads.ts';
import { readNamespaces } from '../../control/settings/namespaces.ts';
import { readPools } from '../../control/settings/pools.ts';
import { listVolumes } from '../../control/volumes/reads.ts';
import type { JobRef } from '../../model/head.ts';
import type { Span } from '../../model/span.ts';
import type { Platform } from '../../platform/platform.ts';
import type * as wire from '../../wire/index.ts';
import { bodyOf, fields, invalid, keyName } from '../input.ts';
import { isListed } from '../page.ts';
import { json } from '../reply.ts';
import { A_TOKEN } from '../requirements.ts';
import { ALL_NAMESPACES, type Call, route } from '../route.ts';
import { pluginIds } from './plugins.ts';
import { listVariables } from './variables.ts';
import { TO_LIST_VOLUMES } from './volumes.ts';

/** The most matches for each context, as in Nomad. */
const MAX_MATCHES = 20;
/** Bounds the records read, since a short prefix can match much that is in other namespaces. */
const MAX_EXAMINED = 2000;

/** Yields a name for each match, and undefined for each record that the caller is not shown. */
type Context = (call: Call, prefix: string) => AsyncIterable<string | undefined>;

const mayRead = (call: Call, job: JobRef): boolean => isListed(call, job) && call.permissions.onJob(job, 'read-job');

function context<T>(
  list: (call: Call, prefix: string) => AsyncIterable<T> | Promise<T[]>,
  nameOf: (item: T, call: Call) => string | false,
): Context {
  return async function* (call, prefix) {
    for await (const item of await list(call, prefix)) {
      const name = nameOf(item, call);
      yield name !== false && name.startsWith(prefix) ? name : undefined;
    }
  };
}

const byId = (list: (platform: Platform, span: Span) => AsyncIterable<{ id: string } & JobRef>) =>
  context(
    ({ platform }, prefix) => list(platform, { prefix }),
    (record, call) => mayRead(call, record) && record.id,
  );

const CONTEXTS: Record<string, Context> = {
  allocs: byId(listAllocations),
  evals: byId(listEvaluations),
  deployment: byId(listDeployments),
  jobs: context(
    ({ platform, namespace }, prefix) =>
      listHeads(platform, namespace === ALL_NAMESPACES ? { prefix } : { prefix, namespace }),
    (head, call) => !head.purged && mayRead(call, head) && head.jobId,
  ),
  nodes: context(
    ({ platform }, prefix) => listNodes(platform, { prefix }),
    ({ id }, { permissions }) => permissions.inArea('node', 'read') && id,
  ),
  node_pools: context(
    ({ platform }) => readPools(platform),
    ({ name }, { permissions }) => permissions.onPool(name, 'read') && name,
  ),
  namespaces: context(
    ({ platform }) => readNamespaces(platform),
    ({ name }, { permissions }) => permissions.seesNamespace(name) && name,
  ),
  volumes: context(
    ({ platform, namespace }, prefix) =>
      listVolumes(platform, namespace === ALL_NAMESPACES ? undefined : namespace, { prefix }),
    ({ namespace, id }, { permissions }) =>
      TO_LIST_VOLUMES.some((each) => permissions.inNamespace(namespace, each)) && id,
  ),
  // Any ID may name a provider, so a search of all contexts must not find one.
  plugins: context(
    async ({ request }, prefix) => (bodyOf(request, Search).Context === 'plugins' ? pluginIds(prefix) : []),
    (id) => id,
  ),
  vars: context(
    listVariables,
    ({ namespace, path }, call) => call.permissions.onVariable(namespace, path, 'list') && path,
  ),
};

async function matchesOf(found: ReturnType<Context>): Promise<{ names: string[]; truncated: boolean }> {
  const names: string[] = [];
  let examined = 0;
  for await (const name of found) {
    if (++examined > MAX_EXAMINED || (name && names.length === MAX_MATCHES)) return { names, truncated: true };
    if (name) names.push(name);
  }
  return { names, truncated: false };
}

const Search = fields({ Prefix: keyName.default(''), Context: z.string().default('all') });

export const SEARCH = [
  route('PUT /v1/search', A_TOKEN, async (call) => {
    const { Prefix, Context: wanted } = bodyOf(call.request, Search);
    const contexts = Object.entries(CONTEXTS).filter(([name]) => wanted === 'all' || wanted === name);
    if (contexts.length === 0) throw invalid(`Context: expected all, or one of ${Object.keys(CONTEXTS).join(', ')}`);
    const results = await Promise.all(
      contexts.map(async ([name, find]) => ({ name, ...(await matchesOf(find(call, Prefix))) })),
    );
    return json({
      Matches: Object.fromEntries(results.map(({ name, names }) => [name, names.length > 0 ? names : null])),
      Truncations: Object.fromEntries(results.map(({ name, truncated }) => [name, truncated])),
    } satisfies wire.Sent<typeof wire.SearchResult>);
  }),
];
