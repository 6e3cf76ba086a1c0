import { type Run, type RunTask, tellingTask } from '../../model/run.ts';
import type { Sent } from '../../wire/fields.ts';
import type * as wire from '../../wire/run.ts';
import { wordCause, wordDownfall } from '../../wording/runs.ts';

const timeOf = (ms: number | undefined) => (ms ? new Date(ms).toISOString() : null);

const taskShape = ({ name, helper, failed, restarts, end, first, peakBytes, memoryMb }: RunTask) => ({
  Name: name,
  Main: !helper,
  Failed: failed ?? false,
  Restarts: restarts ?? 0,
  ExitCode: end?.code ?? null,
  Cause: end ? wordDownfall(end) : '',
  FirstCause: first ? wordDownfall(first) : '',
  PeakMemoryBytes: peakBytes ?? null,
  MemoryMB: memoryMb ?? null,
});

export function runShape(run: Run) {
  const { allocation } = run;
  const tasks = allocation?.tasks ?? [];
  const peaks = tasks.flatMap(({ peakBytes }) => peakBytes ?? []);
  return {
    Kind: run.kind,
    Namespace: run.namespace,
    JobID: run.jobId,
    ParentID: run.parentId ?? '',
    JobVersion: run.version ?? null,
    Status: run.status,
    Cause: wordCause(run),
    CreatedAt: timeOf(run.createdAt),
    StartedAt: timeOf(run.startedAt),
    EndedAt: timeOf(run.endedAt),
    AllocID: allocation?.id ?? '',
    TaskGroup: allocation?.group ?? '',
    NodeID: allocation?.nodeId ?? '',
    NodeName: allocation?.nodeName ?? '',
    ExitCode: tellingTask(tasks)?.end?.code ?? null,
    PeakMemoryBytes: peaks.length > 0 ? peaks.reduce((sum, peak) => sum + peak) : null,
    Allocations: run.allocations ?? (allocation ? 1 : 0),
    LogsDeleted: run.logsDeleted ?? false,
    Tasks: tasks.map(taskShape),
  } satisfies Sent<typeof wire.Run>;
}
