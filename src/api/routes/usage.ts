import { z } from 'zod';
import { requireNode } from '../../control/nodes/reads.ts';
import { usageIn } from '../../control/usage/census.ts';
import { allocationHistory, type History, jobHistory, nodeHistory } from '../../control/usage/history.ts';
import { placedTasks } from '../../control/usage/placed-tasks.ts';
import { currentCensus } from '../../control/usage/shared-census.ts';
import { UsageWindow } from '../../protocol/usage.ts';
import type * as wire from '../../wire/index.ts';
import { MAX_USAGE_ROWS } from '../../wire/usage.ts';
import { queryOf } from '../input.ts';
import { json } from '../reply.ts';
import { byJob, inArea, inNamespace, onObject, toList } from '../requirements.ts';
import { ALL_NAMESPACES, type Call, route } from '../route.ts';
import { historyShape, nodeUsageRow, taskUsageRow } from '../shapes/usage.ts';
import { requireAllocation } from './allocations.ts';
import { requireView } from './job-reads.ts';

const Window = z.object({ window: UsageWindow.default('hour') });
const Ranking = z.object({
  sort: z.enum(['cpu', 'memory']).default('cpu'),
  limit: z.coerce.number().int().min(1).max(MAX_USAGE_ROWS).default(MAX_USAGE_ROWS),
});
const TasksQuery = Ranking.extend({ job: z.string().optional(), node_id: z.string().optional() });

/** The busiest first, and last those of which nothing is known. */
function ranked<Row extends Pick<wire.TaskUsageRow, 'Used'>>(rows: Row[], { sort, limit }: z.infer<typeof Ranking>) {
  const more = (field: 'CPU' | 'MemoryMB', a: Row, b: Row) => (b.Used?.[field] ?? -1) - (a.Used?.[field] ?? -1);
  const first = sort === 'cpu' ? 'CPU' : 'MemoryMB';
  return rows.toSorted((a, b) => more(first, a, b) || more('MemoryMB', a, b)).slice(0, limit);
}

const askingOf = ({ request }: Call) => ({ ...queryOf(request, Window), signal: request.signal });
const charted = (history: History) => json(historyShape(history));

export const USAGE = [
  route('GET /drover/v1/usage/tasks', byJob(toList('read-job')), async (call) => {
    const { job, node_id: nodeId, ...ranking } = queryOf(call.request, TasksQuery);
    const census = await currentCensus(call.platform);
    const jobs = census.jobs.filter(
      (each) =>
        [ALL_NAMESPACES, each.namespace].includes(call.namespace) &&
        call.may(each) &&
        (job === undefined || job === each.jobId || job === each.parentId),
    );
    const rows = [...placedTasks(census, jobs, usageIn(census, census.at))]
      .filter(({ isRunning, node }) => isRunning && (nodeId === undefined || nodeId === node.nodeId))
      .map(taskUsageRow);
    const answer = { At: census.at, Total: rows.length, Tasks: ranked(rows, ranking) };
    return json(answer satisfies wire.Sent<typeof wire.TasksUsage>);
  }),

  route('GET /drover/v1/usage/nodes', inArea('node', 'read'), async ({ platform, request }) => {
    const ranking = queryOf(request, Ranking);
    const census = await currentCensus(platform);
    const usage = usageIn(census, census.at);
    const rows = census.nodes.map((node) => nodeUsageRow(node, usage.ofNode(node.nodeId)));
    const answer = { At: census.at, Total: rows.length, Nodes: ranked(rows, ranking) };
    return json(answer satisfies wire.Sent<typeof wire.NodesUsage>);
  }),

  route('GET /drover/v1/usage/job/*id', inNamespace('read-job'), async (call) =>
    charted(await jobHistory(call.platform, await requireView(call), askingOf(call))),
  ),

  route('GET /drover/v1/usage/allocation/:id', onObject('read-job'), async (call) =>
    charted(await allocationHistory(call.platform, await requireAllocation(call), askingOf(call))),
  ),

  route('GET /drover/v1/usage/node/:id', inArea('node', 'read'), async (call) =>
    charted(await nodeHistory(call.platform, await requireNode(call.platform, call.id), askingOf(call))),
  ),
];
