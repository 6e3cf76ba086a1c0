import type { Command } from '@commander-js/extra-typings';
import { RETRY } from '../../../client/retry.ts';
import { route } from '../../../client/route.ts';
import { Scheduled } from '../../../wire/fields.ts';
import { Dispatched, Forced } from '../../../wire/job.ts';
import { hasQueue } from '../../../wire/queue.ts';
import { keyValues, positiveNumber, repeated } from '../../arguments.ts';
import { group, remote, scheduling, yesOption } from '../../declare.ts';
import { findJobToChange } from '../../find.ts';
import { readInput } from '../../input.ts';
import { followToResult } from '../../monitor/result.ts';
import { whyCommand } from '../../monitor/why-command.ts';
import { waitOption } from '../../monitor/work.ts';
import { fields } from '../../output/layout.ts';
import type { Session } from '../../session.ts';

const SWITCHES = [
  ['pause', 'Stop launching on schedule', 'is paused, also through new versions. Launches that were made go on.'],
  ['resume', 'Launch on schedule again', 'launches from its next time on.'],
] as const;

export function addLaunches(job: Command, session: Session): void {
  scheduling(job.command('dispatch'), {
    summary: 'Launch a parameterized job',
    examples: ['job dispatch --meta who=ada greet', 'job dispatch --idempotency-token order-17 invoice order.json'],
  })
    .argument('<job>')
    .argument('[payload]', 'a file; - for standard input')
    .option('--meta <key=value>', 'metadata for this launch; repeatable', repeated)
    .option('--idempotency-token <token>', 'launch nothing if a launch with this token exists')
    .option('--id-prefix-template <text>', "text to put in the launched job's ID")
    .option('--priority <number>', "instead of the job's own", positiveNumber)
    .addOption(waitOption())
    .option('--json', 'print the result as JSON')
    .addOption(yesOption())
    .action(async (name, file, options) => {
      if (options.json) session.terminal.prose = 'stderr';
      const meta = keyValues(options.meta);
      const payload = file === undefined ? undefined : await readInput(session, file);
      const { client, value: parent } = await findJobToChange(session, name, 'dispatch');
      const reply = await client.write('PUT', route`/v1/job/${parent.ID}/dispatch`, Dispatched, {
        query: { idempotency_token: options.idempotencyToken },
        body: {
          JobID: parent.ID,
          Payload: payload?.toString('base64'),
          Meta: meta,
          IdPrefixTemplate: options.idPrefixTemplate,
          Priority: options.priority,
        },
        retry: options.idempotencyToken ? RETRY.repeatable : RETRY.once,
      });
      session.terminal.print(fields([['Dispatched Job ID', reply.DispatchedJobID]]));
      const { DispatchedJobID, EvalID } = reply;
      if (hasQueue(parent))
        session.terminal.say(
          `It starts in its turn, under a limit of ${parent.MaxRunning}. For its place: ${whyCommand(DispatchedJobID, parent.Namespace)}`,
        );
      const facts = { JobID: parent.ID, Namespace: parent.Namespace, DispatchedJobID, EvalID };
      await followToResult(
        session,
        client,
        facts,
        options.wait && { jobId: DispatchedJobID, index: reply.JobCreateIndex },
      );
    });

  const periodic = group(job, 'periodic', 'Work with periodic jobs');
  scheduling(periodic.command('force'), {
    summary: 'Launch a periodic job now, outside its schedule',
    examples: ['job periodic force nightly-report'],
  })
    .argument('<job>')
    .addOption(waitOption())
    .option('--json', 'print the result as JSON')
    .addOption(yesOption())
    .action(async (name, options) => {
      if (options.json) session.terminal.prose = 'stderr';
      const { client, value: parent } = await findJobToChange(session, name, 'launch');
      const reply = await client.write('PUT', route`/v1/job/${parent.ID}/periodic/force`, Forced);
      session.terminal.say(`Launched "${parent.ID}".`);
      const { LaunchID, EvalID } = reply;
      const facts = { JobID: parent.ID, Namespace: parent.Namespace, LaunchID, EvalID };
      await followToResult(session, client, facts, options.wait && { jobId: LaunchID, index: reply.JobModifyIndex });
    });

  for (const [verb, summary, done] of SWITCHES)
    remote(periodic.command(verb), { summary, examples: [`job periodic ${verb} nightly-report`] })
      .argument('<job>')
      .addOption(yesOption())
      .action(async (name) => {
        const { client, value } = await findJobToChange(session, name, verb);
        await client.write('PUT', route`/drover/v1/job/${value.ID}/${verb}`, Scheduled, { retry: RETRY.repeatable });
        session.terminal.say(`Job "${value.ID}" ${done}`);
      });
}
