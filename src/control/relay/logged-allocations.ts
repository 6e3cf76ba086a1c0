import pMap from 'p-map';
import type { Allocation } from '../../model/allocation.ts';
import type { JobRef } from '../../model/head.ts';
import { launchTime, newestFirst } from '../../model/launch.ts';
import { RUN_RETENTION_MS } from '../../model/run.ts';
import { timeOfIndex } from '../../model/stamp.ts';
import type { Platform } from '../../platform/platform.ts';
import { findAllocation } from '../../store/allocations.ts';
import { readChildren } from '../../store/children.ts';
import { collect } from '../../store/core/access.ts';
import { readJobRows } from '../../store/job-rows.ts';
import { listRuns, placeAfter } from '../../store/runs.ts';
import { findRun, keeper } from '../history/runs.ts';
import { Rejection } from '../rejection.ts';

/** Finds the allocations whose logs make up a job's: its own, or its launches', whether or not they are collected. */

/** Each launch is a read of its own. */
const MAX_UNFINISHED_LAUNCHES = 200;
const READS_AT_ONCE = 16;

export interface Logged {
  id: string;
  jobId: string;
  nodeId: string;
  tasks: string[];
  createdAt: number;
  endedAt?: number | undefined;
}

export interface Wanted {
  /** What had ended before this is left out. */
  since: number;
  /** The most that have ended to give, which are the latest. */
  ended: number;
  /** The caller knows of all that was launched before `since`, so no such launch is read once it has finished. */
  isUpdate: boolean;
}

const logged = ({ id, jobId, nodeId, report, createIndex, endedAt }: Allocation): Logged => ({
  ...{ id, jobId, nodeId, endedAt },
  tasks: report?.tasks.map(({ name }) => name) ?? [],
  createdAt: timeOfIndex(createIndex),
});

/** One more than was asked for, which shows that there are more. */
async function runsOf(platform: Platform, job: JobRef, since: number, { ended }: Wanted) {
  const places = { since, upTo: placeAfter(Number.MAX_SAFE_INTEGER) };
  const runs = await collect(listRuns(platform, job, places, ended + 1), ended + 1);
  const kept = await Promise.all(runs.map(keeper(platform)));
  return runs.filter((_, at) => kept[at]);
}

async function ofOneJob(platform: Platform, job: JobRef, wanted: Wanted) {
  const [rows, runs] = await Promise.all([readJobRows(platform, job), runsOf(platform, job, wanted.since, wanted)]);
  const recorded = runs.flatMap(({ kind, allocation, jobId, createdAt, endedAt }): Logged[] => {
    if (kind !== 'allocation' || !allocation) return [];
    const { id, nodeId, tasks } = allocation;
    return [{ id, jobId, nodeId, createdAt, endedAt, tasks: tasks.map(({ name }) => name) }];
  });
  return {
    exists: rows !== undefined || runs.length > 0,
    all: [...recorded, ...(rows?.allocations.map(logged) ?? [])],
  };
}

async function launchesOf(platform: Platform, job: JobRef, wanted: Wanted, keptSince: number) {
  // A launch's record lies at the time that it began, which may be long before the time asked for.
  const from = wanted.isUpdate ? wanted.since : keptSince;
  const [children, runs] = await Promise.all([readChildren(platform, job), runsOf(platform, job, from, wanted)]);
  const unfinished = newestFirst(children.filter(({ status }) => status !== 'dead')).map(({ jobId }) => jobId);
  const recorded = runs.filter(({ kind }) => kind === 'launch');
  const tooOld = new Set(recorded.flatMap(({ jobId, endedAt }) => (endedAt < wanted.since ? jobId : [])));
  const finished = newestFirst([...children, ...recorded.filter(({ allocation }) => allocation)])
    .map(({ jobId }) => jobId)
    .filter((jobId) => !unfinished.includes(jobId) && launchTime(jobId) * 1000 >= from);
  const latest = [...new Set(finished)].slice(0, wanted.ended + 1).filter((jobId) => !tooOld.has(jobId));
  return {
    jobIds: [...unfinished.slice(0, MAX_UNFINISHED_LAUNCHES), ...latest],
    leftOut: Math.max(0, unfinished.length - MAX_UNFINISHED_LAUNCHES),
  };
}

export async function readLoggedAllocations(platform: Platform, job: JobRef, asked: Wanted) {
  const keptSince = Math.max(0, platform.clock.now() - RUN_RETENTION_MS);
  const wanted = { ...asked, since: Math.max(asked.since, keptSince) };
  const [own, launches] = await Promise.all([
    ofOneJob(platform, job, wanted),
    launchesOf(platform, job, wanted, keptSince),
  ]);
  if (!own.exists && !asked.isUpdate && (await runsOf(platform, job, keptSince, { ...wanted, ended: 0 })).length === 0)
    throw new Rejection('notFound', 'job not found');
  const read = async (jobId: string) => (await ofOneJob(platform, { ...job, jobId }, wanted)).all;
  const found = [...own.all, ...(await pMap(launches.jobIds, read, { concurrency: READS_AT_ONCE })).flat()];
  const all = [...new Map(found.map((each) => [each.id, each])).values()];
  const ended = all
    .filter(({ endedAt }) => endedAt !== undefined && endedAt >= wanted.since)
    .sort((a, b) => (b.endedAt ?? 0) - (a.endedAt ?? 0));
  const shown = [...ended.slice(0, wanted.ended), ...all.filter(({ endedAt }) => endedAt === undefined)];
  return {
    allocations: shown.sort((a, b) => a.createdAt - b.createdAt || (a.id < b.id ? -1 : 1)),
    moreEnded: ended.length > wanted.ended,
    launchesLeftOut: launches.leftOut,
  };
}

/**
 * Those of some ended allocations whose logs may no longer be shown, since they or their namespace were deleted. A node
 * keeps an allocation's files for longer than the table does, and knows of neither deletion.
 */
export async function withheldAmong(platform: Platform, allocIds: readonly string[]): Promise<Set<string>> {
  const judge = async (allocId: string) => {
    if (await findAllocation(platform, allocId)) return [];
    const run = await findRun(platform, allocId);
    return run && !run.logsDeleted ? [] : [allocId];
  };
  return new Set((await pMap(new Set(allocIds), judge, { concurrency: READS_AT_ONCE })).flat());
}
