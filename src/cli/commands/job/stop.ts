import type { Command } from '@commander-js/extra-typings';
import { route } from '../../../client/route.ts';
import { Scheduled } from '../../../wire/fields.ts';
import type { Job } from '../../../wire/job.ts';
import { hasQueue } from '../../../wire/queue.ts';
import { scheduling, yesOption } from '../../declare.ts';
import { type Found, findJobToChange } from '../../find.ts';
import { settledEvaluation } from '../../monitor/evaluation.ts';
import { awaitExits, jobAllocations } from '../../monitor/exits.ts';
import type { Session } from '../../session.ts';

export function addStop(job: Command, session: Session): void {
  scheduling(job.command('stop'), {
    summary: 'Stop jobs and wait until their tasks have exited',
    examples: ['job stop web', 'job stop --purge web worker', 'job stop --detach web'],
  })
    .argument('<jobs...>')
    .option('--purge', 'also forget the job and its history')
    .option('--no-shutdown-delay', "skip the groups' and tasks' shutdown_delay")
    .addOption(yesOption())
    .action(async (names, { purge = false, shutdownDelay, detach }) => {
      // Every name is settled first, so that a mistake in one stops none.
      const targets: Found<Job>[] = [];
      for (const name of new Set(names)) targets.push(await findJobToChange(session, name, purge ? 'purge' : 'stop'));

      const stopping = [];
      for (const { client, value: job } of targets) {
        const allocations = detach ? [] : await jobAllocations(client, job.ID);
        const { EvalID } = await client.write('DELETE', route`/v1/job/${job.ID}`, Scheduled, {
          query: { purge, no_shutdown_delay: !shutdownDelay },
        });
        session.terminal.say(`${purge ? 'Purged' : 'Stopping'} job "${job.ID}".`);
        if (hasQueue(job))
          session.terminal.say(
            purge
              ? 'Any launches that it held are cancelled.'
              : `Any launches that it holds still start. To cancel them: drover job queue --cancel-all ${job.ID}`,
          );
        if (detach && EvalID) session.terminal.say(`Evaluation ID: ${EvalID}`);
        if (!detach) stopping.push({ client, job, allocations, EvalID });
      }
      for (const { client, job, allocations, EvalID } of stopping) {
        const evaluation = EvalID ? await settledEvaluation(client, EvalID) : undefined;
        if (evaluation?.Status === 'failed') throw new Error(`The stop failed: ${evaluation.StatusDescription}`);
        await awaitExits(session, client, job.ID, allocations);
      }
    });
}
