import { type Command, Option } from '@commander-js/extra-typings';
import { RETRY, type RetryPolicy, sleep } from '../../client/retry.ts';
import { MAX_USAGE_ROWS, NodesUsage, TasksUsage } from '../../wire/usage.ts';
import { positiveNumber } from '../arguments.ts';
import { reader } from '../declare.ts';
import { findJob, findNode } from '../find.ts';
import type { Block } from '../output/text.ts';
import type { Session } from '../session.ts';
import { nodesUsageView, tasksUsageView } from '../views/usage.ts';

/** Hosts measure this often, so asking sooner would show nothing new. */
const WATCH_MS = 10_000;
const DEFAULT_ROWS = 50;

type Look = (retry: RetryPolicy) => Promise<{ json: string; view: Block }>;

export function register(top: Command, session: Session): void {
  reader(top, {
    details: 'The busiest come first. A percentage is of what the task asks for, or of what the host has.',
    examples: ['top', 'top web --sort memory', "top --namespace '*' --watch", 'top --nodes'],
  })
    .argument('[job]', 'only this job and its launches: a name, or a prefix of one')
    .option('--node <node>', "only this node's tasks")
    .addOption(new Option('--nodes', 'show hosts in place of tasks').conflicts('node'))
    .addOption(new Option('--sort <by>', 'what to rank by').choices(['cpu', 'memory']).default('cpu'))
    .option('--limit <rows>', 'how many to show', positiveNumber, DEFAULT_ROWS)
    .addOption(new Option('--watch', 'show it again every 10 s').conflicts('json'))
    .action(async (job, { node, nodes, sort, limit, watch }) => {
      if (nodes && job !== undefined) throw new Error('--nodes shows whole hosts, so it takes no job');
      const ranking = { sort, limit: Math.min(limit, MAX_USAGE_ROWS) };
      const look = nodes ? atNodes(session, ranking) : await atTasks(session, job, node, ranking);
      const { terminal, options, shell } = session;
      if (options.json) return terminal.json((await look(RETRY.repeatable)).json);
      if (!watch) return terminal.print((await look(RETRY.repeatable)).view);
      // A wrong address fails at once, and a cluster that has answered is waited for.
      for (let retry = RETRY.repeatable; ; retry = RETRY.patient) {
        const { view } = await look(retry);
        if (terminal.canRedraw) terminal.redraw(view);
        else terminal.say(...view, '');
        await sleep(WATCH_MS, shell.signal);
      }
    });
}

interface Ranking {
  sort: string;
  limit: number;
}

function atNodes(session: Session, ranking: Ranking): Look {
  const query = { ...ranking };
  return async (retry) => {
    const { json, value } = await session.client.get('/drover/v1/usage/nodes', NodesUsage, { query, retry });
    return { json, view: nodesUsageView(session, value) };
  };
}

async function atTasks(session: Session, job: string | undefined, node: string | undefined, ranking: Ranking) {
  const found = job === undefined ? undefined : await findJob(session, job);
  const nodeId = node === undefined ? undefined : (await findNode(session, node)).value.ID;
  // A node runs the tasks of every namespace.
  const client = found?.client ?? (nodeId && !session.namespace ? session.client.in('*') : session.client);
  const query = { ...ranking, job: found?.value.ID, node_id: nodeId };
  return async (retry: RetryPolicy) => {
    const { json, value } = await client.get('/drover/v1/usage/tasks', TasksUsage, { query, retry });
    return { json, view: tasksUsageView(session, value, client.connection.namespace === '*') };
  };
}
