import * as z from 'zod/mini';
import { count, flag, listOf, maybe, text, timestamp } from './fields.ts';

const RunTask = z.object({
  Name: z.string(),
  /** The task is no sidecar and no lifecycle hook. */
  Main: flag,
  Failed: flag,
  Restarts: count,
  ExitCode: maybe(z.number()),
  Cause: text,
  /** What began its crash loop, if that differs from how it ended. */
  FirstCause: text,
  PeakMemoryBytes: maybe(z.number()),
  MemoryMB: maybe(z.number()),
});
export type RunTask = z.infer<typeof RunTask>;

/** An allocation, a launch, or work that never had a node. The node and tasks of a launch are those of `AllocID`. */
export const Run = z.object({
  /** `allocation`, `launch` or `placement`. */
  Kind: text,
  Namespace: text,
  /** For a launch, the launched job. */
  JobID: z.string(),
  ParentID: text,
  JobVersion: maybe(z.number()),
  /** `complete`, `failed`, `lost`, `stopped`, `unplaced`, `skipped` or `missed`. Until it ends, `pending` or `running`. */
  Status: text,
  Cause: text,
  /** When it was placed, launched or due. */
  CreatedAt: timestamp,
  StartedAt: timestamp,
  EndedAt: timestamp,
  AllocID: text,
  TaskGroup: text,
  NodeID: text,
  NodeName: text,
  ExitCode: maybe(z.number()),
  /** The sum of the tasks' peaks. */
  PeakMemoryBytes: maybe(z.number()),
  /** How many allocations a launch had. */
  Allocations: count,
  /** Set only in an allocation's own run. */
  LogsDeleted: flag,
  Tasks: listOf(RunTask),
});
export type Run = z.infer<typeof Run>;
