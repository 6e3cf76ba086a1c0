import type { Allocation } from '../../../model/allocation.ts';
import type { TaskEvent, TaskReport } from '../../../model/report.ts';
import { START_FAILURES } from '../../../model/report.ts';
import { counted } from '../../../wording/text.ts';
import { RECENT_RESTART_MS } from '../evidence.ts';
import type { Evidence, Finder, Finding } from '../finding.ts';
import { ago, command, onNode, type Sighting, sentence, toldOnce } from '../phrases.ts';

const STDERR_LINES = 10;
/** Keeps the summary to a line. The details have the whole message. */
const MAX_CAUSE_LENGTH = 200;

/** The event that tells why the task last went down against its will. */
function faultOf({ events, failed, state, restarts, lastRestartAt = 0 }: TaskReport, now: number) {
  const looping = restarts > 1 && now - lastRestartAt <= RECENT_RESTART_MS;
  if (!failed && !looping && !(state === 'pending' && restarts > 0)) return undefined;
  return events.findLast((event, at) => {
    if (START_FAILURES.some((type) => type === event.type) || (event.type === 'Killing' && event.failsTask))
      return true;
    // An exit that a kill caused is not the fault.
    return event.type === 'Terminated' && events[at - 1]?.type !== 'Killing';
  });
}

function exited({ permissions, group, now }: Evidence, allocation: Allocation, task: TaskReport, exit: TaskEvent) {
  const how = exit.outOfMemory
    ? 'ran out of memory'
    : exit.signal
      ? `was killed by signal ${exit.signal}`
      : `exited with code ${exit.exitCode ?? 0}`;
  const mayRead = (['read-logs', 'read-fs'] as const).some((each) =>
    permissions.inNamespace(allocation.namespace, each),
  );
  const tail = task.stderrTail?.trimEnd().split('\n').slice(-STDERR_LINES).join('\n');
  const stderr = !mayRead
    ? ['Its stderr is shown to a token with read-logs.']
    : tail
      ? [`The end of its stderr:\n${tail}`]
      : [];
  const memory = group.Tasks.find(({ Name }) => Name === task.name)?.Resources.MemoryMB;
  const logs = command(allocation, 'alloc logs --stderr', allocation.id, task.name);
  return {
    kind: 'crash',
    summary: `Task "${task.name}" ${how} in ${onNode(allocation)}.`,
    details: [`That was ${ago(now - exit.at)}, and it has had ${counted(task.restarts, 'restart')}.`, ...stderr],
    fix: exit.outOfMemory
      ? `Raise the memory of task "${task.name}"${memory ? ` above ${memory} MiB` : ''}.`
      : `Correct what makes task "${task.name}" exit. ${logs} has the whole log.`,
  };
}

function broke(allocation: Allocation, task: TaskReport, { type, message }: TaskEvent): Finding {
  const cause = message.split('\n')[0]?.slice(0, MAX_CAUSE_LENGTH);
  const how = type === 'Killing' ? 'failed' : 'could not start';
  return {
    kind: 'task-failure',
    summary: sentence(`Task "${task.name}" ${how} in ${onNode(allocation)}: ${cause}`),
    details: cause === message ? [] : [message],
    fix: `Correct task "${task.name}" and run the job again. ${command(allocation, 'alloc status', allocation.id)} lists its events.`,
  };
}

export const crash: Finder = (evidence) =>
  toldOnce(
    evidence.sample.flatMap(({ allocation, tasks }) =>
      tasks.flatMap((task): Sighting[] => {
        const fault = faultOf(task, evidence.now);
        if (!fault) return [];
        const finding =
          fault.type === 'Terminated' ? exited(evidence, allocation, task, fault) : broke(allocation, task, fault);
        return [{ allocation, likeness: JSON.stringify([task.name, fault.type, fault.exitCode]), finding }];
      }),
    ),
  );
