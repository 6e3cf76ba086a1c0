import { z } from 'zod';
import { readCatalogue, serviceNames } from '../../control/discovery/catalogue.ts';
import { deleteInstance, noSuchInstance } from '../../control/discovery/dismissal.ts';
import { requireJob } from '../../control/jobs/job-view.ts';
import { findAllocation } from '../../control/jobs/reads.ts';
import { digest } from '../../model/digest.ts';
import type { CatalogueEntry } from '../../protocol/watch.ts';
import type * as wire from '../../wire/index.ts';
import { queryOf } from '../input.ts';
import { page, pageOf, spanOf } from '../page.ts';
import { empty } from '../reply.ts';
import { byJob, inNamespace, onObject, toReadServices } from '../requirements.ts';
import { type Call, jobOf, route } from '../route.ts';
import { requireAllocation } from './allocations.ts';
import { namespacesOf } from './namespaces.ts';

const idOf = ({ allocId, id }: CatalogueEntry): string => `${allocId}-${id}`;

export const registration = (entry: CatalogueEntry) =>
  ({
    ID: idOf(entry),
    ServiceName: entry.name,
    Namespace: entry.namespace,
    JobID: entry.jobId,
    AllocID: entry.allocId,
    NodeID: entry.nodeId,
    Datacenter: entry.datacenter,
    Address: entry.address,
    Port: entry.port,
    Tags: entry.tags,
    Drover: { Passing: entry.passing, Meta: entry.meta },
  }) satisfies wire.Sent<typeof wire.ServiceInstance>;

const instances = (call: Call, entries: readonly CatalogueEntry[]) =>
  pageOf(call, entries, { token: idOf, row: registration });

const Choice = z.object({
  choose: z
    .string()
    .regex(/^\d+\|./s, 'expected COUNT|KEY')
    .optional(),
});

/** Rendezvous hashing: one key keeps its instances while others come and go. */
function chosen(entries: CatalogueEntry[], choice: string): CatalogueEntry[] {
  const key = choice.slice(choice.indexOf('|') + 1);
  const ranked = entries.map((entry) => ({ entry, rank: digest([key, idOf(entry)]) }));
  ranked.sort((a, b) => (a.rank < b.rank ? -1 : 1));
  return ranked.slice(0, Number.parseInt(choice, 10)).map(({ entry }) => entry);
}

async function names(call: Call) {
  const { prefix, from } = spanOf(call);
  const namespaces = (await namespacesOf(call)).filter((namespace) => namespace >= from);
  return page(call, namespaces, {
    token: (namespace) => namespace,
    async row(Namespace) {
      const all = serviceNames((await readCatalogue(call.platform, Namespace)).filter(call.may));
      const wanted = all.filter(({ name }) => name.startsWith(prefix));
      const Services = wanted.map(({ name, tags }) => ({ ServiceName: name, Tags: tags }));
      return Services.length > 0 ? ({ Namespace, Services } satisfies wire.Sent<typeof wire.ServiceNames>) : undefined;
    },
  });
}

/** The path is `NAME/ID`. Either may hold a slash, but an ID starts with that of its allocation. */
const INSTANCE_PATH = /^(.+?)\/([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})-(.*)$/s;

async function remove(call: Call) {
  const [, service, allocId, instanceId = ''] = INSTANCE_PATH.exec(call.id) ?? [];
  if (!service || !allocId) throw noSuchInstance();
  if (!call.may(call.namespace))
    call.admit({ namespace: call.namespace, jobId: (await findAllocation(call.platform, allocId))?.jobId });
  await deleteInstance(call, { namespace: call.namespace, service, allocId, instanceId });
  return empty();
}

export const SERVICES = [
  route('DELETE /v1/service/*id', byJob(inNamespace('submit-job', 'delete-service-registration')), remove),
  route('GET /v1/services', toReadServices('list'), names),

  route('GET /v1/service/*id', toReadServices('query'), async (call) => {
    const { choose } = queryOf(call.request, Choice);
    const entries = (await readCatalogue(call.platform, call.namespace, call.id)).filter(call.may);
    return instances(call, choose ? chosen(entries, choose) : entries);
  }),

  route('GET /v1/job/*id/services', inNamespace('read-job'), async (call) => {
    await requireJob(call.platform, jobOf(call));
    const entries = (await readCatalogue(call.platform, call.namespace)).filter(({ jobId }) => jobId === call.id);
    return instances(call, entries);
  }),

  route('GET /v1/allocation/:id/services', onObject('read-job'), async (call) => {
    const { namespace, id } = await requireAllocation(call);
    const entries = (await readCatalogue(call.platform, namespace)).filter(({ allocId }) => allocId === id);
    return instances(call, entries);
  }),
];
