import * as z from 'zod/mini';

/** The replies of `/drover/v1/usage`. CPU is in MHz, as a job asks for it, and memory in MiB. */

const [text, count] = [z.string(), z.number()];

const Resources = z.object({ CPU: count, MemoryMB: count });

/** A value for each step, oldest first. Null where nothing was measured. */
const Points = z.array(z.nullable(count));

export const UsageSeries = z.object({
  /** A task or a node. */
  Name: text,
  /** Only in a job's chart: the task's group. */
  Group: z.optional(text),
  /** What the task asks for, in a job's present version, or what the node's allocations do. */
  Asked: Resources,
  /** Only for a node: all that its host has. */
  Capacity: z.optional(Resources),
  /** The mean of each step. For a job, that is also the mean of its allocations. */
  CPU: Points,
  /** The most of each step. For a job, that of the allocation which used the most. */
  MemoryMB: Points,
});
export type UsageSeries = z.infer<typeof UsageSeries>;

/** The reply of `/drover/v1/usage/job/*id`, `…/allocation/:id` and `…/node/:id`, with `?window=hour` or `day`. */
export const UsageHistory = z.object({
  /** When the first step begins, in milliseconds. */
  Start: count,
  StepMs: count,
  Series: z.array(UsageSeries),
  /** A large job's chart is of a sample: so many of its nodes were asked, of so many. */
  NodesAsked: count,
  Nodes: count,
  /** A sentence for each node that did not answer. */
  Problems: z.array(text),
});
export type UsageHistory = z.infer<typeof UsageHistory>;

/** `Used` is there only if this is `fresh`. What is `stale` was last measured at `MeasuredAt`. */
const measured = {
  Usage: z.enum(['fresh', 'stale', 'missing']),
  MeasuredAt: z.optional(count),
  Used: z.optional(Resources),
};

export const TaskUsageRow = z.object({
  Namespace: text,
  JobID: text,
  Group: text,
  Task: text,
  AllocID: text,
  NodeID: text,
  NodeName: text,
  Asked: Resources,
  ...measured,
});
export type TaskUsageRow = z.infer<typeof TaskUsageRow>;

export const NodeUsageRow = z.object({ ID: text, Name: text, Capacity: Resources, Asked: Resources, ...measured });
export type NodeUsageRow = z.infer<typeof NodeUsageRow>;

/** So many rows fit a reply, even with the longest names. */
export const MAX_USAGE_ROWS = 2000;

/** The replies of `/drover/v1/usage/tasks` and `/drover/v1/usage/nodes`: what runs now, busiest first. */
export const TasksUsage = z.object({ At: count, Total: count, Tasks: z.array(TaskUsageRow) });
export const NodesUsage = z.object({ At: count, Total: count, Nodes: z.array(NodeUsageRow) });
