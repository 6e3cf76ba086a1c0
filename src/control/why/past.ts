import type { Permissions } from '../../model/acl.ts';
import type { JobRef } from '../../model/head.ts';
import { isAmiss, type Run, type RunAllocation, tellingTask } from '../../model/run.ts';
import { shortId } from '../../model/short-id.ts';
import type { Platform } from '../../platform/platform.ts';
import { collect } from '../../store/core/access.ts';
import { wordCause, wordTime } from '../../wording/runs.ts';
import { finishedRuns, launchRecord } from '../history/runs.ts';
import type { Explanation } from './explain.ts';
import type { Finding } from './finding.ts';
import { logTail, quoted } from './output.ts';
import { ago, command } from './phrases.ts';

/** Explains work that is known only by the record of its run. */

const MIB = 1024 * 1024;

const VERBS: Record<Run['status'], string> = {
  complete: 'completed',
  failed: 'failed',
  lost: 'was lost',
  stopped: 'was stopped',
  unplaced: 'never ran',
  skipped: 'was skipped',
  missed: 'was missed',
  pending: 'is pending',
  running: 'is running',
};

/** Completes "it …". */
export function outcomeOf(run: Run): string {
  const cause = wordCause(run).replace(/\.$/, '');
  return `${VERBS[run.status]}${cause && `: ${cause}`}.`;
}

function memoryOf({ tasks }: RunAllocation): string[] {
  const { name, peakBytes, memoryMb } = tellingTask(tasks) ?? {};
  if (peakBytes === undefined) return [];
  return [`Task "${name}" used at most ${Math.ceil(peakBytes / MIB)} MiB${memoryMb ? ` of its ${memoryMb} MiB` : ''}.`];
}

async function lastWords(platform: Platform, permissions: Permissions, run: Run, allocId: string, task: string) {
  const mayRead = (['read-logs', 'read-fs'] as const).some((each) => permissions.onJob(run, each));
  if (!mayRead) return ['Its output is shown to a token with read-logs.'];
  const streams = ['stderr', 'stdout'] as const;
  const tails = streams.map(async (stream) => quoted(stream, await logTail(platform, { allocId, task, stream })));
  return (await Promise.all(tails)).flat();
}

function fixFor(run: Run): string | undefined {
  const { allocation, status } = run;
  if (status === 'skipped' && !run.overlaps) return 'Raise `drover_max_running`, or cancel what the job holds.';
  if (status === 'skipped') return 'Make the job finish sooner, launch it less often, or turn `prohibit_overlap` off.';
  const task = allocation && status === 'failed' ? tellingTask(allocation.tasks) : undefined;
  if (!allocation || !task) return undefined;
  if (task.end?.outOfMemory)
    return `Raise the memory of task "${task.name}"${task.memoryMb ? ` above ${task.memoryMb} MiB` : ''}.`;
  if (run.logsDeleted) return `Correct task "${task.name}". Its logs have been deleted.`;
  return `Correct task "${task.name}". ${command(run, 'alloc logs --stderr', allocation.id, task.name)} has the whole log.`;
}

/** `subject` starts the sentence. Only with `permissions` is a failed task's output quoted, which takes several reads. */
export async function findingOfRun(platform: Platform, run: Run, subject: string, permissions?: Permissions) {
  const { allocation, endedAt, createdAt, status } = run;
  const task = allocation && tellingTask(allocation.tasks);
  const when = `${wordTime(endedAt)}, ${ago(platform.clock.now() - endedAt)}`;
  const details = allocation
    ? [
        `Allocation ${shortId(allocation.id)} ran on node ${allocation.nodeName}, and ended at ${when}.`,
        ...memoryOf(allocation),
      ]
    : [status === 'skipped' || status === 'missed' ? `It was due at ${wordTime(createdAt)}.` : `That was at ${when}.`];
  if (permissions && allocation && task && status === 'failed')
    details.push(...(await lastWords(platform, permissions, run, allocation.id, task.name)));
  const finding: Finding = {
    kind: `run-${status}`,
    summary: `${subject} ${outcomeOf(run)}`,
    details,
    fix: fixFor(run),
  };
  return { ...finding, allocId: allocation?.id, nodeId: allocation?.nodeId, jobId: run.jobId };
}

async function explained(
  platform: Platform,
  run: Run,
  subject: string,
  permissions: Permissions,
): Promise<Explanation> {
  const chief = await findingOfRun(platform, run, subject, permissions);
  const group = { name: run.allocation?.group ?? '', desired: 0, running: 0, findings: [chief] };
  return {
    healthy: run.status === 'complete',
    summary: chief.summary,
    chief: isAmiss(run) ? chief : undefined,
    groups: [group],
  };
}

export const explainRun = (platform: Platform, run: Run, permissions: Permissions): Promise<Explanation> =>
  explained(platform, run, `Allocation ${shortId(run.allocation?.id ?? '')} of job "${run.jobId}"`, permissions);

/** Undefined if the job has left no run either. */
export async function explainCollected(platform: Platform, ref: JobRef, permissions: Permissions) {
  const launch = await launchRecord(platform, ref);
  if (launch) return explained(platform, launch, `Launch "${ref.jobId}"`, permissions);
  const [last] = await collect(finishedRuns(platform, ref, {}, 1), 1);
  if (!last) return undefined;
  const explanation = await explained(platform, last.run, 'Its last run', permissions);
  return { ...explanation, summary: `Job "${ref.jobId}" has been purged or collected. ${explanation.summary}` };
}
