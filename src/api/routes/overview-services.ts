import { readCatalogue } from '../../control/discovery/catalogue.ts';
import { consumersOf } from '../../control/discovery/consumers.ts';
import type { CatalogueEntry } from '../../protocol/watch.ts';
import { groupBy } from '../../scheduler/grouping.ts';
import type * as wire from '../../wire/index.ts';
import { pageOf } from '../page.ts';
import { json } from '../reply.ts';
import { byJob, inNamespace, toList } from '../requirements.ts';
import { type Call, route } from '../route.ts';
import { namespacesOf } from './namespaces.ts';

/** What the console draws of services. Nomad's list has no counts, and would take a call for each service. */

const healthOf = ({ passing, starting }: CatalogueEntry) => (passing ? 'passing' : starting ? 'starting' : 'failing');
const distinct = (names: string[]): string[] => [...new Set(names)].sort();

function serviceRow(Namespace: string, Name: string, entries: CatalogueEntry[]) {
  const count = (health: string) => entries.filter((entry) => healthOf(entry) === health).length;
  return {
    Namespace,
    Name,
    Instances: entries.length,
    Passing: count('passing'),
    Starting: count('starting'),
    Jobs: distinct(entries.map(({ jobId }) => jobId)),
    Tags: distinct(entries.flatMap(({ tags }) => tags)),
  } satisfies wire.Sent<typeof wire.ServiceRow>;
}

async function services(call: Call) {
  const rows: ReturnType<typeof serviceRow>[] = [];
  for (const namespace of await namespacesOf(call)) {
    const named = groupBy((await readCatalogue(call.platform, namespace)).filter(call.may), ({ name }) => name);
    for (const [name, entries] of named) rows.push(serviceRow(namespace, name, entries));
  }
  return pageOf(call, rows, { token: ({ Namespace, Name }) => `${Namespace}.${Name}`, row: (row) => row });
}

async function service({ platform, namespace, id, may }: Call) {
  const [entries, consumers] = await Promise.all([
    readCatalogue(platform, namespace, id),
    consumersOf(platform, namespace, id),
  ]);
  return json({
    Instances: entries.filter(may).map((entry) => ({
      ID: `${entry.allocId}-${entry.id}`,
      ...{ Namespace: namespace, JobID: entry.jobId, AllocID: entry.allocId },
      ...{ NodeID: entry.nodeId, NodeName: entry.nodeName, Address: entry.address, Port: entry.port },
      ...{ Tags: entry.tags, Canary: entry.canary ?? false, Health: healthOf(entry) },
    })),
    Consumers: consumers
      .map((each) => ({ ...each, namespace: each.namespace ?? namespace }))
      .filter(may)
      .map(({ namespace: Namespace, jobId, allocId, task, problem }) => ({
        ...{ Namespace, JobID: jobId, AllocID: allocId },
        ...{ Task: task, Problem: problem },
      })),
  } satisfies wire.Sent<typeof wire.ServiceDetail>);
}

export const OVERVIEW_OF_SERVICES = [
  route('GET /drover/v1/overview/services', byJob(toList('read-job')), services),
  route('GET /drover/v1/overview/service/*id', byJob(inNamespace('read-job')), service),
];
