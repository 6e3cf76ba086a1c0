import type { Allocation } from '../../../model/allocation.ts';
import type { TaskEvent, TaskReport } from '../../../model/report.ts';
import { downfallOf } from '../../../model/run.ts';
import { firstFaultOf, isFault } from '../../../model/task-events.ts';
import { wordDownfall } from '../../../wording/runs.ts';
import { counted } from '../../../wording/text.ts';
import type { Evidence, Finder, Finding } from '../finding.ts';
import { quoted } from '../output.ts';
import { ago, command, onNode, type Sighting, sentence, toldOnce } from '../phrases.ts';
import { RECENT_RESTART_MS } from '../sample.ts';
import { secretFinding } from './secret.ts';

/** Keeps the summary to a line. The details have the whole message. */
const MAX_CAUSE_LENGTH = 200;

/** The event that tells why the task last went down against its will. */
function faultOf(
  { events, failed, state, restarts, lastRestartAt = 0 }: TaskReport,
  { endedAt, report }: Allocation,
  now: number,
) {
  // A task that was stopped soon after one crash had no time to show a loop.
  const looping = restarts > (endedAt === undefined ? 1 : 0) && (endedAt ?? now) - lastRestartAt <= RECENT_RESTART_MS;
  if (!failed && !looping && !(state === 'pending' && restarts > 0)) return undefined;
  // A task that has been healthy since a change has recovered from what came before it.
  const turn = report?.roll?.turn;
  const healedAt = state === 'running' && turn?.state === 'over' && turn.changes.length > 0 ? turn.since : 0;
  return events.findLast((event, at) => event.at >= healedAt && isFault(events, at));
}

/** How the loop began, where its latest fault does not say. */
function firstCause({ now }: Evidence, { events }: TaskReport, latest: TaskEvent): string[] {
  const first = firstFaultOf(events);
  const how = first && wordDownfall(downfallOf(first));
  return first && how !== wordDownfall(downfallOf(latest)) ? [`At first, ${ago(now - first.at)}, it ${how}.`] : [];
}

function exited({ group, now }: Evidence, allocation: Allocation, task: TaskReport, exit: TaskEvent) {
  const how = exit.outOfMemory
    ? 'ran out of memory'
    : exit.signal
      ? `was killed by signal ${exit.signal}`
      : `exited with code ${exit.exitCode ?? 0}`;
  const memory = group.Tasks.find(({ Name }) => Name === task.name)?.Resources.MemoryMB;
  const logs = command(allocation, task.stderrTail ? 'alloc logs --stderr' : 'alloc logs', allocation.id, task.name);
  return {
    kind: 'crash',
    summary: `Task "${task.name}" ${how} in ${onNode(allocation)}.`,
    details: [`That was ${ago(now - exit.at)}, and it has had ${counted(task.restarts, 'restart')}.`],
    fix: exit.outOfMemory
      ? `Raise the memory of task "${task.name}"${memory ? ` above ${memory} MiB` : ''}.`
      : `Correct what makes task "${task.name}" exit. ${logs} has the whole log.`,
  };
}

function broke(allocation: Allocation, task: TaskReport, { type, message, secret }: TaskEvent): Finding {
  if (secret) return secretFinding(allocation, task.name, secret);
  const cause = message.split('\n')[0]?.slice(0, MAX_CAUSE_LENGTH);
  const how = type === 'Killing' ? 'failed' : 'could not start';
  return {
    kind: 'task-failure',
    summary: sentence(`Task "${task.name}" ${how} in ${onNode(allocation)}: ${cause}`),
    details: cause === message ? [] : [message],
    fix: `Correct task "${task.name}" and run the job again. ${command(allocation, 'alloc status', allocation.id)} lists its events.`,
  };
}

async function lastWords(evidence: Evidence, { id, namespace, jobId }: Allocation, task: TaskReport) {
  const { permissions, stdoutOf, isDiscreet } = evidence;
  if (isDiscreet) return [];
  const mayRead = (['read-logs', 'read-fs'] as const).some((each) => permissions.onJob({ namespace, jobId }, each));
  if (!mayRead) return ['Its output is shown to a token with read-logs.'];
  return [
    ...quoted('stderr at its first failure', task.firstStderrTail),
    ...quoted('stderr', task.stderrTail),
    ...quoted('stdout', await stdoutOf(id, task.name)),
  ];
}

export const crash: Finder = async (evidence) => {
  const sightings: Sighting[] = [];
  for (const { allocation, tasks } of evidence.sample) {
    for (const task of tasks) {
      const fault = faultOf(task, allocation, evidence.now);
      if (!fault) continue;
      const likeness = JSON.stringify([task.name, fault.type, fault.exitCode]);
      const isExit = fault.type === 'Terminated';
      const finding: Finding = isExit ? exited(evidence, allocation, task, fault) : broke(allocation, task, fault);
      finding.details = [...(finding.details ?? []), ...firstCause(evidence, task, fault)];
      // Only the first of a likeness is told, so only its output is read.
      if (isExit && !sightings.some((each) => each.likeness === likeness)) {
        finding.details?.push(...(await lastWords(evidence, allocation, task)));
      }
      sightings.push({ allocation, likeness, finding });
    }
  }
  return toldOnce(sightings);
};
