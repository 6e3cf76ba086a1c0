import type { Permissions } from '../../model/acl.ts';
import type { Actor } from '../../model/audit.ts';
import type { Head, JobRef, Origin, Submission } from '../../model/head.ts';
import type { Job } from '../../model/job.ts';
import { isSameJob } from '../../model/job.ts';
import { isParameterized, isParent, isPeriodic, isSystemType } from '../../model/job-kind.ts';
import { MAX_RUNNING_KEY } from '../../model/queue.ts';
import type { Platform } from '../../platform/platform.ts';
import { RETENTION_MS } from '../../scheduler/garbage.ts';
import { advance, getHead, putHead, unregisterSystemJob } from '../../store/heads.ts';
import { getCurrentDeployment, putVersion, readJobRows } from '../../store/job-rows.ts';
import { getSchedulerConfig } from '../../store/scheduler-config.ts';
import { getSpec, getSubmission } from '../../store/specs.ts';
import { actorOf, commit, type Operator, type OperatorAction } from '../commit.ts';
import { Rejection } from '../rejection.ts';
import { admitJob } from './admission.ts';
import { currentSpec, jobNotFound, requireJob } from './job-view.ts';
import { type JobProposal, proposeVersion, withEvaluation } from './new-version.ts';
import { proposeResubmission, type SubmitOutcome, type Submitted } from './resubmission.ts';

export interface Accepted {
  evalId?: string;
  jobModifyIndex: number;
  /** The index of this write. */
  index: number;
}

/** Commits an operator's change to a job. `build` runs again if another writer passes the fence first. */
export function commitJob(
  operator: Operator,
  action: OperatorAction,
  build: () => Promise<JobProposal>,
): Promise<Accepted> {
  return commit(operator, action, async () => {
    const { head, evalId, operations, facts } = await build();
    const result = { evalId, jobModifyIndex: head.jobModifyIndex, index: head.modifyIndex };
    return { operations, result, facts: head.jobId === action.jobId ? facts : { launch: head.jobId } };
  });
}

export const onJob = (verb: string, { namespace, jobId }: JobRef): OperatorAction => ({
  code: `job.${verb}`,
  namespace,
  jobId,
});

export async function checkOpenForJobs(platform: Platform): Promise<void> {
  if (!(await getSchedulerConfig(platform)).rejectJobRegistration) return;
  throw new Rejection('unavailable', "the scheduler's configuration rejects job registration, scaling and dispatch");
}

export function checkIndex(head: Head | undefined, expected: number | undefined): void {
  if (expected === undefined || expected === (head?.jobModifyIndex ?? 0)) return;
  const found = !head
    ? 'job does not exist'
    : `job ${expected === 0 ? 'already exists' : 'exists'} with conflicting job modify index: ${head.jobModifyIndex}`;
  // The stock CLI recognises the first words of this message.
  throw new Rejection('conflict', `Enforcing job modify index ${expected}: ${found}`);
}

/** The job that a submission would store over the current one. What kind of job it is never changes. */
export function successorOf(current: Job | undefined, submitted: Job, preserveCounts = false): Job {
  const kind = (job: Job) =>
    `${isParameterized(job) ? 'parameterized ' : isPeriodic(job) ? 'periodic ' : ''}${job.Type}`;
  if (current && kind(current) !== kind(submitted)) {
    const change = `from a ${kind(current)} job to a ${kind(submitted)} job`;
    throw new Rejection('invalid', `job "${submitted.ID}" cannot change ${change}; purge it first`);
  }
  if (submitted.Dispatched && !current?.Dispatched) {
    throw new Rejection('invalid', 'Dispatched: only a dispatch can make a dispatched job');
  }
  if (submitted.MaxRunning !== null && !isParent(submitted) && !current?.ParentID) {
    throw new Rejection('invalid', `${MAX_RUNNING_KEY}: only a periodic or parameterized job has launches to limit`);
  }
  const counts = new Map(preserveCounts ? current?.TaskGroups.map((group) => [group.Name, group.Count]) : []);
  return {
    ...submitted,
    ParentID: current?.ParentID ?? '',
    DispatchIdempotencyToken: current?.DispatchIdempotencyToken ?? '',
    TaskGroups: submitted.TaskGroups.map((group) => ({ ...group, Count: counts.get(group.Name) ?? group.Count })),
  };
}

export interface SubmitOptions {
  /** Refuses the job unless its modify index is this. 0 asks that the job be new. */
  enforceIndex?: number;
  preserveCounts?: boolean;
  submission?: Submission;
  /** Replaces every allocation, and does finished work again, even if the job is unchanged. */
  force?: boolean;
}

/** Submits the output of `prepareJob`. */
export async function submitJob(
  operator: Operator,
  submitted: Job,
  { enforceIndex, preserveCounts, submission, force }: SubmitOptions = {},
): Promise<Accepted & Submitted & { version: number; paused: boolean }> {
  const { platform } = operator;
  const ref = { namespace: submitted.Namespace, jobId: submitted.ID };
  const author = actorOf(operator);
  if (force && isParent(submitted)) {
    const launch = isParameterized(submitted) ? 'job dispatch' : 'job periodic force';
    throw new Rejection(
      'invalid',
      `job "${submitted.ID}" runs nothing itself, so it cannot be forced; use \`${launch}\``,
    );
  }
  let result = { outcome: 'new-version' as SubmitOutcome, finished: false, version: 0, paused: false };
  const accepted = await commitJob(operator, onJob('submit', ref), async () => {
    const [read] = await Promise.all([getHead(platform, ref), checkOpenForJobs(platform)]);
    const head = read?.purged ? undefined : read;
    checkIndex(head, enforceIndex);
    const current = head && { head, job: await currentSpec(platform, head) };
    const job = successorOf(current?.job, submitted, preserveCounts);
    const scaled = job.TaskGroups.some((group, at) => group.Count !== submitted.TaskGroups[at]?.Count);
    const text = submission && scaled ? { ...submission, scaled } : submission;
    const proposal: JobProposal & Submitted =
      current && isSameJob(current.job, job)
        ? await proposeResubmission(platform, current, text, author, force)
        : {
            ...(await proposeVersion(platform, read, job, {
              trigger: 'job-register',
              submission: text,
              author,
              force,
            })),
            outcome: 'new-version',
          };
    const { version, paused = false } = proposal.head;
    result = { outcome: proposal.outcome, finished: proposal.finished ?? false, version, paused };
    return { ...proposal, facts: { version, outcome: proposal.outcome } };
  });
  return { ...accepted, ...result };
}

export function stopJob(
  operator: Operator,
  ref: JobRef,
  options: { purge?: boolean; skipShutdownDelay?: boolean } = {},
) {
  const { platform } = operator;
  return commitJob(operator, onJob(options.purge ? 'purge' : 'stop', ref), async () => {
    const { head: read } = await requireJob(platform, ref);
    const next = advance(read, platform.clock.now());
    const head = {
      ...next,
      stop: true,
      purged: options.purge ?? false,
      queued: undefined,
      skipShutdownDelay: options.skipShutdownDelay || undefined,
      jobModifyIndex: next.modifyIndex,
      // A purged head with no sweep ahead is deleted, even by a pass that has not seen this evaluation's prompt.
      ...(options.purge && { sweepAt: platform.clock.now() + RETENTION_MS }),
    };
    const proposal = withEvaluation(platform, read, head, { trigger: 'job-deregister' });
    if (isSystemType(head.type)) proposal.operations.push(unregisterSystemJob(head));
    return proposal;
  });
}

export function evaluateJob(operator: Operator, ref: JobRef, options: { forceReschedule?: boolean } = {}) {
  const { platform } = operator;
  return commitJob(operator, onJob('evaluate', ref), async () => {
    const { head, job } = await requireJob(platform, ref);
    if (isParent(job)) throw new Rejection('invalid', 'a periodic or parameterized job cannot be evaluated');
    return withEvaluation(platform, head, advance(head, platform.clock.now()), { trigger: 'job-register', ...options });
  });
}

/** Stops one allocation. The pass that does so replaces it. */
export function stopAllocation(
  operator: Operator,
  ref: JobRef & { nodeId?: string },
  allocId: string,
  skipShutdownDelay = false,
) {
  const { platform } = operator;
  return commitJob(
    operator,
    { ...onJob('stop', ref), code: 'allocation.stop', allocId, nodeId: ref.nodeId },
    async () => {
      const { head } = await requireJob(platform, ref);
      const request = { trigger: 'alloc-stop', stop: { allocId, skipShutdownDelay } } as const;
      return withEvaluation(platform, head, advance(head, platform.clock.now()), request);
    },
  );
}

/** Proposes an earlier version again. Without a `code`, it is the revert that the current deployment's failure asks for. */
export async function proposeRevert(
  platform: Platform,
  head: Head,
  version: number,
  code: Origin['code'] = 'auto-revert',
  author?: Actor,
): Promise<JobProposal> {
  const ref = { incarnation: head.incarnation, version };
  const [job, submission] = await Promise.all([getSpec(platform, ref), getSubmission(platform, ref)]);
  if (!job) throw new Rejection('notFound', `job "${head.jobId}" has no version ${version}`);
  const failed = code === 'auto-revert' ? await getCurrentDeployment(platform, head) : undefined;
  const origin = { code, from: version, deploymentId: failed?.id };
  return proposeVersion(platform, head, job, { trigger: 'job-register', submission, origin, author });
}

/** The earlier version must be admitted again, as the namespace and the caller may no longer allow all that it uses. */
export async function revertJob(
  operator: Operator & { permissions: Permissions },
  ref: JobRef,
  version: number,
  enforcePriorVersion?: number,
) {
  const { platform } = operator;
  await checkOpenForJobs(platform);
  return commitJob(operator, { ...onJob('revert', ref), to: version }, async () => {
    const { head } = await requireJob(platform, ref);
    if (enforcePriorVersion !== undefined && enforcePriorVersion !== head.version) {
      throw new Rejection('conflict', `the job is at version ${head.version}, not ${enforcePriorVersion}`);
    }
    if (version === head.version && !head.stop)
      throw new Rejection('invalid', `the job is already at version ${version}`);
    const job = await getSpec(platform, { ...head, version });
    if (job) await admitJob(platform, job, operator.permissions);
    return proposeRevert(platform, head, version, version === head.version ? 'rerun' : 'revert', actorOf(operator));
  });
}

export function markStable(operator: Operator, ref: JobRef, version: number, stable: boolean): Promise<Accepted> {
  const { platform } = operator;
  return commitJob(operator, { ...onJob('mark-stable', ref), version, stable }, async () => {
    const rows = await readJobRows(platform, ref, true);
    if (!rows || rows.head.purged) throw jobNotFound();
    const found = rows.versions.find((each) => each.incarnation === rows.head.incarnation && each.version === version);
    if (!found) throw new Rejection('notFound', `job "${ref.jobId}" has no version ${version}`);
    const head = advance(rows.head, platform.clock.now(), 1);
    return { head, operations: [putHead(rows.head, head), putVersion(head, { ...found, stable }, head.fence)] };
  });
}
