import pMap from 'p-map';
import { type Allocation, clientStatus, isEnded } from '../../model/allocation.ts';
import { isDiskWait } from '../../model/disk.ts';
import type { JobRef, JobStatus, Summary } from '../../model/head.ts';
import type { TaskGroup } from '../../model/job.ts';
import { summarise } from '../../model/job-status.ts';
import type { TaskStatus } from '../../model/report.ts';
import type { Platform } from '../../platform/platform.ts';
import { demandOf } from '../../scheduler/place/demand.ts';
import { collect } from '../../store/core/access.ts';
import { jobKey } from '../../store/core/keys.ts';
import { readEnd } from '../../store/event-log.ts';
import { listHeads } from '../../store/heads.ts';
import { getReports } from '../../store/reports.ts';
import { getSpec } from '../../store/specs.ts';
import { type Position, readLog } from '../history/read.ts';
import { type JobView, readJobView } from '../jobs/job-view.ts';
import { revisionOf } from '../load/revisions.ts';
import { askedBy } from './asked.ts';

/** The jobs' part of a census. A job is counted from its records, and again only when they may have changed. */

/** So few jobs are all checked whenever any has changed. Among more, the event log says which. */
const FEW_JOBS = 20;
/** Every job is checked this often, in case a hint was lost. It is also how a collected job leaves a large census. */
export const SWEEP_MS = 15 * 60_000;
/** Leaves the function time to store and send what it has. The jobs that are left are counted by the next census. */
const MAX_COUNTING_MS = 6000;
/** A log that has grown by more than this costs more to read than a sweep does. */
const MAX_LINES = 5000;
const READS_AT_ONCE = 32;
/** An allocation's tasks are told of for this long after its end, so that even a slow scraper sees how they ended. */
export const ENDED_FOR_MS = 5 * 60_000;

export interface CountedTask extends Pick<TaskStatus, 'name' | 'state' | 'failed' | 'restarts' | 'oomKills'> {
  cpu: number;
  memory: number;
}

export interface CountedAllocation extends Pick<Allocation, 'id' | 'nodeId' | 'group' | 'endedAt'> {
  /** `blocked` waits for another to end, and `migrating` for its disk. */
  state: 'pending' | 'blocked' | 'migrating' | 'running' | 'terminal';
  tasks: CountedTask[];
}

export interface CountedJob extends JobRef {
  /** Absent unless a sweep found the job changed. */
  revision?: string;
  parentId?: string;
  status: JobStatus;
  groups: Summary['groups'];
  /** What the allocations that cannot be placed ask for. */
  blocked?: { cpu: number; memory: number };
  allocations: CountedAllocation[];
}

type Due = JobRef & Pick<CountedJob, 'revision'>;

export interface CountedJobs {
  jobs: CountedJob[];
  /** Jobs that there was no time for, or that could not be read. Each is missing from `jobs`, or is there as it was. */
  behind: Due[];
  sweptAt: number;
  /** How far the event log has been read. */
  position: Position;
}

function stateOf(allocation: Allocation): CountedAllocation['state'] {
  const { report, follows } = allocation;
  if (isEnded(allocation) || clientStatus(allocation) === 'lost') return 'terminal';
  if (report?.status === 'running') return 'running';
  if (report?.diskNews && isDiskWait(report.diskNews)) return 'migrating';
  return follows?.length && !report?.tasks.some(({ startedAt }) => startedAt) ? 'blocked' : 'pending';
}

/** The tasks are the job's, so a node cannot add series by reporting others. */
function tasksOf(allocation: Allocation, group: TaskGroup | undefined): CountedTask[] {
  return (group?.Tasks ?? []).map((task, _, Tasks) => {
    const told = allocation.report?.tasks.find(({ name }) => name === task.Name);
    const { state = 'pending', failed = false, restarts = 0, oomKills } = told ?? {};
    return { name: task.Name, state, failed, restarts, oomKills, ...askedBy(task, { Tasks }, allocation) };
  });
}

function blockedOf({ job, failures }: JobView): CountedJob['blocked'] {
  if (failures.length === 0) return undefined;
  const sum = (resource: 'cpu' | 'memory') =>
    job.TaskGroups.reduce((total, group) => {
      const waiting = failures.find((failure) => failure.group === group.Name)?.count ?? 0;
      return total + waiting * demandOf(group)[resource];
    }, 0);
  return { cpu: sum('cpu'), memory: sum('memory') };
}

async function countJob(platform: Platform, { namespace, jobId, revision }: Due): Promise<CountedJob | undefined> {
  const view = await readJobView(platform, { namespace, jobId });
  if (!view) return undefined;
  const allocations: CountedAllocation[] = [];
  for (const allocation of view.allocations) {
    const { id, nodeId, group, endedAt, version } = allocation;
    const isOld = endedAt !== undefined && endedAt < platform.clock.now() - ENDED_FOR_MS;
    const job = isOld ? undefined : version === view.head.version ? view.job : await getSpec(platform, allocation);
    const tasks = tasksOf(
      allocation,
      job?.TaskGroups.find(({ Name }) => Name === group),
    );
    allocations.push({ id, nodeId, group, endedAt, state: stateOf(allocation), tasks });
  }
  const { status, groups } = summarise(view);
  const parentId = view.head.parent?.jobId;
  return { namespace, jobId, revision, parentId, status, groups, blocked: blockedOf(view), allocations };
}

interface Changes extends Pick<CountedJobs, 'sweptAt' | 'position'> {
  kept: readonly CountedJob[];
  due: Due[];
}

/** Compares every job's revision. The log's end is read first, so that it holds whatever the sweep misses. */
async function sweep(platform: Platform, known: readonly CountedJob[]): Promise<Changes> {
  const [sweptAt, end] = [platform.clock.now(), await readEnd(platform)];
  const heads = (await collect(listHeads(platform))).filter(({ purged }) => !purged);
  const counted = new Map(known.map((job) => [jobKey(job), job]));
  const all = await pMap(
    heads,
    async (head) => {
      const { namespace, jobId } = head;
      return { namespace, jobId, revision: revisionOf(platform, head, await getReports(platform, head)) };
    },
    { concurrency: READS_AT_ONCE },
  );
  return {
    kept: all.flatMap((job) => counted.get(jobKey(job)) ?? []),
    due: all.filter((job) => counted.get(jobKey(job))?.revision !== job.revision),
    sweptAt,
    position: { batch: end, lines: 0 },
  };
}

/** The jobs that the event log has named since the last census. Undefined if it cannot tell. */
async function followLog(platform: Platform, last: CountedJobs): Promise<Changes | undefined> {
  const due = new Map(last.behind.map((job) => [jobKey(job), job]));
  let { position } = last;
  let lines = 0;
  const isOfJobs = (topic: string) => topic === 'Job' || topic === 'Allocation' || topic === 'Evaluation';
  for await (const step of readLog(platform, position, isOfJobs)) {
    if (step.lost || ++lines > MAX_LINES) return undefined;
    for (const { record } of step.events) {
      if ('jobId' in record) due.set(jobKey(record), { namespace: record.namespace, jobId: record.jobId });
    }
    position = step.next;
  }
  return { kept: last.jobs, due: [...due.values()], sweptAt: last.sweptAt, position };
}

async function findChanges(platform: Platform, last: CountedJobs | undefined, anyChanged: boolean): Promise<Changes> {
  if (!last || platform.clock.now() - last.sweptAt >= SWEEP_MS) return sweep(platform, last?.jobs ?? []);
  const isFew = last.jobs.length + last.behind.length <= FEW_JOBS;
  if (isFew && !anyChanged) return { ...last, kept: last.jobs, due: last.behind };
  return (!isFew && (await followLog(platform, last))) || sweep(platform, last.jobs);
}

export async function countJobs(platform: Platform, last: CountedJobs | undefined, anyChanged: boolean) {
  const { kept, due, sweptAt, position } = await findChanges(platform, last, anyChanged);
  const endAt = platform.clock.now() + MAX_COUNTING_MS;
  const jobs = new Map(kept.map((job) => [jobKey(job), job]));
  const behind: Due[] = [];
  const recount = async (job: Due) => {
    if (platform.clock.now() > endAt) return void behind.push(job);
    try {
      const counted = await countJob(platform, job);
      if (counted) jobs.set(jobKey(job), counted);
      else jobs.delete(jobKey(job));
    } catch (error) {
      // One job that cannot be read must not take every metric away, least of all in an incident.
      platform.log.warn('a job was left out of a census', { ...job, error });
      behind.push(job);
    }
  };
  await pMap(due, recount, { concurrency: READS_AT_ONCE });
  const sorted = [...jobs].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, job]) => job);
  return { jobs: sorted, behind, sweptAt, position } satisfies CountedJobs;
}
