import { type Command, Option } from '@commander-js/extra-typings';
import { route } from '../../client/route.ts';
import { Checks } from '../../wire/allocation.ts';
import { Anything, Scheduled } from '../../wire/fields.ts';
import { reader, remote, scheduling, withExamples } from '../declare.ts';
import { findAllocation, ID_HELP } from '../find.ts';
import { findAllocationOrRun } from '../find-past.ts';
import { followEvaluation } from '../monitor/evaluation.ts';
import type { Session } from '../session.ts';
import { allocationView, checkTable } from '../views/allocation.ts';
import { runView } from '../views/runs.ts';
import { addDeleteLogs } from './alloc/delete-logs.ts';
import { addExec } from './alloc/exec.ts';
import { addFs } from './alloc/fs.ts';
import { addLogs } from './alloc/logs.ts';
import { namedTask } from './alloc/target.ts';

export function register(alloc: Command, session: Session): void {
  withExamples(alloc, ['alloc status 5f2c', 'alloc logs -f 5f2c', 'alloc fs 5f2c alloc/logs']);
  for (const add of [addReads, addLogs, addFs, addExec, addOrders, addDeleteLogs]) add(alloc, session);
}

function addReads(alloc: Command, session: Session): void {
  reader(alloc.command('status'), {
    summary: 'Show an allocation with its addresses, tasks and events',
    examples: ['alloc status 5f2c', 'alloc status --verbose 5f2c'],
  })
    .argument('<allocation>', ID_HELP)
    .option('--short', 'show only the first block')
    .action(async (id, options) => {
      const { allocation, run } = await findAllocationOrRun(session, id);
      if (run) await session.show(run, (value) => runView(session, value, options.short));
      else await session.show(allocation, () => allocationView(session, allocation, options.short));
    });

  reader(alloc.command('checks'), {
    summary: "Show the latest result of each of an allocation's checks",
    examples: ['alloc checks 5f2c'],
  })
    .argument('<allocation>', ID_HELP)
    .action(async (id) => {
      const { client, value } = await findAllocation(session, id);
      const reply = await client.get(route`/v1/client/allocation/${value.ID}/checks`, Checks);
      await session.show(reply, (checks) => [checks.size > 0 ? checkTable(checks) : ['No checks']]);
    });
}

function addOrders(alloc: Command, session: Session): void {
  remote(alloc.command('signal'), {
    summary: "Send a signal to an allocation's tasks",
    examples: ['alloc signal -s SIGHUP 5f2c', 'alloc signal -s SIGUSR1 5f2c server'],
  })
    .argument('<allocation>', ID_HELP)
    .argument('[task]', 'by default, all of them')
    .option('-s, --signal <name>', 'the signal', 'SIGKILL')
    .option('--task <name>', 'the same as the argument')
    .action(async (id, task, options) => {
      const { client, value } = await findAllocation(session, id);
      await client.write('PUT', route`/v1/client/allocation/${value.ID}/signal`, Anything, {
        body: { Task: namedTask(value, options.task ?? task) ?? '', Signal: options.signal },
      });
      session.terminal.say(`Sent ${options.signal} to allocation ${session.id(value.ID)}.`);
    });

  remote(alloc.command('restart'), {
    summary: "Restart an allocation's tasks where they are",
    examples: ['alloc restart 5f2c', 'alloc restart 5f2c server'],
  })
    .argument('<allocation>', ID_HELP)
    .argument('[task]', 'by default, all that are running')
    .option('--task <name>', 'the same as the argument')
    .addOption(new Option('--all-tasks', 'also tasks that have finished, in lifecycle order').conflicts('task'))
    .action(async (id, task, options) => {
      if (task !== undefined && options.allTasks) throw new Error('Give a task or --all-tasks, not both');
      const { client, value } = await findAllocation(session, id);
      await client.write('PUT', route`/v1/client/allocation/${value.ID}/restart`, Anything, {
        body: { TaskName: namedTask(value, options.task ?? task) ?? '', AllTasks: options.allTasks ?? false },
      });
      session.terminal.say(`Restarted allocation ${session.id(value.ID)}.`);
    });

  scheduling(alloc.command('stop'), {
    summary: 'Stop an allocation, so that the scheduler replaces it',
    examples: ['alloc stop 5f2c'],
  })
    .argument('<allocation>', ID_HELP)
    .option('--no-shutdown-delay', "skip the group's and tasks' shutdown_delay")
    .action(async (id, options) => {
      const { client, value } = await findAllocation(session, id);
      const { EvalID } = await client.write('PUT', route`/v1/allocation/${value.ID}/stop`, Scheduled, {
        query: { no_shutdown_delay: !options.shutdownDelay },
      });
      session.terminal.say(`Stopping allocation ${session.id(value.ID)}.`);
      await followEvaluation(session, client, EvalID);
    });
}
