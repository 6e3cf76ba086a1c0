import { type Command, Option } from '@commander-js/extra-typings';
import { route } from '../../../client/route.ts';
import { JobQueue, QueueCancelled } from '../../../wire/queue.ts';
import { wordNoQueue } from '../../../wording/queues.ts';
import { positiveNumber } from '../../arguments.ts';
import { reader, yesOption } from '../../declare.ts';
import { findJob, findJobToChange } from '../../find.ts';
import { pageTokenOption } from '../../paging.ts';
import type { Session } from '../../session.ts';
import { queueView } from '../../views/queue.ts';

const USUAL_PAGE = 20;

async function cancelAll(session: Session, name: string): Promise<void> {
  const { client, value: job } = await findJobToChange(session, name, 'cancel the held launches of');
  const reply = await client.write('DELETE', route`/drover/v1/job/${job.ID}/queue`, QueueCancelled);
  const { Cancelled } = reply;
  if (session.options.json) return session.terminal.json(JSON.stringify(reply));
  session.terminal.say(`Cancelled ${Cancelled} held ${Cancelled === 1 ? 'launch' : 'launches'} of "${job.ID}".`);
}

export function addQueue(job: Command, session: Session): void {
  reader(job.command('queue'), {
    summary: 'List or cancel the launches that a job holds',
    details: 'A job has a queue if its meta sets drover_max_running. To cancel one launch, stop it as any job.',
    examples: ['job queue thumbnail', 'job queue --cancel-all thumbnail'],
  })
    .argument('<job>')
    .option('--per-page <count>', `how many held launches to list, up to 1000 (default: ${USUAL_PAGE})`, positiveNumber)
    .addOption(pageTokenOption())
    .addOption(
      new Option('--cancel-all', 'cancel every held launch; those that run go on').conflicts(['perPage', 'pageToken']),
    )
    .addOption(yesOption())
    .action(async (name, options) => {
      if (options.cancelAll) return cancelAll(session, name);
      const { client, value } = await findJob(session, name);
      const query = { per_page: options.perPage ?? USUAL_PAGE, next_token: options.pageToken };
      const reply = await client.get(route`/drover/v1/job/${value.ID}/queue`, JobQueue, { query });
      const { Limit, Held, Running, NextToken } = reply.value;
      if (!Limit && Held + Running.length === 0) throw new Error(wordNoQueue(value.ID));
      await session.show(reply, queueView);
      if (NextToken) session.terminal.note(`There are more. For the next page, add --page-token ${NextToken}`);
    });
}
