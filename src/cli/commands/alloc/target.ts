import type { Command } from '@commander-js/extra-typings';
import { route } from '../../../client/route.ts';
import { type Allocation, AllocationStub } from '../../../wire/allocation.ts';
import { Run } from '../../../wire/run.ts';
import { wholeNumber } from '../../arguments.ts';
import { type Found, findAllocation, findJob, NoMatch } from '../../find.ts';
import { findAllocationOrRun, findJobOrItsRuns } from '../../find-past.ts';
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

interface Choice {
  job?: boolean | undefined;
  group?: string | undefined;
}

class NoAllocations extends Error {}

export async function findTarget(session: Session, typed: string, options: Choice): Promise<Found<Allocation>> {
  if (options.group !== undefined && !options.job) throw new Error('--group goes with --job');
  if (!options.job) return findAllocation(session, typed);
  const { client, value: job } = await findJob(session, typed);
  const { value: all } = await client.list(route`/v1/job/${job.ID}/allocations`, AllocationStub);
  const candidates = newestFirst(all).filter(({ TaskGroup }) => (options.group ?? TaskGroup) === TaskGroup);
  const chosen = candidates.find(({ ClientStatus }) => ClientStatus === 'running') ?? candidates[0];
  if (chosen) return findAllocation(session, chosen.ID);
  throw new NoAllocations(`Job "${job.ID}" has no allocations${options.group ? ` in group "${options.group}"` : ''}`);
}

/** With `--job`, the allocation of the job's newest run. That may be of a launch, or have been collected. */
async function newestRun(session: Session, typed: string, { group }: Choice): Promise<string> {
  const { client, jobId } = await findJobOrItsRuns(session, typed);
  const filter = `AllocID != ""${group === undefined ? '' : ` and TaskGroup == ${JSON.stringify(group)}`}`;
  const { value } = await client.list(route`/drover/v1/job/${jobId}/runs`, Run, { query: { filter }, most: 1 });
  if (value[0]) return value[0].AllocID;
  throw new Error(`Job "${jobId}" has no allocations${group ? ` in group "${group}"` : ''}`);
}

/** As `findTarget`, but logs outlive their allocation. `task` is the one whose log is meant. */
export async function findLog(session: Session, typed: string, options: Choice, named: string | undefined) {
  const live =
    options.job || options.group !== undefined
      ? await findTarget(session, typed, options).catch((error) => {
          if (!(error instanceof NoMatch || error instanceof NoAllocations)) throw error;
        })
      : undefined;
  const { allocation, run } = live
    ? { allocation: live, run: undefined }
    : await findAllocationOrRun(session, options.job ? await newestRun(session, typed, options) : typed);
  if (allocation) {
    const { client, value } = allocation;
    return { client, id: value.ID, task: namedTask(value, named) ?? mainTask(value), allocation: value };
  }
  const { AllocID: id, Tasks } = run.value;
  if (run.value.LogsDeleted) throw new Error("The allocation's logs have been deleted. `drover audit` says by whom");
  if (Tasks.length === 0) throw new Error('The allocation ended before any task began, so it has no logs');
  const names = Tasks.map(({ Name }) => Name);
  const hooks = Tasks.flatMap(({ Name, Main }) => (Main ? [] : Name));
  return { client: run.client, id, task: knownAmong(names, named) ?? mainAmong(names, hooks) };
}

const tasksOf = ({ Job, TaskGroup }: Allocation) => Job?.TaskGroups.find(({ Name }) => Name === TaskGroup)?.Tasks ?? [];

const taskNames = (allocation: Allocation) => [
  ...new Set([...tasksOf(allocation).map((task) => task.Name), ...allocation.TaskStates.keys()]),
];

/** The name, once it is known to be one of the allocation's tasks. */
export const namedTask = (allocation: Allocation, name: string | undefined): string | undefined =>
  knownAmong(taskNames(allocation), name);

function knownAmong(names: string[], name: string | undefined): string | undefined {
  if (name === undefined || names.includes(name)) return name;
  throw new Error(`The allocation has no task "${name}". Its tasks are: ${names.join(', ')}`);
}

/** The only task, or the only one that is not a sidecar or a hook. */
export function mainTask(allocation: Allocation): string {
  const hooks = tasksOf(allocation).flatMap((task) => (task.Lifecycle ? [task.Name] : []));
  return mainAmong(taskNames(allocation), hooks);
}

function mainAmong(names: string[], hooks: string[]): string {
  const [main, ...others] = names.length === 1 ? names : names.filter((name) => !hooks.includes(name));
  if (main !== undefined && others.length === 0) return main;
  throw new Error(`Name one of the allocation's tasks: ${names.join(', ')}`);
}
