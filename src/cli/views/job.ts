import type { Client } from '../../client/client.ts';
import { unlessUnavailable } from '../../client/errors.ts';
import { RETRY } from '../../client/retry.ts';
import { route } from '../../client/route.ts';
import { AllocationStub } from '../../wire/allocation.ts';
import { Deployment } from '../../wire/deployment.ts';
import { Evaluation } from '../../wire/evaluation.ts';
import { maybe } from '../../wire/fields.ts';
import { Explanation, type Job, JobStub, JobSummary } from '../../wire/job.ts';
import { hasQueue, JobQueue } from '../../wire/queue.ts';
import type { Found } from '../find.ts';
import { time } from '../output/format.ts';
import { fields, section, table } from '../output/layout.ts';
import { type Block, styled } from '../output/text.ts';
import type { Session } from '../session.ts';
import { dependenciesView } from './dependencies.ts';
import { deploymentView } from './deployment.ts';
import { allocationTable, evaluationTable, jobStatus, jobTable, newestFirst } from './lists.ts';
import { placementFailures } from './placement.ts';
import { queueCounts } from './queue.ts';

export interface JobDetail {
  evals?: boolean;
  allAllocs?: boolean;
  short?: boolean;
}

/** The first line of `drover why`, if something waits and the server can say what. */
export async function whatWaits(client: Client, jobId: string): Promise<string | undefined> {
  const why = await client
    .read(route`/drover/v1/job/${jobId}/why`, Explanation, { retry: RETRY.never })
    .catch(unlessUnavailable);
  return why && !why.Healthy ? why.Summary : undefined;
}

export async function jobView(session: Session, found: Found<Job>, detail: JobDetail = {}): Promise<Block[]> {
  const job = found.value;
  const head = await overview(job);
  if (detail.short) return [head];
  const launchesChildren = (job.Periodic || job.ParameterizedJob) && !job.Dispatched;
  return [head, ...(await (launchesChildren ? children(session, found) : workload(session, found, detail)))];
}

/** When a periodic job next launches. Empty if it is not going to. */
export async function nextLaunchTime(periodic: Job['Periodic'] | null): Promise<string> {
  if (!periodic?.Enabled) return '';
  const { nextLaunch } = await import('../../model/periodic.ts');
  return time(nextLaunch({ ...periodic, SpecType: 'cron', ProhibitOverlap: false }, Date.now()) ?? 0);
}

async function overview(job: Job): Promise<Block> {
  const { Periodic, ParameterizedJob } = job;
  return fields([
    ['ID', job.ID],
    ['Name', job.Name],
    ['Submit Date', time(job.SubmitTime)],
    ['Type', job.Type],
    ['Priority', job.Priority],
    ['Datacenters', job.Datacenters.join(',')],
    ['Namespace', job.Namespace],
    ['Node Pool', job.NodePool],
    ['Version', job.Version],
    ['Status', jobStatus(job)],
    ['Status Description', job.StatusDescription || undefined],
    ['Schedule', Periodic?.Specs.join('; ')],
    ['Time Zone', Periodic?.TimeZone],
    [
      'Next Periodic Launch',
      job.Stop ? undefined : job.DroverPaused ? 'none (paused)' : await nextLaunchTime(Periodic),
    ],
    ['Payload', ParameterizedJob?.Payload],
    ['Required Meta', ParameterizedJob?.MetaRequired.join(',')],
    ['Optional Meta', ParameterizedJob?.MetaOptional.join(',')],
  ]);
}

async function children(session: Session, { client, value: job }: Found<Job>): Promise<Block[]> {
  const { value: stubs } = await client.list('/v1/jobs', JobStub, { query: { prefix: `${job.ID}/` } });
  const launched = stubs.filter((stub) => stub.ParentID === job.ID);
  const queue = hasQueue(job)
    ? await client.read(route`/drover/v1/job/${job.ID}/queue`, JobQueue, { query: { per_page: 1 } })
    : undefined;
  return [queue ? section('Queue', queueCounts(queue)) : [], section('Launched Jobs', jobTable(session, launched))];
}

async function workload(session: Session, { client, value: job }: Found<Job>, detail: JobDetail): Promise<Block[]> {
  const all = detail.allAllocs ?? false;
  const [summary, allocations, evaluations, deployment, waiting, dependencies] = await Promise.all([
    client.read(route`/v1/job/${job.ID}/summary`, JobSummary),
    client.list(route`/v1/job/${job.ID}/allocations`, AllocationStub, { query: { all } }),
    client.list(route`/v1/job/${job.ID}/evaluations`, Evaluation),
    client.read(route`/v1/job/${job.ID}/deployment`, maybe(Deployment)),
    job.Stop ? undefined : whatWaits(client, job.ID),
    dependenciesView(client, job),
  ]);
  const [latest = [], deployed = []] = deployment ? deploymentView(session, deployment) : [];
  return [
    waiting ? [styled('yellow', waiting), `For more: drover why ${job.ID}`] : [],
    section('Summary', summaryTable(summary)),
    dependencies,
    detail.evals || session.options.verbose ? section('Evaluations', evaluationTable(session, evaluations.value)) : [],
    section('Placement Failure', currentFailures(evaluations.value)),
    section('Latest Deployment', latest),
    deployed,
    section('Allocations', allocationTable(session, allocations.value, 'job')),
  ];
}

function summaryTable(summary: JobSummary): Block {
  const states = ['Queued', 'Starting', 'Running', 'Failed', 'Complete', 'Lost', 'Unknown'] as const;
  type Row = readonly [string, Record<(typeof states)[number], number>];
  return table<Row>(summary.Summary, [
    ['Task Group', ([name]) => name],
    ...states.map((state): [string, (row: Row) => number] => [state, ([, counts]) => counts[state]]),
  ]);
}

/** Old failures stay on old evaluations; they matter only while one is still blocked. */
function currentFailures(evaluations: Evaluation[]): Block {
  if (!evaluations.some((evaluation) => evaluation.Status === 'blocked')) return [];
  const failed = newestFirst(evaluations).find((evaluation) => evaluation.FailedTGAllocs.size > 0);
  return failed ? placementFailures(failed.FailedTGAllocs) : [];
}
