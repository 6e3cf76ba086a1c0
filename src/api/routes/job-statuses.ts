import { z } from 'zod';
import { readJobView } from '../../control/jobs/job-view.ts';
import { childrenOf, getSpec } from '../../control/jobs/reads.ts';
import { changeIndex, readLiveHeads } from '../../control/jobs/statuses.ts';
import { jobRevision } from '../../control/load/revisions.ts';
import type { Head, JobRef } from '../../model/head.ts';
import { DEFAULT_NAMESPACE, NAMESPACE_NAME } from '../../model/namespace.ts';
import { bodyOf, fields, invalid, keyName, queryFlag, queryOf, words } from '../input.ts';
import { page, spanOf } from '../page.ts';
import { byJob, toList } from '../requirements.ts';
import { ALL_NAMESPACES, type Call, route } from '../route.ts';
import { jobStatusShape } from '../shapes/job-status.ts';
import { keptPart } from '../watch.ts';

/**
 * `/v1/jobs/statuses`: jobs with their allocations, the latest to change first. Heads and specifications choose the page,
 * so only its own jobs' allocations are read.
 */

const MAX_NAMED = 1000;
const PLACE = /^(\d{1,16})(?:\.(.*))?$/s;

const Named = fields({
  Jobs: z
    .array(
      fields({
        ID: keyName.min(1),
        Namespace: words.refine((name) => !name || NAMESPACE_NAME.test(name), 'not the name of a namespace'),
      }),
    )
    .min(1, 'name at least one job')
    .max(MAX_NAMED, `name at most ${MAX_NAMED} jobs`),
});

/** As in Nomad, a job that is named with no namespace is of the default one, whatever the query says. */
function namedJobs({ request }: Call): JobRef[] | undefined {
  if (request.method === 'GET' || request.body.length === 0) return undefined;
  return bodyOf(request, Named).Jobs.map(({ ID, Namespace }) => ({
    namespace: Namespace || DEFAULT_NAMESPACE,
    jobId: ID,
  }));
}

/** A job's place in the list. Its name settles a tie. */
type Place = [index: number, name: string];
const placeOf = (head: Head): Place => [changeIndex(head), `${head.namespace}.${head.jobId}`];
const newestFirst = ([a, aName]: Place, [b, bName]: Place): number => b - a || +(aName > bName) - +(aName < bName);

function startOf(token: string): Place | undefined {
  const [, index, name = ''] = PLACE.exec(token) ?? [];
  if (token && !index) throw invalid('next_token: not a token of this list');
  return index ? [Number(index), name] : undefined;
}

/** A watcher asks again at each change to any job, and then reads only the jobs that have changed. */
async function rowOf(call: Call, head: Head) {
  const { platform } = call;
  const read = async () => {
    const view = await readJobView(platform, head);
    return view && jobStatusShape(view, await childrenOf(platform, view));
  };
  const isWatched = call.request.query.has('index') || 'if-none-match' in call.request.headers;
  return isWatched ? keptPart(call, placeOf(head)[1], await jobRevision(platform, head), read) : read();
}

/** As in Nomad, a filter reads the job and not the row. */
async function subjectOf({ platform }: Call, head: Head) {
  const job = await getSpec(platform, head);
  const indexes = {
    CreateIndex: head.createIndex,
    ModifyIndex: changeIndex(head),
    JobModifyIndex: head.jobModifyIndex,
  };
  return job && { ...job, ...indexes, Version: head.version, Status: head.status, Stop: head.stop };
}

async function statuses(call: Call) {
  const { include_children } = queryOf(call.request, z.object({ include_children: queryFlag }));
  const { prefix, from, descending } = spanOf(call);
  const start = startOf(from);
  const namespace = call.namespace === ALL_NAMESPACES ? undefined : call.namespace;
  const heads = await readLiveHeads(call.platform, namedJobs(call) ?? { namespace, prefix });
  const inOrder = (a: Place, b: Place) => (descending ? newestFirst(b, a) : newestFirst(a, b));
  const wanted = heads
    .filter((head) => call.may(head) && (include_children || !head.parent) && head.jobId.startsWith(prefix))
    .map((head) => ({ head, place: placeOf(head) }))
    .filter(({ place }) => !start || inOrder(place, start) >= 0)
    .sort((a, b) => inOrder(a.place, b.place));
  return page(call, wanted, {
    token: ({ place }) => place.join('.'),
    subjectFirst: ({ head }) => subjectOf(call, head),
    row: ({ head }) => rowOf(call, head),
    reversible: true,
  });
}

export const JOB_STATUSES = [
  route('GET /v1/jobs/statuses', byJob(toList('read-job')), statuses),
  { ...route('PUT /v1/jobs/statuses', byJob(toList('read-job')), statuses), onlyReads: true },
];
