import { z } from 'zod';
import { authenticate, denied } from '../../control/access/tokens.ts';
import { openSession } from '../../control/exec/sessions.ts';
import { readJob } from '../../control/jobs/job-view.ts';
import { getSpec } from '../../control/jobs/reads.ts';
import { asTrip } from '../../control/load/slots.ts';
import type { Allocation } from '../../model/allocation.ts';
import { DRIVER_KINDS } from '../../model/drivers/list.ts';
import { quote } from '../../model/job/findings.ts';
import type { Task } from '../../model/job.ts';
import type * as wire from '../../wire/index.ts';
import { bodyOf, fields, flag, HAS_NUL, invalid, secretOf, withoutNul, words } from '../input.ts';
import { found, json } from '../reply.ts';
import { inNamespace, onObject } from '../requirements.ts';
import { type Call, jobOf, route } from '../route.ts';
import { requireAllocation } from './allocations.ts';

/** A command waits in its node's partition, which every sync reads. */
const MAX_COMMAND_BYTES = 64 * 1024;

const Opening = fields({
  Task: words,
  Command: z.array(z.string()).default([]),
  Action: words,
  JobID: words,
  Tty: flag,
});

async function taskOf({ platform }: Call, allocation: Allocation, name: string): Promise<Task> {
  const group = (await getSpec(platform, allocation))?.TaskGroups.find(({ Name }) => Name === allocation.group);
  const tasks = group?.Tasks ?? [];
  const task = tasks.find(({ Name }) => Name === name);
  if (!task) throw invalid(`unknown task name ${quote(name)}; there is ${tasks.map(({ Name }) => Name).join(', ')}`);
  return task;
}

function commandOf(task: Task, { Command, Action }: z.infer<typeof Opening>): string[] {
  if (!Action) return Command;
  if (Command.length > 0) throw invalid('give a Command or an Action, not both');
  const action = task.Actions.find(({ Name }) => Name === Action);
  if (!action) throw invalid(`action ${Action} not found in task ${task.Name}`);
  return [action.Command, ...action.Args];
}

function checkCommand(command: string[]): void {
  if (!command[0]) throw invalid('Command: it is missing');
  if (!withoutNul([command])) throw invalid(`Command: ${HAS_NUL}`);
  if (Buffer.byteLength(JSON.stringify(command)) > MAX_COMMAND_BYTES)
    throw invalid(`Command: it is over ${MAX_COMMAND_BYTES / 1024} KiB; send a long script on standard input`);
}

async function open(call: Call) {
  const allocation = await requireAllocation(call);
  const { id, namespace, jobId } = allocation;
  const body = bodyOf(call.request, Opening);
  if (body.JobID && body.JobID !== jobId) throw invalid(`allocation ${id} is not of job ${quote(body.JobID)}`);
  const task = await taskOf(call, allocation, body.Task);
  if (!DRIVER_KINDS.get(task.Driver)?.hasOwnFiles && !call.permissions.onJob(allocation, 'alloc-node-exec'))
    throw denied(
      `a ${task.Driver} task sees the whole node, so this needs alloc-node-exec in namespace "${namespace}"`,
    );
  const command = commandOf(task, body);
  checkCommand(command);
  const execution = { allocation, task: task.Name, command, action: body.Action, tty: body.Tty };
  const { platform, request } = call;
  const opening = () => openSession(call, execution, { signal: request.signal });
  const { session, url, ticket, window } = await asTrip(platform, opening);
  // A token's deletion ends the sessions that it finds, and may have come just before this one was written.
  await authenticate(platform, secretOf(request));
  const invitation = { SessionID: session, RelayURL: url, Ticket: ticket, Window: window };
  return json(invitation satisfies wire.Sent<typeof wire.ExecInvitation>);
}

async function actions(call: Call) {
  const { head, job } = found(await readJob(call.platform, jobOf(call)), 'job');
  const all = job.TaskGroups.flatMap((group) =>
    group.Tasks.flatMap((task) =>
      task.Actions.map((action) => ({ ...action, TaskName: task.Name, TaskGroupName: group.Name })),
    ),
  );
  return json(all satisfies wire.Sent<typeof wire.JobAction>[], head.jobModifyIndex);
}

export const EXEC = [
  route('PUT /drover/v1/allocation/:id/exec', onObject('alloc-exec'), open),
  route('GET /v1/job/*id/actions', inNamespace('read-job'), actions),
];
