import type { Actor } from '../../model/audit.ts';
import { digest } from '../../model/digest.ts';
import type { Evaluation, Trigger } from '../../model/evaluation.ts';
import type { Head, Origin, Submission, Version } from '../../model/head.ts';
import type { Job } from '../../model/job.ts';
import { isParent, isSystemType } from '../../model/job-kind.ts';
import type { Cause } from '../../model/prompt.ts';
import { isDormant, queueAfter } from '../../model/queue.ts';
import { nextIndex } from '../../model/stamp.ts';
import type { Platform } from '../../platform/platform.ts';
import type { Operation } from '../../platform/table.ts';
import { mirrorChild } from '../../store/children.ts';
import { addendumFor } from '../../store/core/addenda.ts';
import { putEvaluation } from '../../store/evaluations.ts';
import { advance, putHead, registerSystemJob } from '../../store/heads.ts';
import { putVersion } from '../../store/job-rows.ts';
import { putPrompt } from '../../store/prompts.ts';
import { getSpec, putSpec } from '../../store/specs.ts';
import type { Facts } from '../commit.ts';
import { holdFor, withHold } from '../dependencies/hold.ts';

/** A change to a job, as one transaction that is not yet written. */
export interface JobProposal {
  head: Head;
  /** The evaluation that acts on the change. A periodic or parameterized job has none. */
  evalId?: string;
  operations: Operation[];
  facts?: Facts;
}

type Request = Omit<Extract<Cause, { kind: 'evaluation' }>, 'kind' | 'evalId'> & {
  /** A deployment that is going on. The evaluation names it even if it has ended by the time of the pass. */
  deploymentId?: string;
};

export function newEvaluation(head: Head, id: string, trigger: Trigger, index: number): Evaluation {
  const { namespace, jobId, type, priority, jobModifyIndex } = head;
  const indexes = { jobModifyIndex, createIndex: index, modifyIndex: index };
  return { id, namespace, jobId, type, priority, trigger, status: 'pending', failures: [], ...indexes };
}

/** Writes a head, and any new evaluation, so that lists show them at once. */
function putListed(read: Head | undefined, head: Head, ...evaluations: Evaluation[]): Operation[] {
  const [put, made] = [putHead(read, head), evaluations.map(putEvaluation)];
  const unlisted = read && !isDormant(read) ? made : [put, ...made];
  return [put, ...mirrorChild(read, head), ...made, ...addendumFor(unlisted, head.modifyIndex)];
}

/** Writes a head together with the pending evaluation that will act on it, so that neither can be without the other. */
export function withEvaluation(
  platform: Platform,
  read: Head | undefined,
  head: Head,
  { deploymentId, ...request }: Request,
) {
  const evalId = platform.random.uuid();
  const operations = [
    ...putListed(read, head, { ...newEvaluation(head, evalId, request.trigger, head.modifyIndex), deploymentId }),
    putPrompt(platform, head, { kind: 'evaluation', evalId, ...request }),
  ];
  return { head, evalId, operations };
}

/** The head that a job's next version gives it. After a purge, that is version 0 of a new incarnation. */
export function headFor(platform: Platform, read: Head | undefined, job: Job): Head {
  const now = platform.clock.now();
  const index = nextIndex(read?.modifyIndex ?? 0, now);
  const current = read?.purged ? undefined : read;
  const parent = job.ParentID ? { jobId: job.ParentID, token: job.DispatchIdempotencyToken || undefined } : undefined;
  return {
    ...(read ? advance(read, now) : { fence: 1, stamped: { fence: 0, rows: 0 } }),
    namespace: job.Namespace,
    jobId: job.ID,
    incarnation: current?.incarnation ?? platform.random.uuid().replaceAll('-', '').slice(-16),
    version: current ? current.version + 1 : 0,
    type: job.Type,
    priority: job.Priority,
    pool: job.NodePool,
    stop: false,
    skipShutdownDelay: undefined,
    launchOver: undefined,
    hold: undefined,
    cutOff: undefined,
    retriedUpTo: undefined,
    purged: false,
    parent,
    status: current?.status === 'running' ? 'running' : 'pending',
    statusAt: now,
    launchedUpTo: current?.launchedUpTo,
    queue: queueAfter(read, job, index),
    paused: current?.paused,
    forced: current?.forced,
    createIndex: current?.createIndex ?? index,
    jobModifyIndex: index,
    modifyIndex: index,
  };
}

/** What a version brings with it from a snapshot or from Nomad. Only a job that is new here takes more than `stop` and `held`. */
export interface Carried {
  stop: boolean;
  held?: boolean | undefined;
  paused?: boolean | undefined;
  createIndex?: number | undefined;
  version?: Partial<Omit<Version, 'incarnation'>>;
}

function carrying(head: Head, { stop, paused = head.paused, createIndex = head.createIndex, version }: Carried): Head {
  const numbered = { ...head, version: version?.version ?? head.version, createIndex, paused };
  return stop ? { ...numbered, stop, status: head.status === 'running' ? 'running' : 'dead' } : numbered;
}

export async function proposeVersion(
  platform: Platform,
  read: Head | undefined,
  job: Job,
  {
    trigger,
    submission,
    origin,
    author,
    carried,
    force,
  }: { trigger: Trigger; submission?: Submission; origin?: Origin; author?: Actor; carried?: Carried; force?: boolean },
): Promise<JobProposal> {
  // What comes from a snapshot, from Nomad or from a host has been running already.
  const hold = !carried || carried.held ? await holdFor(platform, read, job, origin) : undefined;
  const next = withHold(headFor(platform, read, job), read, hold);
  const head = carried ? carrying(next, carried) : next;
  if (force) head.forced = head.version;
  // Going back past a forced version also takes back its order, so that what it had not reached is left running.
  else if (origin && origin.from < (head.forced ?? 0)) head.forced = undefined;
  if (job.Periodic) {
    // A new schedule starts now. An unchanged one still owes whatever launch is due.
    const before = read && !read.stop ? await getSpec(platform, read) : undefined;
    const sameSchedule = digest(before?.Periodic) === digest(job.Periodic);
    if (!sameSchedule) head.launchedUpTo = Math.max(head.launchedUpTo ?? 0, platform.clock.now());
  }
  const { incarnation, version, jobModifyIndex } = head;
  const rows = [
    putVersion(head, { incarnation, version, stable: false, origin, author, jobModifyIndex, ...carried?.version }),
    ...(await putSpec(platform, head, job, submission)),
  ];
  if (isParent(job)) {
    const prompt = putPrompt(platform, head, { kind: 'again' });
    return { head, operations: [...putListed(read, head), prompt, ...rows], facts: { version } };
  }
  const proposal = withEvaluation(platform, read, head, { trigger });
  proposal.operations.push(...rows, ...(isSystemType(job.Type) && !head.stop ? [registerSystemJob(head)] : []));
  return { ...proposal, facts: { version } };
}
