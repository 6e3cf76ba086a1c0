import { z } from 'zod';
import { type Allocation, isDone, StopReason } from './allocation.ts';
import { CutOff } from './dependencies.ts';
import type { TaskGroup } from './job.ts';
import { Reason } from './placement-failure.ts';
import type { TaskEvent, TaskReport } from './report.ts';
import { timeOfIndex } from './stamp.ts';
import { firstFaultOf, isFault } from './task-events.ts';

/** What is kept of finished work once its own records have been collected. */

export const RUN_RETENTION_DAYS = 30;
export const RUN_RETENTION_MS = RUN_RETENTION_DAYS * 24 * 3_600_000;
/** Keeps the record of a small group within one write unit. */
const MAX_MESSAGE = 160;

/** How a task went down: by an exit, or for what its agent's `error` says. */
export const Downfall = z.object({
  code: z.int().optional(),
  signal: z.int().optional(),
  outOfMemory: z.boolean().optional(),
  error: z.string().optional(),
});
export type Downfall = z.infer<typeof Downfall>;

export const RunTask = z.object({
  name: z.string(),
  /** The task has a `lifecycle` block. */
  helper: z.boolean().optional(),
  failed: z.boolean().optional(),
  restarts: z.int().optional(),
  end: Downfall.optional(),
  /** What began its crash loop, if that differs from its end. */
  first: Downfall.optional(),
  peakBytes: z.number().optional(),
  memoryMb: z.number().optional(),
});
export type RunTask = z.infer<typeof RunTask>;

const RunAllocation = z.object({
  id: z.string(),
  group: z.string(),
  nodeId: z.string(),
  nodeName: z.string(),
  stopReason: StopReason.optional(),
  preemptedBy: z.string().optional(),
  /** The agent's words, where no task's end says why the work was not done. */
  description: z.string().optional(),
  tasks: z.array(RunTask),
});
export type RunAllocation = z.infer<typeof RunAllocation>;

/** `pending` and `running` are never stored. They are of work that is listed with the records before it has one. */
export const RUN_STATUSES = [
  'complete',
  'failed',
  'lost',
  'stopped',
  'unplaced',
  'skipped',
  'missed',
  'pending',
  'running',
] as const;
export type RunStatus = (typeof RUN_STATUSES)[number];

export const Run = z.object({
  /** A `placement` is work of a job that was stopped while that work waited for room. */
  kind: z.enum(['allocation', 'launch', 'placement']),
  namespace: z.string(),
  jobId: z.string(),
  parentId: z.string().optional(),
  version: z.int().optional(),
  status: z.enum(RUN_STATUSES),
  /** When it was placed, launched or due. */
  createdAt: z.number(),
  startedAt: z.number().optional(),
  /** By the control plane's clock. The record expires by this. */
  endedAt: z.number(),
  /** For a launch, the allocation that says most about its outcome. */
  allocation: RunAllocation.optional(),
  /** An operator has deleted the allocation's logs. What its node's tails may still hold of them is not shown. */
  logsDeleted: z.boolean().optional(),
  /** How many allocations a launch had. */
  allocations: z.int().optional(),
  /** How many allocations found no node, and the nearest miss. */
  unplaced: z.object({ count: z.int(), reason: Reason.optional() }).optional(),
  cutOff: CutOff.optional(),
  /** The unfinished launch for which this one was skipped. */
  overlaps: z.string().optional(),
  /** The last of several launches in a row that were missed. */
  missedUpTo: z.number().optional(),
});
export type Run = z.infer<typeof Run>;

export const isOpen = ({ status }: Run): boolean => status === 'pending' || status === 'running';

/** Whether work that was meant to be done was not. */
export const isAmiss = ({ status }: Run): boolean => !['complete', 'stopped', 'pending', 'running'].includes(status);

/** The task whose end explains the allocation's: one that failed, or else a main one. */
export const tellingTask = (tasks: readonly RunTask[]): RunTask | undefined =>
  tasks.find(({ failed }) => failed) ?? tasks.find(({ helper }) => !helper) ?? tasks[0];

export function downfallOf({ type, message, exitCode, signal, outOfMemory }: TaskEvent): Downfall {
  return type === 'Terminated' ? { code: exitCode, signal, outOfMemory } : { error: message.slice(0, MAX_MESSAGE) };
}

/** An exit that a kill for a failed check or template has caused says less than that failure does. */
function endOf({ events, failed }: TaskReport): Downfall | undefined {
  const exit = events.findLast(({ type }) => type === 'Terminated');
  const fault = failed
    ? events.findLast((_, at) => isFault(events, at) || events[at]?.type === 'Restart Signaled')
    : undefined;
  const told = fault ?? exit;
  return told && downfallOf(told);
}

function taskOf(task: TaskReport, group: TaskGroup | undefined): RunTask {
  const { name, failed, restarts, peakBytes, events } = task;
  const asked = group?.Tasks.find(({ Name }) => Name === name);
  const [end, began] = [endOf(task), firstFaultOf(events)];
  const first = began && restarts > 0 ? downfallOf(began) : undefined;
  return {
    name,
    helper: asked?.Lifecycle ? true : undefined,
    failed: failed || undefined,
    restarts: restarts || undefined,
    end,
    first: JSON.stringify(first) === JSON.stringify(end) ? undefined : first,
    peakBytes,
    memoryMb: asked?.Resources.MemoryMB,
  };
}

export function statusOfAllocation(allocation: Allocation): RunStatus {
  const { report, givenUp, endedAt } = allocation;
  if (endedAt !== undefined && isDone(allocation)) return 'complete';
  if (report?.status === 'failed') return 'failed';
  if (givenUp || report?.status === 'lost') return 'lost';
  if (endedAt !== undefined) return 'stopped';
  return report?.status === 'running' ? 'running' : 'pending';
}

/** An allocation's record. `told` is its tasks with their events, without which it has only their states. */
export function runOfAllocation(allocation: Allocation, told: readonly TaskReport[] = [], group?: TaskGroup): Run {
  const { id, namespace, jobId, version, nodeId, nodeName, stopReason, preemptedBy, report } = allocation;
  const status = statusOfAllocation(allocation);
  const states = report?.tasks ?? [];
  const tasks = states.map((state) =>
    taskOf({ events: [], ...told.find(({ name }) => name === state.name), ...state }, group),
  );
  const isExplained =
    status === 'complete' || stopReason !== undefined || tasks.some(({ failed, end }) => failed && end);
  const description = isExplained ? undefined : report?.description?.slice(0, MAX_MESSAGE);
  const starts = states.flatMap(({ startedAt }) => startedAt ?? []);
  const createdAt = Math.floor(timeOfIndex(allocation.createIndex));
  return {
    kind: 'allocation',
    ...{ namespace, jobId, version, status, createdAt },
    startedAt: starts.length > 0 ? Math.min(...starts) : undefined,
    endedAt: allocation.endedAt ?? 0,
    allocation: { id, group: allocation.group, nodeId, nodeName, stopReason, preemptedBy, description, tasks },
  };
}
