import { type Cluster, isDenied, jobOf, ok, PARAMETERIZED, PERIODIC, tokenWith } from './cluster.ts';

/** Which namespace a request means, when its query and its body may each name one. */

const NAMESPACES = ['default', 'prod', 'stage'];
const QUERIES = ['', 'default', 'prod'];
const BODIES = ['', 'default', 'stage'];

const changed = (id, named = {}) => jobOf(id, { Type: 'batch', Priority: 60, ...named });

/** Each makes a request that changes something of a fresh object, `id`. `named` is the body's `Namespace`. */
const REQUESTS = {
  'PUT /v1/var/ID': (id, named) => ({ ...named, Path: id, Items: { k: 'new' } }),
  'DELETE /v1/var/ID': (_, named) => named,
  'PUT /v1/jobs, in the job': (id, named) => ({ Job: changed(id, named) }),
  'PUT /v1/jobs, beside the job': (id, named) => ({ ...named, Job: changed(id) }),
  'PUT /v1/jobs, beside a job in prod': (id, named) => ({ ...named, Job: changed(id, { Namespace: 'prod' }) }),
  'PUT /v1/job/ID, in the job': (id, named) => ({ Job: changed(id, named) }),
  'PUT /v1/job/ID, beside the job': (id, named) => ({ ...named, Job: changed(id) }),
  'PUT /v1/job/ID/plan, in the job': (id, named) => ({ Job: changed(id, named) }),
  'PUT /v1/job/ID/plan, beside the job': (id, named) => ({ ...named, Job: changed(id) }),
  'PUT /v1/validate/job, in the job': (id, named) => ({ Job: jobOf(id, named) }),
  'PUT /v1/validate/job, beside the job': (id, named) => ({ ...named, Job: jobOf(id) }),
  'PUT /v1/jobs/parse': (_, named) => ({ ...named, JobHCL: 'job "a" {}' }),
  'DELETE /v1/job/ID': (_, named) => named,
  'PUT /v1/job/ID/scale': (_, named) => ({ ...named, Target: { Group: 'g' }, Count: 1 }),
  'PUT /v1/job/ID/scale, in the target': (id, named) => ({ Target: { ...named, Job: id, Group: 'g' }, Count: 1 }),
  'PUT /v1/job/ID/revert': (JobID, named) => ({ ...named, JobID, JobVersion: 0 }),
  'PUT /v1/job/ID/stable': (JobID, named) => ({ ...named, JobID, JobVersion: 1, Stable: true }),
  'PUT /v1/job/ID/evaluate': (JobID, named) => ({ ...named, JobID }),
  'PUT /v1/job/ID/dispatch': (JobID, named) => ({ ...named, JobID }),
  'PUT /v1/job/ID/periodic/force': (JobID, named) => ({ ...named, JobID }),
  'PUT /v1/search': (Prefix, named) => ({ ...named, Prefix, Context: 'jobs' }),
};

async function create(cluster: Cluster, request: string, id: string, Namespace: string) {
  const query = `?namespace=${Namespace}`;
  if (request.includes('/var/')) return ok(cluster, `PUT /v1/var/${id}${query}`, { Path: id, Items: { k: 'old' } });
  const kind = request.includes('dispatch')
    ? PARAMETERIZED
    : request.includes('periodic')
      ? PERIODIC
      : { Type: 'batch' };
  const ID = request.includes('search') ? `${id}-${Namespace}` : id;
  for (const Priority of /revert|stable/.test(request) ? [40, 50] : [50]) {
    await ok(cluster, `PUT /v1/jobs${query}`, { Job: jobOf(ID, { ...kind, Priority, Namespace }) });
  }
}

async function stateOf({ send }: Cluster, request: string, id: string, namespace: string): Promise<string> {
  const read = async (path) => {
    const { status, text } = await send(`GET ${path}${path.includes('?') ? '&' : '?'}namespace=${namespace}`);
    return status === 200 ? JSON.parse(text) : undefined;
  };
  if (request.includes('/var/')) return JSON.stringify((await read(`/v1/var/${id}`))?.Items);
  if (request.includes('evaluate')) return `${(await read(`/v1/job/${id}/evaluations`)).length}`;
  if (/dispatch|periodic/.test(request)) return `${(await read(`/v1/jobs?prefix=${id}/`)).length}`;
  const { Version, Stop, Stable } = (await read(`/v1/job/${id}`)) ?? {};
  return JSON.stringify([Version, Stop, request.includes('stable') && Stable]);
}

/** The namespaces whose token gets through, and those in which something then changed. */
async function attempt(cluster: Cluster, tokens, request: string, id: string, query: string, inBody: string) {
  const states = () => Promise.all(NAMESPACES.map((each) => stateOf(cluster, request, id, each)));
  for (const namespace of NAMESPACES) await create(cluster, request, id, namespace);
  const before = await states();
  const line = `${request.replace(/,.*/, '').replace('ID', id)}${query && `?namespace=${query}`}`;
  const admits = [];
  for (const namespace of NAMESPACES) {
    const reply = await cluster.send(
      line,
      REQUESTS[request](id, inBody ? { Namespace: inBody } : {}),
      tokens[namespace],
    );
    const finds = !request.includes('search') || reply.text.includes(`${id}-${namespace}`);
    if (!isDenied(reply) && finds) admits.push(reply.status < 300 ? namespace : `${namespace} (${reply.status})`);
  }
  const after = await states();
  const written = NAMESPACES.filter((_, at) => before[at] !== after[at]);
  return `${admits.join('+') || 'none'} > ${written.join('+') || 'none'}`;
}

/** For each request, a row for each query, with a cell for each body: whose token it admits > where it writes. */
export async function tryNamespaces(cluster: Cluster): Promise<Record<string, string[]>> {
  const tokens = {};
  for (const Name of NAMESPACES) {
    if (Name !== 'default') await ok(cluster, `PUT /v1/namespace/${Name}`, { Name });
    const variables = 'variables {\n path "*" { capabilities = ["write", "destroy"] }\n}';
    tokens[Name] = await tokenWith(cluster, Name, `namespace "${Name}" {\n policy = "write"\n ${variables}\n}`);
  }
  const results = {};
  let made = 0;
  for (const request of Object.keys(REQUESTS)) {
    results[request] = [];
    for (const query of QUERIES) {
      const cells = [];
      for (const inBody of BODIES) {
        cells.push(`body ${inBody || '-'}: ${await attempt(cluster, tokens, request, `n${++made}x`, query, inBody)}`);
      }
      results[request].push(`query ${query || '-'} | ${cells.join(' | ')}`);
    }
  }
  return results;
}
