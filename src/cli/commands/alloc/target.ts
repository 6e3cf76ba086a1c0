import type { Command } from '@commander-js/extra-typings';
import { route } from '../../../client/route.ts';
import { type Allocation, AllocationStub } from '../../../wire/allocation.ts';
import { wholeNumber } from '../../arguments.ts';
import { type Found, findAllocation, findJob } from '../../find.ts';
import type { Session } from '../../session.ts';
import { newestFirst } from '../../views/lists.ts';

/** What `alloc logs` and `alloc fs` share. */
export function withReadingOptions(command: Command) {
  return command
    .argument('<allocation>', 'an ID or a prefix of one; with --job, a job')
    .option('--job', "use the job's newest running allocation, or else its newest")
    .option('--group <name>', 'with --job, choose from this group')
    .option('-f, --follow', 'keep printing what is added, until the task ends')
    .option('--tail', 'only the end: 10 lines, unless -n or -c says otherwise')
    .option('-n <lines>', 'only the last lines', wholeNumber)
    .option('-c <bytes>', 'only the last bytes', wholeNumber);
}

export async function findTarget(
  session: Session,
  typed: string,
  options: { job?: boolean | undefined; group?: string | undefined },
): Promise<Found<Allocation>> {
  if (options.group !== undefined && !options.job) throw new Error('--group goes with --job');
  if (!options.job) return findAllocation(session, typed);
  const { client, value: job } = await findJob(session, typed);
  const { value: all } = await client.list(route`/v1/job/${job.ID}/allocations`, AllocationStub);
  const candidates = newestFirst(all).filter(({ TaskGroup }) => (options.group ?? TaskGroup) === TaskGroup);
  const chosen = candidates.find(({ ClientStatus }) => ClientStatus === 'running') ?? candidates[0];
  if (chosen) return findAllocation(session, chosen.ID);
  throw new Error(`Job "${job.ID}" has no allocations${options.group ? ` in group "${options.group}"` : ''}`);
}

const tasksOf = ({ Job, TaskGroup }: Allocation) => Job?.TaskGroups.find(({ Name }) => Name === TaskGroup)?.Tasks ?? [];

const taskNames = (allocation: Allocation) => [
  ...new Set([...tasksOf(allocation).map((task) => task.Name), ...allocation.TaskStates.keys()]),
];

/** The name, once it is known to be one of the allocation's tasks. */
export function namedTask(allocation: Allocation, name: string | undefined): string | undefined {
  const names = taskNames(allocation);
  if (name === undefined || names.includes(name)) return name;
  throw new Error(`The allocation has no task "${name}". Its tasks are: ${names.join(', ')}`);
}

/** The only task, or the only one that is not a sidecar or a hook. */
export function mainTask(allocation: Allocation): string {
  const names = taskNames(allocation);
  const hooks = tasksOf(allocation).flatMap((task) => (task.Lifecycle ? [task.Name] : []));
  const [main, ...others] = names.length === 1 ? names : names.filter((name) => !hooks.includes(name));
  if (main !== undefined && others.length === 0) return main;
  throw new Error(`Name one of the allocation's tasks: ${names.join(', ')}`);
}
