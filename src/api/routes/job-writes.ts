import { z } from 'zod';
import { denied } from '../../control/access/tokens.ts';
import { evaluateJob, markStable, revertJob, stopJob, submitJob } from '../../control/jobs/jobs.ts';
import { scaleJob } from '../../control/jobs/scale.ts';
import { wordFinished, wordPaused } from '../../wording/versions.ts';
import { bodyOf, fields, flag, invalid, queryFlag, queryOf, unsupported } from '../input.ts';
import { admittedJob, describeWarnings, JobBody, keptSubmission, SubmissionBody } from '../job-input.ts';
import { inNamespace, onObject } from '../requirements.ts';
import { type Call, jobOf, route } from '../route.ts';
import { accepted } from '../shapes/accepted.ts';

/** Bounds an event's message, since twenty events are one record. */
const MAX_SCALING_MESSAGE = 4096;

const count = z.int().min(0);
const ONE_PRIORITY = "an evaluation has its job's priority";

const Register = fields({
  Job: JobBody,
  EnforceIndex: flag,
  JobModifyIndex: count.default(0),
  PreserveCounts: flag,
  Force: flag,
  PreserveResources: unsupported('Drover has no autoscaler whose resources it could preserve'),
  EvalPriority: unsupported(ONE_PRIORITY),
  Submission: SubmissionBody.optional(),
});

async function register(call: Call) {
  const body = bodyOf(call.request, Register);
  const { job, warnings } = await admittedJob(call, body.Job);
  const submission = keptSubmission(body.Submission, warnings);
  const enforceIndex = body.EnforceIndex ? body.JobModifyIndex : undefined;
  const options = { enforceIndex, preserveCounts: body.PreserveCounts, submission, force: body.Force };
  const submitted = await submitJob(call, job, options);
  if (submitted.finished) warnings.push(wordFinished(job.ID));
  if (submitted.paused) warnings.push(wordPaused(job.ID));
  const Drover = { Outcome: submitted.outcome, Version: submitted.version, Paused: submitted.paused };
  return accepted(submitted, { Warnings: describeWarnings(warnings), Drover });
}

export const TO_PURGE = inNamespace('submit-job', 'purge-job');

const Stop = z.object({
  purge: queryFlag,
  no_shutdown_delay: queryFlag,
  eval_priority: z.literal('0', ONE_PRIORITY).optional(),
});

const Scale = fields({
  Target: fields({ Group: z.string() }),
  Count: count.optional(),
  Message: z.string().max(MAX_SCALING_MESSAGE).default(''),
  Error: flag,
  PolicyOverride: flag,
  JobModifyIndex: count.default(0),
});

async function scale(call: Call) {
  const { Target, Count, Message, Error: error, PolicyOverride, JobModifyIndex } = bodyOf(call.request, Scale);
  if (error && Count !== undefined) throw invalid('Count: a scaling event that reports an error takes no count');
  const request = { group: Target.Group, count: Count, message: Message, error, override: PolicyOverride };
  return accepted(await scaleJob(call, jobOf(call), { ...request, enforceIndex: JobModifyIndex || undefined }));
}

const Revert = fields({ JobVersion: count.default(0), EnforcePriorVersion: count.optional() });
const Stability = fields({ JobVersion: count.default(0), Stable: flag });
const Evaluate = fields({ EvalOptions: fields({ ForceReschedule: flag }).optional() });

export const JOB_WRITES = [
  route('PUT /v1/jobs', onObject('submit-job', 'register-job'), register),
  route('PUT /v1/job/*id', onObject('submit-job', 'register-job'), register),
  route('PUT /v1/job/*id/scale', inNamespace('scale-job', 'submit-job'), scale),

  route('DELETE /v1/job/*id', inNamespace('submit-job', 'deregister-job', 'purge-job'), async (call) => {
    const { purge, no_shutdown_delay: skipShutdownDelay } = queryOf(call.request, Stop);
    if (purge && !TO_PURGE.allows(call.permissions, call.namespace, call.id, call.id))
      throw denied(`this needs ${TO_PURGE.name}`);
    return accepted(await stopJob(call, jobOf(call), { purge, skipShutdownDelay }));
  }),

  route('PUT /v1/job/*id/revert', inNamespace('submit-job', 'revert-job'), async (call) => {
    const { JobVersion, EnforcePriorVersion } = bodyOf(call.request, Revert);
    return accepted(await revertJob(call, jobOf(call), JobVersion, EnforcePriorVersion));
  }),

  route('PUT /v1/job/*id/stable', inNamespace('submit-job', 'stable-job'), async (call) => {
    const { JobVersion, Stable } = bodyOf(call.request, Stability);
    return accepted(await markStable(call, jobOf(call), JobVersion, Stable));
  }),

  route('PUT /v1/job/*id/evaluate', inNamespace('submit-job', 'evaluate-job'), async (call) => {
    const forceReschedule = bodyOf(call.request, Evaluate).EvalOptions?.ForceReschedule;
    return accepted(await evaluateJob(call, jobOf(call), { forceReschedule }));
  }),
];
