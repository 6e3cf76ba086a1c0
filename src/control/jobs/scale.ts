import { prepareJob } from '../../jobspec/prepare/prepare.ts';
import type { Actor } from '../../model/audit.ts';
import type { Head, JobRef, ScalingEvent } from '../../model/head.ts';
import type { Job } from '../../model/job.ts';
import { isParent } from '../../model/job-kind.ts';
import { shortId } from '../../model/short-id.ts';
import type { Platform } from '../../platform/platform.ts';
import { advance, putHead } from '../../store/heads.ts';
import { getCurrentDeployment } from '../../store/job-rows.ts';
import { putScalingEvents } from '../../store/scaling-events.ts';
import { getSubmission } from '../../store/specs.ts';
import { actorOf, type Operator } from '../commit.ts';
import { Rejection } from '../rejection.ts';
import { requireJob } from './job-view.ts';
import { type Accepted, checkIndex, checkOpenForJobs, commitJob, onJob } from './jobs.ts';
import { type JobProposal, proposeVersion, withEvaluation } from './new-version.ts';
import { getScalingEvents } from './reads.ts';

const MAX_SCALING_EVENTS = 20;

export interface ScaleRequest {
  group: string;
  /** The new count. Without one, only the event is recorded. */
  count?: number;
  message?: string;
  error?: boolean;
  enforceIndex?: number;
  /** Whether to ignore the bounds of the group's `scaling` block. */
  override?: boolean;
}

function scaled(job: Job, name: string, count: number, override = false): Job {
  const TaskGroups = job.TaskGroups.map((group) => {
    if (group.Name !== name) return group;
    const { Min = count, Max = count } = group.Scaling ?? {};
    if (count >= Min && count <= Max) return { ...group, Count: count };
    if (!override)
      throw new Rejection('invalid', `count ${count} is outside the group's scaling bounds, ${Min} to ${Max}`);
    const Scaling = group.Scaling && { ...group.Scaling, Min: Math.min(Min, count), Max: Math.max(Max, count) };
    return { ...group, Count: count, Scaling };
  });
  const prepared = prepareJob({ ...job, TaskGroups });
  if (!prepared.ok) throw new Rejection('invalid', prepared.problems.join('\n'));
  return prepared.job;
}

/** A scaled version belongs to the release that it scales, and keeps that one's text. */
async function proposeScaled(platform: Platform, read: Head, job: Job, author: Actor): Promise<JobProposal> {
  const [deployment, text] = await Promise.all([getCurrentDeployment(platform, read), getSubmission(platform, read)]);
  // The new version's deployment would go on with the rollout that an operator has held back.
  if (deployment?.status === 'paused')
    throw new Rejection(
      'invalid',
      `deployment ${shortId(deployment.id)} is paused; resume or fail it before scaling the job`,
    );
  // The revert is made by the next pass, and only if the failed version is still the current one.
  if (deployment?.revertTo !== undefined)
    throw new Rejection('invalid', `the job is going back to version ${deployment.revertTo}; scale it in a moment`);
  const origin = { code: 'scale', from: read.version } as const;
  return proposeVersion(platform, read, job, {
    trigger: 'job-scaling',
    origin,
    author,
    submission: text && { ...text, scaled: true },
  });
}

export async function scaleJob(operator: Operator, ref: JobRef, request: ScaleRequest): Promise<Accepted> {
  const { platform } = operator;
  const { count, message = '', error = false } = request;
  await checkOpenForJobs(platform);
  return commitJob(operator, { ...onJob('scale', ref), group: request.group, count }, async () => {
    const { head: read, job } = await requireJob(platform, ref);
    checkIndex(read, request.enforceIndex);
    const group = job.TaskGroups.find((each) => each.Name === request.group);
    if (!group) throw new Rejection('invalid', `job "${ref.jobId}" has no group "${request.group}"`);
    if (read.stop && count !== undefined)
      throw new Rejection('invalid', 'the job is stopped; run it before scaling it');
    // The count would be the held version's, and nothing that runs would follow it.
    if (read.hold?.serving !== undefined && count !== undefined)
      throw new Rejection(
        'invalid',
        `version ${read.version} is held; revert to version ${read.hold.serving} to scale what runs`,
      );

    const trigger = 'job-scaling';
    const head = advance(read, platform.clock.now());
    let proposal: JobProposal = { head, operations: [putHead(read, head)] };
    if (count !== undefined && count !== group.Count) {
      proposal = await proposeScaled(
        platform,
        read,
        scaled(job, group.Name, count, request.override),
        actorOf(operator),
      );
    } else if (count !== undefined && !isParent(job)) proposal = withEvaluation(platform, read, head, { trigger });

    const facts = { group: group.Name, previousCount: group.Count, count, message, error };
    const event: ScalingEvent = { ...facts, index: proposal.head.modifyIndex, evalId: proposal.evalId };
    const events = [event, ...(await getScalingEvents(platform, read))].slice(0, MAX_SCALING_EVENTS);
    proposal.operations.push(putScalingEvents(read, events));
    return { ...proposal, facts: { previousCount: group.Count, ...proposal.facts } };
  });
}
