import type { Allocation } from '../../model/allocation.ts';
import type { Reason } from '../../model/placement-failure.ts';
import type { CheckResult, TaskEvent, TaskReport } from '../../model/report.ts';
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

/** The usual causes of a failed start, each in words that quote nothing of its message. */
const CAUSES: readonly (readonly [RegExp, string])[] = [
  [/^the command ".*" was not found/s, 'its command was not found'],
  [/^".*" is not executable/s, 'its command is not executable'],
  [/^(Failed to pull|bad image) /, 'its image could not be pulled'],
  [/^Artifact .* failed: /s, 'an artifact could not be fetched'],
  [/^Template .* failed: /s, 'a template could not be rendered'],
];

/** What a check's output may keep, since the fix depends on it. */
const CHECK_FAULT = /ECONNREFUSED|timed out|timeout/i;

const failureOf = (failure: SecretFailure | undefined): SecretFailure | undefined => {
  if (!failure) return undefined;
  const { code, source, name, identity, role } = failure;
  return { code, source, name, identity, role };
};

const causeIn = (message: string): string | undefined => CAUSES.find(([pattern]) => pattern.test(message))?.[1];

function messageFor({ type, message }: TaskEvent): string {
  if (NO_SPACE.test(message)) return NO_SPACE_MESSAGE;
  if (type === 'Alloc Unhealthy') return 'Unhealthy at its healthy_deadline';
  return `${causeIn(message) ?? type} (${WITHHELD})`;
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

/** With a status, the output is the task's own reply. */
const checkOf = (check: CheckResult): CheckResult => ({
  ...check,
  output: (!check.statusCode && CHECK_FAULT.exec(check.output)?.[0]) || '',
});

export const withoutFreeText = (sampled: Sampled): Sampled => ({
  ...sampled,
  tasks: sampled.tasks.map(taskOf),
  checks: sampled.checks.map(checkOf),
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

/** A reason can quote a node's `meta`, and what a driver said of its health. */
function reasonOf(reason: Reason): Reason {
  if (reason.code === 'driver') return { ...reason, causes: { first: [], more: 0 } };
  if (reason.code === 'verbatim') return { ...reason, text: `no node can take it (${WITHHELD})` };
  if (reason.code !== 'constraint') return reason;
  return { ...reason, found: reason.found.filter(({ attribute }) => !attribute.includes('meta.')) };
}

export const viewWithoutFreeText = (view: JobView): JobView => ({
  ...view,
  failures: view.failures.map((failure) => ({ ...failure, reasons: failure.reasons.map(reasonOf) })),
  allocations: view.allocations.map(allocationOf),
  earlier: view.earlier.map(allocationOf),
});

const downfallOf = (downfall: Downfall | undefined): Downfall | undefined =>
  downfall?.error === undefined ? downfall : { error: causeIn(downfall.error) ?? WITHHELD };

export const runWithoutFreeText = ({ allocation, unplaced, ...run }: Run): Run => ({
  ...run,
  unplaced: unplaced && { ...unplaced, reason: unplaced.reason && reasonOf(unplaced.reason) },
  allocation: allocation && {
    ...allocation,
    description: undefined,
    tasks: allocation.tasks.map((task) => ({ ...task, end: downfallOf(task.end), first: downfallOf(task.first) })),
  },
});
