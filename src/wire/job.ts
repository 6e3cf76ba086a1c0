import * as z from 'zod/mini';
import { Actor } from './audit.ts';
import { PlacementMetric } from './evaluation.ts';
import { count, flag, listOf, mapOf, maybe, nanoseconds, Scheduled, text, timestamp } from './fields.ts';

export const JobSummary = z.object({
  Summary: mapOf(
    z.object({
      Queued: count,
      Starting: count,
      Running: count,
      Failed: count,
      Complete: count,
      Lost: count,
      Unknown: count,
    }),
  ),
  Children: maybe(z.object({ Pending: count, Running: count, Dead: count })),
});
export type JobSummary = z.infer<typeof JobSummary>;

const identity = {
  ID: z.string(),
  Name: text,
  Namespace: text,
  ParentID: text,
  Type: text,
  Priority: count,
  Status: text,
  Stop: flag,
  SubmitTime: nanoseconds,
};

export const JobStub = z.object({ ...identity, Periodic: flag, ParameterizedJob: flag });
export type JobStub = z.infer<typeof JobStub>;

export const Job = z.object({
  ...identity,
  StatusDescription: text,
  After: listOf(z.string()),
  Version: count,
  Stable: flag,
  Dispatched: flag,
  DroverPaused: flag,
  MaxRunning: count,
  JobModifyIndex: count,
  Datacenters: listOf(z.string()),
  NodePool: text,
  Meta: mapOf(text),
  Periodic: maybe(z.object({ Enabled: flag, Specs: listOf(z.string()), TimeZone: text })),
  ParameterizedJob: maybe(
    z.object({ Payload: text, MetaRequired: listOf(z.string()), MetaOptional: listOf(z.string()) }),
  ),
  TaskGroups: listOf(
    z.object({
      Name: z.string(),
      Count: count,
      After: listOf(z.string()),
      Tasks: listOf(
        z.object({
          Name: z.string(),
          Lifecycle: maybe(z.object({ Hook: text, Sidecar: flag })),
          Actions: listOf(z.object({ Name: text })),
        }),
      ),
    }),
  ),
});
export type Job = z.infer<typeof Job>;

export const hasDependencies = (job: Job): boolean => [job, ...job.TaskGroups].some(({ After }) => After.length > 0);

export const JobSubmission = z.object({
  Source: text,
  Format: text,
  /**
   * `Scaled` says that the job was scaled after this text was written, so the counts in it may not be the version's.
   * `VarFile` is the variables and their flags, as one var file.
   */
  Drover: maybe(z.object({ Scaled: flag, VarFile: text })),
});

/** The reply to a submission. `Outcome` is `new-version`, `forced`, `retry`, `new-text` or `unchanged`. */
export const JobSubmitted = z.object({
  ...Scheduled.shape,
  JobModifyIndex: count,
  Drover: maybe(z.object({ Outcome: text, Version: count, Paused: flag })),
});

const FieldDiff = z.object({ Type: text, Name: text, Old: text, New: text, Annotations: listOf(z.string()) });
export type FieldDiff = z.infer<typeof FieldDiff>;

export interface ObjectDiff {
  Type: string;
  Name: string;
  Fields: FieldDiff[];
  Objects: ObjectDiff[];
}
const changes = { Type: text, Fields: listOf(FieldDiff), Objects: listOf(z.lazy(() => ObjectDiff)) };
type Unset = null | undefined;
export type SentObjectDiff = {
  Type: string | Unset;
  Name: string | Unset;
  Fields: z.input<typeof FieldDiff>[] | Unset;
  Objects: SentObjectDiff[] | Unset;
};
const ObjectDiff: z.ZodMiniType<ObjectDiff, SentObjectDiff> = z.object({ ...changes, Name: text });

export const JobDiff = z.object({
  ...changes,
  ID: text,
  TaskGroups: listOf(
    z.object({
      ...changes,
      Name: text,
      Updates: mapOf(count),
      Tasks: listOf(z.object({ ...changes, Name: text, Annotations: listOf(z.string()) })),
    }),
  ),
});
export type JobDiff = z.infer<typeof JobDiff>;

/** `Origin` is `scale`, `rerun`, `revert` or `auto-revert`, or empty for a submission. `From` is the version that was copied. */
export const VersionOrigin = z.object({ Origin: text, From: count, DeploymentID: text, Author: maybe(Actor) });
export type VersionOrigin = z.infer<typeof VersionOrigin>;

const ListedVersion = z.object({
  ...Job.shape,
  VersionTag: maybe(z.object({ Name: text, Description: text })),
  Drover: maybe(VersionOrigin),
});
export type ListedVersion = z.infer<typeof ListedVersion>;

export const JobVersions = z.object({
  Versions: listOf(ListedVersion),
  Diffs: listOf(JobDiff),
  /** `LastStable` is the version that a revert should go to, if there is one. */
  Drover: maybe(z.object({ LastStable: maybe(z.number()) })),
});

export const JobPlan = z.object({
  JobModifyIndex: count,
  Diff: maybe(JobDiff),
  Annotations: maybe(
    z.object({
      DesiredTGUpdates: mapOf(
        z.object({
          Place: count,
          Stop: count,
          Migrate: count,
          DestructiveUpdate: count,
          Canary: count,
          Preemptions: count,
        }),
      ),
      PreemptedAllocs: listOf(z.object({ ID: text, JobID: text, TaskGroup: text })),
    }),
  ),
  FailedTGAllocs: mapOf(PlacementMetric),
  NextPeriodicLaunch: timestamp,
  Warnings: text,
});
export type JobPlan = z.infer<typeof JobPlan>;

export const JobScale = z.object({
  TaskGroups: mapOf(
    z.object({
      Desired: count,
      Events: listOf(
        z.object({ Time: nanoseconds, Count: maybe(z.number()), PreviousCount: count, Error: flag, Message: text }),
      ),
    }),
  ),
});

export const Dispatched = z.object({ DispatchedJobID: z.string(), EvalID: text, JobCreateIndex: count });
export const Forced = z.object({ LaunchID: text, EvalID: text, JobModifyIndex: count });

export const Explanation = z.object({
  JobID: z.string(),
  Namespace: text,
  Healthy: flag,
  Summary: text,
  Groups: listOf(
    z.object({
      Name: z.string(),
      Desired: count,
      Running: count,
      Findings: listOf(
        z.object({
          Kind: text,
          Summary: text,
          Details: listOf(z.string()),
          Fix: text,
          AllocID: text,
          NodeID: text,
          JobID: text,
        }),
      ),
    }),
  ),
});
export type Explanation = z.infer<typeof Explanation>;
