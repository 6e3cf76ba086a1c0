import * as z from 'zod/mini';
import { count, flag, listOf, mapOf, maybe, nanoseconds, text, timestamp } from './fields.ts';
import { Job } from './job.ts';

const TaskState = z.object({
  State: text,
  Failed: flag,
  Restarts: count,
  StartedAt: timestamp,
  FinishedAt: timestamp,
  LastRestart: timestamp,
  Events: listOf(z.object({ Type: text, Time: nanoseconds, DisplayMessage: text, Message: text })),
  Drover: maybe(
    z.object({ Waiting: text, StderrTail: text, FirstStderrTail: text, PeakMemoryBytes: maybe(z.number()) }),
  ),
});
export type TaskState = z.infer<typeof TaskState>;

const Port = z.object({ Label: text, Value: count, To: count });

const AllocatedResources = z.object({
  Tasks: mapOf(
    z.object({
      Cpu: maybe(z.object({ CpuShares: count })),
      Memory: maybe(z.object({ MemoryMB: count, MemoryMaxMB: count })),
      Networks: listOf(z.object({ IP: text, ReservedPorts: listOf(Port), DynamicPorts: listOf(Port) })),
    }),
  ),
  Shared: maybe(z.object({ DiskMB: count, Ports: listOf(z.extend(Port, { HostIP: text })) })),
});

export const AllocationStub = z.object({
  ID: z.string(),
  Name: text,
  Namespace: text,
  EvalID: text,
  NodeID: text,
  NodeName: text,
  JobID: text,
  JobType: text,
  JobVersion: maybe(z.number()),
  TaskGroup: text,
  DesiredStatus: text,
  DesiredDescription: text,
  ClientStatus: text,
  ClientDescription: text,
  NextAllocation: text,
  Drover: maybe(z.object({ SendingDisk: flag, DiskFault: text, Handover: text, Awaits: text })),
  DeploymentStatus: maybe(z.object({ Healthy: maybe(z.boolean()), Canary: flag })),
  CreateIndex: count,
  CreateTime: nanoseconds,
  ModifyTime: nanoseconds,
});
export type AllocationStub = z.infer<typeof AllocationStub>;

const PlacementScores = z.object({
  NodesEvaluated: count,
  ScoreMetaData: listOf(z.object({ NodeID: text, NormScore: count })),
});
export type PlacementScores = z.infer<typeof PlacementScores>;

export const Allocation = z.extend(AllocationStub, {
  Job: maybe(Job),
  DeploymentID: text,
  PreviousAllocation: text,
  FollowupEvalID: text,
  TaskStates: mapOf(TaskState),
  AllocatedResources: maybe(AllocatedResources),
  Metrics: maybe(PlacementScores),
});
export type Allocation = z.infer<typeof Allocation>;

/** Whether an allocation's `ClientStatus` is final. */
export const hasEnded = (status: string): boolean => ['complete', 'failed', 'lost'].includes(status);

/** Whether an allocation's tasks run, or are about to, on a node that is in touch. */
export const isLive = (allocation: AllocationStub) => ['pending', 'running'].includes(allocation.ClientStatus);

export const Check = z.object({
  Check: text,
  Service: text,
  Task: text,
  Mode: text,
  Status: text,
  StatusCode: count,
  Output: text,
  /** This time is in Unix seconds. */
  Timestamp: count,
});

export const Checks = mapOf(Check);
export type Checks = z.infer<typeof Checks>;

export const AllocationStats = z.object({
  Tasks: mapOf(
    z.object({
      ResourceUsage: z.object({
        CpuStats: maybe(z.object({ TotalTicks: count })),
        MemoryStats: maybe(z.object({ RSS: count })),
      }),
    }),
  ),
});
export type AllocationStats = z.infer<typeof AllocationStats>;

export const FileEntry = z.object({ Name: text, IsDir: flag, Size: count, FileMode: text, ModTime: timestamp });
export type FileEntry = z.infer<typeof FileEntry>;
