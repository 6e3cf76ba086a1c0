import { z } from 'zod';
import { type JobView, readJob, readJobView } from '../../control/jobs/job-view.ts';
import { findDormant } from '../../control/jobs/queue/reads.ts';
import { countLaunches, getScalingEvents, listHeads } from '../../control/jobs/reads.ts';
import { readSummary, summaryOf } from '../../control/jobs/summaries.ts';
import {
  type JobAtVersion,
  readJobAtVersion,
  readSource,
  readVersions,
  revertTarget,
} from '../../control/jobs/versions.ts';
import { asOneVarFile } from '../../jobspec/kept-variables.ts';
import type { Head } from '../../model/head.ts';
import type * as wire from '../../wire/index.ts';
import { invalid, queryCount, queryFlag, queryOf } from '../input.ts';
import { page, spanOf, splitToken } from '../page.ts';
import { found, json } from '../reply.ts';
import { byJob, inNamespace, toList } from '../requirements.ts';
import { ALL_NAMESPACES, type Call, jobOf, route } from '../route.ts';
import { fullJob, jobStub, jobSubmission, jobSummary, listedVersion, scaleStatus, viewIndex } from '../shapes/job.ts';
import { jobDiff } from '../shapes/job-diff.ts';

export const requireView = async (call: Call): Promise<JobView> =>
  found(await readJobView(call.platform, jobOf(call)), 'job');

/** The jobs that a request's `prefix` and `next_token` select, by namespace and ID, so an exact match comes first. */
export async function* headsFor(call: Call, namespace: string, descending = false) {
  const { prefix, from } = spanOf(call);
  const [fromNamespace, jobId] = splitToken(from);
  const scope = namespace === ALL_NAMESPACES ? undefined : namespace;
  const dormant = from ? [] : await findDormant(call.platform, scope, prefix);
  yield* dormant;
  const start = from ? { namespace: fromNamespace, jobId } : undefined;
  for await (const head of listHeads(call.platform, { namespace: scope, prefix, descending, from: start }))
    if (!dormant.some(({ incarnation }) => incarnation === head.incarnation)) yield head;
}

export function listJobs(call: Call, namespace: string, wanted: (head: Head) => boolean) {
  const { platform } = call;
  const { meta } = queryOf(call.request, z.object({ meta: queryFlag }));
  return page(call, headsFor(call, namespace, spanOf(call).descending), {
    reversible: true,
    token: (head) => `${head.namespace}.${head.jobId}`,
    async row(head) {
      const summarised = wanted(head) ? await summaryOf(platform, head) : undefined;
      return summarised && jobStub(summarised, await countLaunches(platform, summarised), meta);
    },
    // As in Nomad, a filter reads the whole job, where `Periodic` is a block and not a flag.
    async subject(head, row) {
      const { job } = (await readJob(platform, head)) ?? {};
      return job && { ...row, ...job, Version: head.version };
    },
  });
}

async function submission(call: Call) {
  const { version } = queryOf(call.request, z.object({ version: queryCount }));
  const { head, version: row, submission: source } = await readSource(call.platform, jobOf(call), version);
  const [shown, kept] = [found(row, 'job version'), found(source, 'job source')];
  const varFile = asOneVarFile(kept.source, { flags: Object.fromEntries(kept.variableFlags), file: kept.variables });
  return json(jobSubmission(head, shown, kept, varFile), head.jobModifyIndex);
}

const Versions = z.object({ diffs: queryFlag, diff_version: queryCount.optional(), diff_tag: z.string().optional() });

/** The version that a request wants every other compared with, if it names one. */
function baseAmong(states: JobAtVersion[], { diff_version: number, diff_tag: tag }: z.infer<typeof Versions>) {
  if (tag === undefined && number === undefined) return undefined;
  if (tag !== undefined && number !== undefined) throw invalid('give diff_tag or diff_version, not both');
  const base = states.find(({ version }) => (tag ? version.tag?.name === tag : version.version === number));
  return found(base, tag ? `tag "${tag}"` : 'job version');
}

/** A job's versions, newest first. Each diff is from the version before, or from `diff_version` or `diff_tag`. */
async function versions(call: Call) {
  const query = queryOf(call.request, Versions);
  const { diffs } = query;
  const view = await requireView(call);
  const states = await readVersions(call.platform, view);
  const fixed = baseAmong(states, query);
  const Diffs = states.flatMap(({ job }, position) => {
    const from = fixed ?? (diffs ? states[position + 1] : undefined);
    return from ? [jobDiff(from.job, job)] : [];
  });
  return json(
    {
      Versions: states.map(listedVersion),
      Diffs: diffs || fixed ? Diffs : null,
      Drover: { LastStable: revertTarget(states) },
    } satisfies wire.Sent<typeof wire.JobVersions>,
    view.head.modifyIndex,
  );
}

export const JOB_READS = [
  route('GET /v1/job/*id/versions', inNamespace('read-job'), versions),
  route('GET /v1/jobs', byJob(toList('list-jobs')), (call) => listJobs(call, call.namespace, call.may)),
  route('GET /v1/job/*id/submission', inNamespace('read-job'), submission),

  route('GET /v1/job/*id', inNamespace('read-job'), async (call) => {
    const state = found(await readJobAtVersion(call.platform, jobOf(call)), 'job');
    return json(fullJob(state), state.head.modifyIndex);
  }),

  route('GET /v1/job/*id/summary', inNamespace('read-job'), async (call) => {
    const summarised = found(await readSummary(call.platform, jobOf(call)), 'job');
    const summary = jobSummary(summarised, await countLaunches(call.platform, summarised));
    return json(summary, summary.ModifyIndex);
  }),

  route('GET /v1/job/*id/scale', inNamespace('read-job', 'read-job-scaling'), async (call) => {
    const view = await requireView(call);
    return json(scaleStatus(view, await getScalingEvents(call.platform, view.head)), viewIndex(view));
  }),
];
