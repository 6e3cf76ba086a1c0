import pMap from 'p-map';
import { isEnded } from '../../model/allocation.ts';
import type { JobRef } from '../../model/head.ts';
import { isBatchType, isParent } from '../../model/job-kind.ts';
import { familyOf, newestFirst } from '../../model/launch.ts';
import { RUN_RETENTION_MS, type Run, runOfAllocation } from '../../model/run.ts';
import { timeOfIndex } from '../../model/stamp.ts';
import type { Platform } from '../../platform/platform.ts';
import { readChildren } from '../../store/children.ts';
import { collect } from '../../store/core/access.ts';
import { namespaces } from '../../store/registries.ts';
import {
  getLaunchRun,
  listRuns,
  listRunsByEnd,
  listRunsById,
  type Places,
  placeAfter,
  placeByEnd,
  placeOf,
} from '../../store/runs.ts';
import { readJob, readJobView } from '../jobs/job-view.ts';
import { openLaunch, unplacedOf } from './launch-runs.ts';

/** Reads the records of finished work. */

/** Each unfinished launch is a read of a whole job, so only the newest are listed. */
const MAX_OPEN = 50;
const READS_AT_ONCE = 8;
/** Unfinished work has no end to be sorted by, and comes before all that has. */
const OPEN = '~';
const LAST = '~~';

export interface RunSpan {
  since?: number | undefined;
  until?: number | undefined;
  /** The place of the run to start at. */
  upTo?: string | undefined;
}

export interface PlacedRun {
  run: Run;
  place: string;
}

/** Whether a record still counts. Its sweep comes late, and a namespace that was deleted leaves nothing to its namesake. */
export function keeper(platform: Platform): (run: Run) => Promise<boolean> {
  const births = new Map<string, Promise<number>>();
  const birthOf = async (name: string) => {
    const namespace = name === 'default' ? { createIndex: 0 } : await namespaces.get(platform, name);
    return namespace ? Math.floor(timeOfIndex(namespace.createIndex)) : Number.POSITIVE_INFINITY;
  };
  return async ({ namespace, endedAt }) => {
    const birth = births.get(namespace) ?? birthOf(namespace);
    births.set(namespace, birth);
    return endedAt + RUN_RETENTION_MS > platform.clock.now() && endedAt >= (await birth);
  };
}

function placesOf({ since = 0, until, upTo = LAST }: RunSpan): Places {
  const [first = LAST] = [upTo, until === undefined ? LAST : placeAfter(until)].sort();
  return { since: Math.max(since, 0), upTo: first };
}

/** What has no record yet: launches and batch work under way, work that waits for room, and what is lost with a node. */
async function openRuns(platform: Platform, ref: JobRef): Promise<Run[]> {
  const current = await readJob(platform, ref);
  if (current && isParent(current.job)) {
    const open = newestFirst(await readChildren(platform, ref)).filter(({ status }) => status !== 'dead');
    const read = async ({ jobId }: { jobId: string }) => {
      const view = await readJobView(platform, { namespace: ref.namespace, jobId });
      if (!view || view.head.status === 'dead') return [];
      const status = view.allocations.some(({ report }) => report?.status === 'running') ? 'running' : 'pending';
      return [openLaunch({ ...view.head, status }, view.allocations, view.failures)];
    };
    return (await pMap(open.slice(0, MAX_OPEN), read, { concurrency: READS_AT_ONCE })).flat();
  }
  const view = current && (await readJobView(platform, ref));
  if (!view) return [];
  const { namespace, jobId, version, type, jobModifyIndex } = view.head;
  const unplaced = unplacedOf(view.failures);
  const createdAt = Math.floor(timeOfIndex(jobModifyIndex));
  const waiting: Run = {
    kind: 'placement',
    namespace,
    jobId,
    version,
    status: 'pending',
    createdAt,
    endedAt: 0,
    unplaced,
  };
  const open = view.allocations.filter((each) => !isEnded(each) && (each.givenUp || isBatchType(type)));
  const newest = open.sort((a, b) => b.createIndex - a.createIndex).slice(0, MAX_OPEN);
  return [...(unplaced ? [waiting] : []), ...newest.map((each) => runOfAllocation(each))];
}

const nameOf = ({ kind, jobId, allocation }: Run): string =>
  kind === 'allocation' && allocation ? allocation.id : jobId;

/** The finished runs of a job, newest first: its allocations, or its launches. The job need not exist any more. */
export async function* finishedRuns(platform: Platform, ref: JobRef, span: RunSpan = {}, rows?: number) {
  const isKept = keeper(platform);
  let isAny = false;
  for await (const run of listRuns(platform, ref, placesOf(span), rows)) {
    isAny = true;
    if (await isKept(run)) yield { run, place: placeOf(run) };
  }
  // A launch that never had an allocation is known only to its parent.
  const own = isAny || span.upTo ? undefined : await launchRecord(platform, ref);
  if (own && own.endedAt >= (span.since ?? 0) && own.createdAt <= (span.until ?? own.createdAt))
    yield { run: own, place: placeOf(own) };
}

export async function launchRecord(platform: Platform, { namespace, jobId }: JobRef): Promise<Run | undefined> {
  const parentId = familyOf(jobId);
  const run = parentId === jobId ? undefined : await getLaunchRun(platform, { namespace, jobId: parentId }, jobId);
  return run && (await keeper(platform)(run)) ? run : undefined;
}

/** As `finishedRuns`, after the work that has yet to finish. */
export async function* runsOfJob(platform: Platform, ref: JobRef, span: RunSpan = {}): AsyncGenerator<PlacedRun> {
  const { upTo = LAST, until = Number.POSITIVE_INFINITY } = span;
  const open = upTo < OPEN ? [] : await openRuns(platform, ref);
  const placed = open.map((run) => ({ run, place: OPEN + placeOf({ ...run, endedAt: run.createdAt }) }));
  yield* placed
    .filter(({ run, place }) => place <= upTo && run.createdAt <= until)
    .sort((a, b) => (a.place < b.place ? 1 : -1));
  // What has ended between the two reads, or has been set going again, is listed once.
  const listed = new Set(open.flatMap((run) => (run.kind === 'placement' ? [] : nameOf(run))));
  for await (const each of finishedRuns(platform, ref, span)) if (!listed.has(nameOf(each.run))) yield each;
}

/** The cluster's finished runs, the last to end first. The newest may be a moment late. */
export async function* recentRuns(platform: Platform, span: RunSpan = {}): AsyncGenerator<PlacedRun> {
  const isKept = keeper(platform);
  const since = Math.max(span.since ?? 0, platform.clock.now() - RUN_RETENTION_MS);
  for await (const run of listRunsByEnd(platform, placesOf({ ...span, since }), true))
    if (await isKept(run)) yield { run, place: placeByEnd(run) };
}

/** The records of the allocations whose IDs start so, in order of ID. */
export async function* runsByPrefix(platform: Platform, prefix: string, from = ''): AsyncGenerator<PlacedRun> {
  const isKept = keeper(platform);
  for await (const run of listRunsById(platform, prefix, from))
    if (await isKept(run)) yield { run, place: nameOf(run) };
}

export async function findRun(platform: Platform, allocId: string): Promise<Run | undefined> {
  if (!/^[\da-f-]{36}$/.test(allocId)) return undefined;
  return (await collect(runsByPrefix(platform, allocId), 1))[0]?.run;
}
