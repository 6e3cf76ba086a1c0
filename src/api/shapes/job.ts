import type { JobView } from '../../control/jobs/job-view.ts';
import type { LaunchCounts } from '../../control/jobs/reads.ts';
import type { Summarised } from '../../control/jobs/summaries.ts';
import type { JobAtVersion } from '../../control/jobs/versions.ts';
import { allocationIndex, clientStatus, healthOf, isWanted } from '../../model/allocation.ts';
import type { Head, ScalingEvent, Submission, Version } from '../../model/head.ts';
import type * as wire from '../../wire/index.ts';
import { wordDependencies } from '../../wording/dependencies.ts';
import { actorShape } from './audit.ts';
import { withZeroes } from './job-zeroes.ts';
import { nanosOfIndex } from './time.ts';

/** A job's index, which rises with the job and with any of its allocations. */
export const viewIndex = ({ head, allocations }: JobView): number =>
  allocations.reduce((most, allocation) => Math.max(most, allocationIndex(allocation)), head.modifyIndex);

export function fullJob({ head, job, version, status }: JobAtVersion) {
  const current = version.version === head.version;
  const { tag } = version;
  return {
    ...withZeroes(job),
    Payload: job.Payload || null,
    Stop: current && head.stop,
    Status: status,
    StatusDescription: current ? wordDependencies(head) : '',
    Stable: version.stable,
    Version: version.version,
    VersionTag: tag ? { Name: tag.name, Description: tag.description, TaggedTime: nanosOfIndex(tag.index) } : null,
    SubmitTime: nanosOfIndex(version.jobModifyIndex),
    CreateIndex: head.createIndex,
    ModifyIndex: current ? head.modifyIndex : version.jobModifyIndex,
    JobModifyIndex: current ? head.jobModifyIndex : version.jobModifyIndex,
    DroverPaused: (current && head.paused) || undefined,
  } satisfies wire.Sent<typeof wire.Job>;
}

/** A version in a job's history, with how it came about and who made it. */
export function listedVersion(state: JobAtVersion) {
  const { origin, author } = state.version;
  const made = { Origin: origin?.code, From: origin?.from, DeploymentID: origin?.deploymentId };
  return {
    ...fullJob(state),
    Drover: { ...made, Author: author && actorShape(author) },
  };
}

export function jobSummary({ head, summary }: Summarised, launches: LaunchCounts) {
  const groups = summary.groups.map(([name, queued, pending, running, complete, failed, lost, unknown]) => {
    const ended = { Complete: complete, Failed: failed, Lost: lost };
    return [name, { Queued: queued, Starting: pending, Running: running, Unknown: unknown, ...ended }] as const;
  });
  return {
    JobID: head.jobId,
    Namespace: head.namespace,
    Summary: Object.fromEntries(groups),
    Children: { Pending: launches.pending, Running: launches.running, Dead: launches.dead },
    CreateIndex: head.createIndex,
    ModifyIndex: Math.max(head.modifyIndex, summary.reportIndex),
  } satisfies wire.Sent<typeof wire.JobSummary>;
}

export function jobStub(summarised: Summarised, launches: LaunchCounts, withMeta: boolean) {
  const { head, job, summary } = summarised;
  const { ID, ParentID, Name, Namespace, Datacenters, NodePool, Type, Priority } = job;
  const JobSummary = jobSummary(summarised, launches);
  return {
    ...{ ID, ParentID, Name, Namespace, Datacenters, NodePool, Type, Priority },
    Periodic: job.Periodic !== null,
    ParameterizedJob: job.ParameterizedJob !== null && !job.Dispatched,
    Stop: head.stop,
    Status: summary.status,
    StatusDescription: wordDependencies(head),
    JobSummary,
    Meta: withMeta ? job.Meta : undefined,
    SubmitTime: nanosOfIndex(summary.submitIndex),
    CreateIndex: head.createIndex,
    ModifyIndex: JobSummary.ModifyIndex,
    JobModifyIndex: head.jobModifyIndex,
  } satisfies wire.Sent<typeof wire.JobStub>;
}

export const jobSubmission = (head: Head, version: Version, submission: Submission, VarFile: string) =>
  ({
    JobID: head.jobId,
    Namespace: head.namespace,
    Version: version.version,
    JobModifyIndex: version.jobModifyIndex,
    Source: submission.source,
    Format: submission.format,
    VariableFlags: Object.fromEntries(submission.variableFlags),
    Variables: submission.variables,
    Drover: { Scaled: submission.scaled ?? false, VarFile },
  }) satisfies wire.Sent<typeof wire.JobSubmission>;

const scalingEvent = (event: ScalingEvent) => ({
  Count: event.count ?? null,
  PreviousCount: event.previousCount,
  Message: event.message,
  Error: event.error,
  EvalID: event.evalId ?? null,
  Time: nanosOfIndex(event.index),
  CreateIndex: event.index,
});

export function scaleStatus({ head, job, allocations }: JobView, events: readonly ScalingEvent[]) {
  const wanted = allocations.filter(isWanted);
  const groups = job.TaskGroups.map(({ Name, Count }) => {
    const placed = wanted.filter(({ group }) => group === Name);
    const status = {
      Desired: Count,
      Placed: placed.length,
      Running: placed.filter((each) => clientStatus(each) === 'running').length,
      Healthy: placed.filter((each) => healthOf(each) === true).length,
      Unhealthy: placed.filter((each) => healthOf(each) === false).length,
      Events: events.filter(({ group }) => group === Name).map(scalingEvent),
    };
    return [Name, status] as const;
  });
  return {
    JobID: head.jobId,
    Namespace: head.namespace,
    JobCreateIndex: head.createIndex,
    JobModifyIndex: head.jobModifyIndex,
    JobStopped: head.stop,
    TaskGroups: Object.fromEntries(groups),
  } satisfies wire.Sent<typeof wire.JobScale>;
}
