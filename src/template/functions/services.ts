import { createHash } from 'node:crypto';
import { serviceQuery } from '../../model/offers.ts';
import type { CatalogueEntry } from '../../protocol/watch.ts';
import { TemplateError } from '../error.ts';
import { type Context, count, type FunctionTable, fixed, list, text, variadic, wrongType } from '../signature.ts';
import { compareText, Dict, Struct, type Value } from '../value.ts';

/** The cost of sorting an instance and making a value of it. */
const STEPS_PER_INSTANCE = 10;

/** `[tag.]name[?ns=namespace][@datacenter][~near][|health,…]`. There is one region and no notion of nearness. */
const QUERY =
  /^(?:(?<tag>[^@~|]+)\.)?(?<name>[\w-]+)(?:\?ns=(?<namespace>[a-zA-Z0-9-]{1,128}))?(?:@(?<place>[\w.-]+))?(?:~[\w.-]+)?(?:\|(?<health>[\w, ]+))?$/;
const MAX_QUERY_LENGTH = 1024;
const HEALTH = ['any', 'passing', 'warning', 'critical', 'maintenance'];

function find(query: string, context: Context): { instances: CatalogueEntry[]; place?: string; health?: string } {
  if (query === '') return { instances: [] };
  const { tag, name, namespace, place, health } = (query.length <= MAX_QUERY_LENGTH && QUERY.exec(query)?.groups) || {};
  if (name === undefined)
    throw new TemplateError('the query must look like [tag.]name[?ns=namespace][@datacenter][|health]');
  const result = context.lookup({ kind: 'service', name: serviceQuery(name, namespace) });
  const all = result?.kind === 'service' ? result.instances : [];
  context.budget.spend(all.length * STEPS_PER_INSTANCE);
  // A steady order keeps an unchanged catalogue from restarting tasks.
  const instances = all
    .filter((instance) => tag === undefined || instance.tags.includes(tag))
    .sort((a, b) => compareText(a.nodeId, b.nodeId) || compareText(idOf(a), idOf(b)));
  return { instances, place, health };
}

/**
 * A proxy must not be sent to an instance that is not listening yet. Peers that wait for each other still meet: a task
 * sees its own allocation, and all of them while none is ready.
 */
function inService(instances: CatalogueEntry[], context: Context): CatalogueEntry[] {
  if (instances.every(({ starting }) => starting)) return instances;
  const own = context.env('NOMAD_ALLOC_ID');
  return instances.filter(({ starting, allocId }) => !starting || allocId === own);
}

const idOf = (instance: CatalogueEntry): string => `${instance.allocId}-${instance.id}`;
const statusOf = (instance: CatalogueEntry): string => (instance.passing ? 'passing' : 'critical');

const nomadInstance = (instance: CatalogueEntry): Struct =>
  new Struct('NomadService', {
    ID: idOf(instance),
    Name: instance.name,
    Node: instance.nodeId,
    Address: instance.address,
    Port: BigInt(instance.port),
    Datacenter: instance.datacenter,
    Tags: instance.tags.toSorted(),
    JobID: instance.jobId,
    AllocID: instance.allocId,
  });

const consulInstance = (instance: CatalogueEntry): Struct =>
  new Struct('HealthService', {
    Node: instance.nodeName,
    NodeID: instance.nodeId,
    NodeAddress: instance.address,
    ServiceMeta: new Dict(Object.entries(instance.meta), { zero: '' }),
    Address: instance.address,
    ID: idOf(instance),
    Name: instance.name,
    Tags: instance.tags.toSorted(),
    Status: statusOf(instance),
    Port: BigInt(instance.port),
  });

/** Rendezvous hashing: a key keeps its instances for as long as they live. */
function choose(wanted: number, key: string, instances: CatalogueEntry[]): CatalogueEntry[] {
  const seed = createHash('sha256').update(key);
  return instances
    .map((instance) => ({ instance, rank: seed.copy().update(idOf(instance)).digest('hex') }))
    .sort((a, b) => compareText(a.rank, b.rank))
    .slice(0, Math.max(wanted, 0))
    .map(({ instance }) => instance);
}

const everyInstance = fixed([text], ([query], context) =>
  inService(find(query, context).instances, context).map(nomadInstance),
);
const someInstances = fixed([count, text, text], ([wanted, key, query], context) =>
  choose(wanted, key, inService(find(query, context).instances, context)).map(nomadInstance),
);

const service = variadic([text], text, (first, rest, context) => {
  const { instances, place, health = 'passing' } = find([...first, ...rest].join('|'), context);
  const wanted = health.split(',').map((status) => status.trim());
  if (!wanted.every((status) => HEALTH.includes(status)))
    throw new TemplateError(`health is one of ${HEALTH.join(', ')}`);
  const found = instances
    .filter((instance) => place === undefined || instance.datacenter === place)
    .filter((instance) => wanted.includes('any') || wanted.includes(statusOf(instance)));
  const wantsFailing = wanted.includes('any') || wanted.includes('critical');
  return (wantsFailing ? found : inService(found, context)).map(consulInstance);
});

const services = variadic([], text, (_, __, context) => {
  const result = context.lookup({ kind: 'services' });
  const all = result?.kind === 'services' ? result.services : [];
  context.budget.spend(all.length * STEPS_PER_INSTANCE);
  return all
    .toSorted((a, b) => compareText(a.name, b.name))
    .map(({ name, tags }) => new Struct('ServiceSummary', { Name: name, Tags: tags.toSorted() }));
});

function groupBy(instances: Value[], keysOf: (fields: Struct['fields']) => string[]): Dict {
  const groups = new Map<string, Value[]>();
  for (const instance of instances) {
    if (!(instance instanceof Struct)) wrongType('services', instance);
    for (const key of keysOf(instance.fields)) {
      if (!groups.has(key)) groups.set(key, []);
      groups.get(key)?.push(instance);
    }
  }
  return new Dict(groups, { zero: [] });
}

export const serviceFunctions: FunctionTable = {
  byMeta: fixed([text, list], ([names, instances], { budget }) =>
    groupBy(instances, ({ ServiceMeta: meta }) => {
      const values = list(names.split(','), budget).map((written) => {
        const name = text(written, budget).replace(/\|int$/, '');
        const value = text((meta instanceof Dict && meta.get(name)) || `_no_${name}_`, budget);
        return name === written ? value : value.padStart(5, '0');
      });
      return [values.join('_')];
    }),
  ),
  byTag: fixed([list], ([instances], { budget }) =>
    groupBy(instances, ({ Tags = null }) => list(Tags, budget).map((tag) => text(tag, budget))),
  ),
  nomadService: (args, context) => (args.length === 3 ? someInstances : everyInstance)(args, context),
  nomadServices: services,
  service,
  services,
};
