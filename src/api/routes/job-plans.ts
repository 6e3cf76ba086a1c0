import { type DryRun, dryRun } from '../../control/jobs/dry-run.ts';
import { allocationName } from '../../model/allocation.ts';
import type { Job } from '../../model/job.ts';
import type { BlockDiff } from '../../model/job-diff.ts';
import { isPeriodic } from '../../model/job-kind.ts';
import { nextLaunch } from '../../model/periodic.ts';
import { requiresRestart } from '../../scheduler/update-kind.ts';
import type * as wire from '../../wire/index.ts';
import { wordHeldGroups } from '../../wording/dependencies.ts';
import { bodyOf, fields, flag } from '../input.ts';
import { admittedJob, describeWarnings, JobBody } from '../job-input.ts';
import { json } from '../reply.ts';
import { onObject } from '../requirements.ts';
import { type Call, route } from '../route.ts';
import { failedGroups } from '../shapes/evaluation.ts';
import { type Annotator, jobDiff } from '../shapes/job-diff.ts';
import { timestamp } from '../shapes/time.ts';

/** Asks the scheduler's own rule whether a change restarts a task, as if its group had only this one. */
function restarts(before: Job | undefined, after: Job, group: string, task: BlockDiff): boolean {
  const alone = (job: Job | undefined) => {
    const found = job?.TaskGroups.find(({ Name }) => Name === group);
    return found && { ...found, Tasks: found.Tasks.filter(({ Name }) => Name === task.label) };
  };
  const [old, now] = [alone(before), alone(after)];
  return !(before && old && now) || requiresRestart(before, old, after, now);
}

const annotator = ({ current, job, counts }: DryRun): Annotator => ({
  starts: current?.head.stop ?? false,
  restarts: (group, task) => restarts(current?.job, job, group, task),
  updates(group) {
    const { place, stop, migrate, inPlace, destructive, canary, ignore } = counts.get(group) ?? {};
    const named = { create: place, destroy: stop, migrate, canary, ignore };
    const all = Object.entries({ ...named, 'in-place update': inPlace, 'create/destroy update': destructive });
    return Object.fromEntries(all.flatMap(([name, count]) => (count ? [[name, count]] : [])));
  },
});

function annotations({ counts, preempted }: DryRun) {
  const updates = [...counts].map(([group, count]) => {
    const changes = { InPlaceUpdate: count.inPlace, DestructiveUpdate: count.destructive, Migrate: count.migrate };
    const { place: Place, stop: Stop, canary: Canary, ignore: Ignore, preemptions: Preemptions } = count;
    return [group, { Place, Stop, Canary, Ignore, Preemptions, ...changes }] as const;
  });
  const PreemptedAllocs = preempted.map((claim) => ({
    ID: claim.allocId,
    Name: allocationName(claim),
    Namespace: claim.namespace,
    JobID: claim.jobId,
    TaskGroup: claim.group,
  }));
  return { DesiredTGUpdates: Object.fromEntries(updates), PreemptedAllocs };
}

const Plan = fields({ Job: JobBody, Diff: flag });

async function plan(call: Call) {
  const { platform, permissions } = call;
  const body = bodyOf(call.request, Plan);
  const admitted = await admittedJob(call, body.Job);
  const run = await dryRun(platform, admitted.job);
  const { current, job, failures } = run;
  const preempted = run.preempted.filter((claim) => permissions.onJob(claim, 'read-job'));
  const schedule = isPeriodic(job) && !current?.head.paused ? job.Periodic : null;
  const launch = schedule?.Enabled ? nextLaunch(schedule, platform.clock.now()) : undefined;
  const JobModifyIndex = current?.head.jobModifyIndex ?? 0;
  const answer = {
    JobModifyIndex,
    Diff: body.Diff ? jobDiff(current?.job, job, annotator(run)) : null,
    Annotations: annotations({ ...run, preempted }),
    FailedTGAllocs: failedGroups(failures),
    NextPeriodicLaunch: timestamp(launch),
    Warnings: describeWarnings([...admitted.warnings, ...wordHeldGroups(job, run.held)]),
  } satisfies wire.Sent<typeof wire.JobPlan>;
  return json(answer, JobModifyIndex);
}

export const JOB_PLANS = [route('PUT /v1/job/*id/plan', onObject('submit-job', 'plan-job'), plan)];
