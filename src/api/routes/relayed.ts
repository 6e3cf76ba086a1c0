import { z } from 'zod';
import { findRun } from '../../control/history/runs.ts';
import { findAllocation, getSpec } from '../../control/jobs/reads.ts';
import { asTrip } from '../../control/load/slots.ts';
import { requireNode } from '../../control/nodes/reads.ts';
import type { Read } from '../../control/relay/reading.ts';
import { askNode, orderTasks } from '../../control/relay/relay.ts';
import type { Allocation } from '../../model/allocation.ts';
import type { JobRef } from '../../model/head.ts';
import { type Action, LogStream } from '../../protocol/relay.ts';
import { RECENT_BYTES } from '../../wire/frame.ts';
import { answerRead } from '../follow.ts';
import { bodyOf, fields, flag, invalid, queryCount, queryFlag, queryOf, words } from '../input.ts';
import { answerPart } from '../read-part.ts';
import { found, json } from '../reply.ts';
import { inArea, LOGS, onObject } from '../requirements.ts';
import { type Call, route } from '../route.ts';
import { allocationStats, fileInfo, hostStats } from '../shapes/host.ts';
import type { Streamed } from '../ticket.ts';
import { requireAllocation } from './allocations.ts';
import { nodeIdOf } from './nodes.ts';

/** Nomad's `/v1/client` routes, which an agent answers through the relay. */

const FILES = onObject('read-fs');

const position = { origin: z.enum(['start', 'end']).default('start'), offset: queryCount.default(0) };
const Path = z.object({ path: z.string().max(4096).default('/') });
const Logs = z.object({
  task: z.string(),
  type: LogStream,
  follow: queryFlag,
  plain: queryFlag,
  part: queryFlag,
  ...position,
});
const Stream = Path.extend({ follow: z.stringbool().default(true), part: queryFlag, ...position });
const ReadAt = Path.extend({ offset: position.offset, limit: z.coerce.number().int().default(0) });

/**
 * The stock CLI restarts its next batch as soon as this one is answered, so a node holds the answer while proxies let go
 * of the allocation and take it up again. With the time that a node is given to answer, it fits the gateway's limit.
 */
const RESTART_HOLD_MS = 12_000;

const Signal = fields({ Task: words, Signal: z.string().max(32).default('') });
const Restart = fields({ TaskName: words, AllTasks: flag });

async function tasksOf({ platform }: Call, allocation: Allocation): Promise<string[]> {
  const group = (await getSpec(platform, allocation))?.TaskGroups.find(({ Name }) => Name === allocation.group);
  return group?.Tasks.map(({ Name }) => Name) ?? [];
}

function checkTask(names: readonly string[], name: string): void {
  if (!names.includes(name)) throw invalid(`unknown task name ${JSON.stringify(name)}; there is ${names.join(', ')}`);
}

const ask = <A extends Action>(call: Call, { nodeId }: { nodeId: string }, action: A) =>
  asTrip(call.platform, () => askNode(call.platform, nodeId, action, { signal: call.request.signal }));

const order = (call: Call, allocation: Allocation, action: Parameters<typeof orderTasks>[2], waitMs?: number) =>
  asTrip(call.platform, () => orderTasks(call, allocation, action, { waitMs, signal: call.request.signal }));

type How = Omit<Streamed, 'namespace' | 'jobId' | 'read'> & { part: boolean };

const give = (call: Call, { namespace, jobId }: JobRef, read: Read, { part, ...how }: How) =>
  (part ? answerPart : answerRead)(call.platform, { namespace, jobId, read, ...how }, call.request.signal);

/** Logs outlive their allocation, for as long as its run is kept. */
async function ownerOfLogs(call: Call): Promise<JobRef & { tasks: string[] }> {
  const allocation = await findAllocation(call.platform, call.id);
  if (allocation) return { ...call.admit(allocation), tasks: await tasksOf(call, allocation) };
  const run = call.admit(found(await findRun(call.platform, call.id), 'alloc'));
  return { ...run, tasks: run.allocation?.tasks.map(({ name }) => name) ?? [] };
}

async function logs(call: Call) {
  const owner = await ownerOfLogs(call);
  const { task, type: stream, follow, plain, part, origin, offset } = queryOf(call.request, Logs);
  if (part && plain) throw invalid('part=true answers with a frame, so it cannot go with plain=true');
  checkTask(owner.tasks, task);
  // This is how the stock CLI asks for a bare `-f`. That CLI expects recent lines too, and spins if the body just ends.
  const bare = follow && !part && origin === 'end' && offset === 0;
  const from = { origin, offset: bare ? RECENT_BYTES : offset };
  const read = { kind: 'logs' as const, allocId: call.id, task, stream, ...from };
  return give(call, owner, read, { follow, framed: !plain, cut: bare, part });
}

/** A route that gives a file's content. */
const contentRoute = <Query extends z.infer<typeof Path>>(
  verb: string,
  schema: z.ZodType<Query>,
  how: (query: Query) => Partial<Pick<Read, 'origin' | 'offset'> & How>,
) =>
  route(`GET /v1/client/fs/${verb}/:id`, FILES, async (call) => {
    const allocation = await requireAllocation(call);
    const query = queryOf(call.request, schema);
    const { origin = 'start', offset = 0, follow = false, framed = false, part = false, limit } = how(query);
    const read = { kind: 'read' as const, allocId: allocation.id, path: query.path, origin, offset };
    return give(call, allocation, read, { follow, framed, limit, part });
  });

export const RELAYED = [
  route('GET /v1/client/fs/logs/:id', LOGS, logs),
  contentRoute('cat', Path, () => ({})),
  contentRoute('readat', ReadAt, ({ offset, limit }) => ({ offset, limit: limit > 0 ? limit : undefined })),
  contentRoute('stream', Stream, (query) => ({ ...query, framed: true })),

  route('GET /v1/client/fs/ls/:id', FILES, async (call) => {
    const allocation = await requireAllocation(call);
    const action = { kind: 'list', allocId: allocation.id, ...queryOf(call.request, Path) } as const;
    return json((await ask(call, allocation, action)).map(fileInfo));
  }),

  route('GET /v1/client/fs/stat/:id', FILES, async (call) => {
    const allocation = await requireAllocation(call);
    const action = { kind: 'stat', allocId: allocation.id, ...queryOf(call.request, Path) } as const;
    return json(fileInfo(await ask(call, allocation, action)));
  }),

  route('PUT /v1/client/allocation/:id/signal', onObject('alloc-lifecycle'), async (call) => {
    const allocation = await requireAllocation(call);
    const { Task, Signal: signal } = bodyOf(call.request, Signal);
    if (Task) checkTask(await tasksOf(call, allocation), Task);
    const target = { allocId: allocation.id, task: Task || undefined };
    await order(call, allocation, { kind: 'signal', ...target, signal: signal || 'SIGKILL' });
    return json({ Index: 0 });
  }),

  route('PUT /v1/client/allocation/:id/restart', onObject('alloc-lifecycle'), async (call) => {
    const allocation = await requireAllocation(call);
    const { TaskName, AllTasks: allTasks } = bodyOf(call.request, Restart);
    if (TaskName) checkTask(await tasksOf(call, allocation), TaskName);
    const action = { kind: 'restart', allocId: allocation.id, task: TaskName || undefined, allTasks } as const;
    await order(call, allocation, action, RESTART_HOLD_MS);
    return json({ Index: 0 });
  }),

  route('GET /v1/client/allocation/:id/stats', onObject('read-job'), async (call) => {
    const allocation = await requireAllocation(call);
    const tasks = await ask(call, allocation, { kind: 'allocStats', allocId: allocation.id });
    return json(allocationStats(tasks, call.platform.clock.now()));
  }),

  route('GET /v1/client/stats', inArea('node', 'read'), async (call) => {
    const { id: nodeId } = await requireNode(call.platform, nodeIdOf(call));
    return json(hostStats(await ask(call, { nodeId }, { kind: 'nodeStats' }), call.platform.clock.now()));
  }),
];
