import type { Allocation } from '../../model/allocation.ts';
import type { TaskEvent, TaskReport } from '../../model/report.ts';
import type { Downfall, Run } from '../../model/run.ts';
import type { SecretFailure } from '../../model/secret-failure.ts';
import type { JobView } from '../jobs/job-view.ts';
import type { Sampled } from './finding.ts';
import { NO_SPACE } from './findings/full-disk.ts';

/**
 * Free text from a host can hold a secret: a task's or a check's output, or an error that quotes a URL or a rendered
 * value. So an answer that leaves the cluster is made from codes, names and numbers alone. Each field of a task that may
 * stay is named here, so a new one stays behind until someone has judged it.
 */

const WITHHELD = 'its message is shown by drover why';
const NO_SPACE_MESSAGE = 'no space left on device';

const failureOf = (failure: SecretFailure | undefined): SecretFailure | undefined => {
  if (!failure) return undefined;
  const { code, source, name, identity, role } = failure;
  return { code, source, name, identity, role };
};

function messageFor({ type, message }: TaskEvent): string {
  if (NO_SPACE.test(message)) return NO_SPACE_MESSAGE;
  return type === 'Alloc Unhealthy' ? 'Unhealthy at its healthy_deadline' : `${type} (${WITHHELD})`;
}

function eventOf(event: TaskEvent): TaskEvent {
  const { type, at, exitCode, signal, outOfMemory, failsTask, first, secret } = event;
  return {
    type,
    at,
    exitCode,
    signal,
    outOfMemory,
    failsTask,
    first,
    secret: failureOf(secret),
    message: messageFor(event),
  };
}

function taskOf(task: TaskReport): TaskReport {
  const { name, state, failed, restarts, startedAt, finishedAt, lastRestartAt, templateWait, identityFault } = task;
  const awaited = templateWait?.path ? `waits for variable "${templateWait.path}"` : `is waiting (${WITHHELD})`;
  return {
    ...{ name, state, failed, restarts, startedAt, finishedAt, lastRestartAt },
    events: task.events.map(eventOf),
    waiting: task.waiting && `Task "${name}" ${awaited}`,
    templateWait: templateWait && {
      code: templateWait.code,
      path: templateWait.path,
      secret: failureOf(templateWait.secret),
    },
    identityFault: identityFault && { ...identityFault, cause: WITHHELD },
  };
}

export const withoutFreeText = (sampled: Sampled): Sampled => ({
  ...sampled,
  tasks: sampled.tasks.map(taskOf),
  checks: sampled.checks.map((check) => ({ ...check, output: '' })),
});

function allocationOf(allocation: Allocation): Allocation {
  const { report, diskFault } = allocation;
  return {
    ...allocation,
    diskFault: diskFault && { code: diskFault.code },
    report: report && {
      ...report,
      description: NO_SPACE.test(report.description ?? '') ? NO_SPACE_MESSAGE : undefined,
      diskNews: report.diskNews && { ...report.diskNews, detail: undefined },
    },
  };
}

export const viewWithoutFreeText = (view: JobView): JobView => ({
  ...view,
  allocations: view.allocations.map(allocationOf),
  earlier: view.earlier.map(allocationOf),
});

const downfallOf = (downfall: Downfall | undefined): Downfall | undefined =>
  downfall?.error === undefined ? downfall : { error: WITHHELD };

export const runWithoutFreeText = ({ allocation, ...run }: Run): Run => ({
  ...run,
  allocation: allocation && {
    ...allocation,
    description: undefined,
    tasks: allocation.tasks.map((task) => ({ ...task, end: downfallOf(task.end), first: downfallOf(task.first) })),
  },
});
