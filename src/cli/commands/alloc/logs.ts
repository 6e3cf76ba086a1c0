import type { Command } from '@commander-js/extra-typings';
import { Client } from '../../../client/client.ts';
import { route } from '../../../client/route.ts';
import { logSource } from '../../../client/sources.ts';
import { Allocation, isLive } from '../../../wire/allocation.ts';
import { remote } from '../../declare.ts';
import type { Stream } from '../../output/terminal.ts';
import type { Session } from '../../session.ts';
import { read } from './reading.ts';
import { findLog, withReadingOptions } from './target.ts';

export function addLogs(alloc: Command, session: Session): void {
  const command = remote(alloc.command('logs'), {
    summary: "Print a task's output",
    details:
      'By default it prints standard output; -f alone follows both streams. Logs are kept for 30 days after the allocation ends.',
    examples: ['alloc logs 5f2c', 'alloc logs --stderr -n 50 5f2c server', 'alloc logs -f --job web'],
  });
  withReadingOptions(command)
    .argument('[task]', 'needed if the group has several main tasks')
    .option('--task <name>', 'the same as the argument')
    .option('--stdout', "the task's standard output")
    .option('--stderr', "the task's standard error")
    .action(async (typed, taskArgument, options) => {
      const { client, id, task, allocation } = await findLog(session, typed, options, options.task ?? taskArgument);
      const both = options.stdout ? options.stderr : options.follow && !options.stderr;
      const streams: Stream[] = both ? ['stdout', 'stderr'] : [options.stderr ? 'stderr' : 'stdout'];

      if (options.follow && allocation && !hasStarted(allocation, task)) await awaitStart(session, client, id, task);

      // If one stream fails, the other must not keep the command alive.
      const done = new AbortController();
      const signal = session.shell.signal ? AbortSignal.any([done.signal, session.shell.signal]) : done.signal;
      const reader = new Client({ ...client.connection, signal });
      const copies = streams.map((stream) =>
        session.terminal.content(
          read(logSource(reader, id, task, stream), options, session.terminal, signal),
          both ? stream : 'stdout',
        ),
      );
      await Promise.all(copies).finally(() => done.abort());
    });
}

/** Whether a task has started, or has ended without starting. */
function hasStarted(allocation: Allocation, task: string): boolean {
  const state = allocation.TaskStates.get(task);
  return !isLive(allocation) || (state !== undefined && (state.StartedAt > 0 || state.State !== 'pending'));
}

async function awaitStart(session: Session, client: Client, id: string, task: string): Promise<void> {
  session.terminal.note(`Waiting for task "${task}" to start`);
  const updates = client.watch((call) => client.get(route`/v1/allocation/${id}`, Allocation, call));
  for await (const allocation of updates) if (hasStarted(allocation, task)) return;
}
