import type { Command } from '@commander-js/extra-typings';
import { route } from '../../../client/route.ts';
import { Retried } from '../../../wire/dependencies.ts';
import { wordNames } from '../../../wording/dependencies.ts';
import { counted } from '../../../wording/text.ts';
import { scheduling, yesOption } from '../../declare.ts';
import { findJobToChange } from '../../find.ts';
import { followToResult } from '../../monitor/result.ts';
import { waitOption } from '../../monitor/work.ts';
import type { Session } from '../../session.ts';

export function addRetry(job: Command, session: Session): void {
  scheduling(job.command('retry'), {
    summary: 'Run again only what failed in a batch job or a launch',
    details: 'Groups that depended on it follow. What has succeeded is not run again.',
    examples: ['job retry etl', 'job retry --wait nightly-report/periodic-1767225600'],
  })
    .argument('<job>')
    .addOption(waitOption())
    .addOption(yesOption())
    .action(async (name, options) => {
      const { client, value: found } = await findJobToChange(session, name, 'retry');
      const reply = await client.write('PUT', route`/drover/v1/job/${found.ID}/retry`, Retried);
      const what = `${counted(reply.Allocations, 'allocation')} of ${wordNames('group', reply.Groups)}`;
      const then = reply.Dependants.length > 0 ? `, and then ${wordNames('group', reply.Dependants)}` : '';
      session.terminal.say(`Retrying ${what}${then}.`);
      const work = { jobId: found.ID, version: reply.Version, index: reply.Index };
      await followToResult(session, client, reply, options.wait && work);
    });
}
