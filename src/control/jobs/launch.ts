import { prepareJob } from '../../jobspec/prepare/prepare.ts';
import type { Permissions } from '../../model/acl.ts';
import type { Actor } from '../../model/audit.ts';
import { AFTER_KEY } from '../../model/dependencies.ts';
import type { Head, JobRef } from '../../model/head.ts';
import type { Job, Parameterized } from '../../model/job.ts';
import { isParameterized, isPeriodic } from '../../model/job-kind.ts';
import { MAX_PAYLOAD_BYTES, periodicId } from '../../model/launch.ts';
import type { Platform } from '../../platform/platform.ts';
import type { Operation } from '../../platform/table.ts';
import { childByToken, readChildren } from '../../store/children.ts';
import { advance, getHead } from '../../store/heads.ts';
import { readLine } from '../../store/queues.ts';
import { actorOf, type Operator } from '../commit.ts';
import { checkDependencies } from '../dependencies/admission.ts';
import { missIncident, skippedLaunch } from '../history/launch-runs.ts';
import { Rejection } from '../rejection.ts';
import { requireJob } from './job-view.ts';
import { type Accepted, checkOpenForJobs, commitJob, onJob } from './jobs.ts';
import { type JobProposal, proposeVersion, withEvaluation } from './new-version.ts';
import { eraseIfCancelled } from './queue/cancel.ts';
import { checkQueueHasRoom, isQueueFull, proposeHeld } from './queue/hold.ts';

/** Children of periodic and parameterized jobs. */

const seconds = (ms: number): number => Math.floor(ms / 1000);

/** `holder` is the parent's head, if the launch needs no evaluation for someone to watch while it is held. */
async function proposePeriodicChild(
  platform: Platform,
  parent: Job,
  at: number,
  by: { author?: Actor; holder?: Head },
): Promise<JobProposal> {
  const ID = periodicId(parent.ID, at);
  const read = await getHead(platform, { namespace: parent.Namespace, jobId: ID });
  const trigger = 'periodic-job';
  if (read && !read.purged) return withEvaluation(platform, read, advance(read, platform.clock.now()), { trigger });
  const child = { ...parent, ID, Name: ID, ParentID: parent.ID, Periodic: null, DispatchIdempotencyToken: '' };
  const held = by.holder && !read ? await proposeHeld(platform, by.holder, child) : undefined;
  return held ?? proposeVersion(platform, read, child, { trigger, author: by.author });
}

/** A launch that has yet to finish, be it under way or held. */
export async function unfinishedLaunch(platform: Platform, head: Head): Promise<{ jobId: string } | undefined> {
  const [held] = head.queue ? await readLine(platform, head, head.queue.line, { limit: 1 }) : [];
  return (await readChildren(platform, head)).find(({ status }) => status !== 'dead') ?? held;
}

/** The launch for a scheduled time, or a record of what barred it. It commits under the parent's fence. */
export async function proposeLaunch(platform: Platform, head: Head, job: Job, at: number): Promise<Operation[]> {
  const now = platform.clock.now();
  if (await isQueueFull(platform, head))
    return [skippedLaunch(head, at, undefined, now), missIncident(head, 'queue-full', at, now)];
  const busy = job.Periodic?.ProhibitOverlap ? await unfinishedLaunch(platform, head) : undefined;
  if (!busy) return (await proposePeriodicChild(platform, job, at, { holder: head })).operations;
  platform.log.info('passed over a launch, as the last is still running', { job: head.jobId, child: busy.jobId });
  // An operator may have forced a launch in this very second.
  if (busy.jobId === periodicId(job.ID, at)) return [];
  return [skippedLaunch(head, at, busy.jobId, now), missIncident(head, 'overlap', at, now)];
}

export async function forceLaunch(operator: Operator, ref: JobRef): Promise<Accepted & { jobId: string }> {
  const { platform } = operator;
  await checkOpenForJobs(platform);
  let jobId = '';
  const accepted = await commitJob(operator, onJob('launch', ref), async () => {
    const { head, job } = await requireJob(platform, ref);
    if (!isPeriodic(job)) throw new Rejection('invalid', `job "${ref.jobId}" is not periodic`);
    if (head.stop) throw new Rejection('invalid', `job "${ref.jobId}" is stopped`);
    const now = platform.clock.now();
    jobId = periodicId(job.ID, now);
    await checkQueueHasRoom(platform, head);
    return proposePeriodicChild(platform, job, now, { author: actorOf(operator) });
  });
  return { ...accepted, jobId };
}

export interface DispatchRequest {
  payload: Uint8Array;
  meta: Record<string, string>;
  idempotencyToken?: string;
  idPrefix?: string;
  priority?: number;
}

function dispatchProblems(rules: Parameterized, { payload, meta }: DispatchRequest): string[] {
  const allowed = new Set([...rules.MetaRequired, ...rules.MetaOptional]);
  const missing = rules.MetaRequired.filter((key) => !Object.hasOwn(meta, key));
  const unknown = Object.keys(meta).filter((key) => !allowed.has(key));
  return [
    rules.Payload === 'required' && payload.length === 0 && 'the job requires a payload, and none was given',
    rules.Payload === 'forbidden' && payload.length > 0 && 'the job forbids a payload',
    payload.length > MAX_PAYLOAD_BYTES &&
      `the payload has ${payload.length} bytes, over the limit of ${MAX_PAYLOAD_BYTES}`,
    missing.length > 0 && `required meta keys are missing: ${missing.join(', ')}`,
    unknown.length > 0 && `the job does not allow these meta keys: ${unknown.join(', ')}`,
  ].filter((problem) => problem !== false);
}

function dispatchedFrom(platform: Platform, parent: Job, request: DispatchRequest): Job {
  const unique = `${seconds(platform.clock.now())}-${platform.random.uuid().slice(0, 8)}`;
  const ID = `${parent.ID}/dispatch-${request.idPrefix ? `${request.idPrefix}-` : ''}${unique}`;
  const prepared = prepareJob({
    ...parent,
    ID,
    Name: ID,
    ParentID: parent.ID,
    Dispatched: true,
    DispatchIdempotencyToken: request.idempotencyToken ?? '',
    Priority: request.priority || parent.Priority,
    Meta: { ...parent.Meta, ...request.meta },
    Payload: Buffer.from(request.payload).toString('base64'),
  });
  if (!prepared.ok) throw new Rejection('invalid', prepared.problems.join('\n'));
  return prepared.job;
}

/** If the launch is still appearing and is missed here, the token's row refuses a second one. */
async function launchByToken(platform: Platform, parent: JobRef, token: string): Promise<Head | undefined> {
  const jobId = await childByToken(platform, parent, token);
  const launch = jobId === undefined ? undefined : await getHead(platform, { namespace: parent.namespace, jobId });
  return launch && !(await eraseIfCancelled(platform, parent, launch)) ? launch : undefined;
}

/**
 * Dispatches a child. An idempotency token that has been used answers with the child that it made, and no evaluation.
 */
export async function dispatchJob(
  operator: Operator & { permissions: Permissions },
  ref: JobRef,
  request: DispatchRequest,
) {
  const { platform } = operator;
  await checkOpenForJobs(platform);
  let jobId = '';
  const accepted = await commitJob(operator, onJob('dispatch', ref), async () => {
    const { head, job } = await requireJob(platform, ref);
    if (!isParameterized(job) || !job.ParameterizedJob) {
      throw new Rejection('invalid', `job "${ref.jobId}" is not parameterized`);
    }
    if (head.stop) throw new Rejection('invalid', `job "${ref.jobId}" is stopped`);
    const problems = dispatchProblems(job.ParameterizedJob, request);
    if (problems.length > 0) throw new Rejection('invalid', problems.join('; '));

    const earlier = request.idempotencyToken && (await launchByToken(platform, ref, request.idempotencyToken));
    if (earlier) {
      jobId = earlier.jobId;
      return { head: earlier, operations: [] };
    }
    await checkQueueHasRoom(platform, head);
    const [child, author] = [dispatchedFrom(platform, job, request), actorOf(operator)];
    if (AFTER_KEY in request.meta) await checkDependencies(platform, child, operator.permissions);
    jobId = child.ID;
    const held = await proposeHeld(platform, head, child, author);
    return held ?? proposeVersion(platform, undefined, child, { trigger: 'job-register', author });
  });
  return { ...accepted, jobId };
}
