import type { TaskEvent, TaskReport } from '../../model/report.ts';
import type { SecretFailure } from '../../model/secret-failure.ts';
import type { Sampled } from './finding.ts';
import { NO_SPACE } from './findings/full-disk.ts';

/**
 * Free text from a host can hold a secret: a task's or a check's output, or an error that quotes a URL or a rendered
 * value. So an answer that leaves the cluster is made from codes, names and numbers alone. Each field that may stay is
 * named here, so a new one stays behind until someone has judged it.
 */

const WITHHELD = 'its message is shown by drover why';

const failureOf = (failure: SecretFailure | undefined): SecretFailure | undefined => {
  if (!failure) return undefined;
  const { code, source, name, identity, role } = failure;
  return { code, source, name, identity, role };
};

function messageFor({ type, message }: TaskEvent): string {
  if (NO_SPACE.test(message)) return 'no space left on device';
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
