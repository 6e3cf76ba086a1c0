import { type Command, Option } from '@commander-js/extra-typings';
import { route } from '../../../client/route.ts';
import { Run } from '../../../wire/run.ts';
import { reader } from '../../declare.ts';
import { findJobOrItsRuns } from '../../find-past.ts';
import { pageTokenOption, perPageOption, showNewest } from '../../paging.ts';
import { sinceOption, untilOption } from '../../period.ts';
import type { Session } from '../../session.ts';
import { runTable } from '../../views/runs.ts';

const USUAL_RUNS = 20;
const UNDONE = 'failed,lost,unplaced,skipped,missed';

export function addRuns(job: Command, session: Session): void {
  reader(job.command('runs'), {
    summary: "List a job's runs of the last 30 days, newest first",
    details:
      'A run is a finished allocation, or a launch of a periodic or parameterized job. ' +
      `It shows the newest ${USUAL_RUNS}, or with --since all from then on. The job need not exist any more.`,
    examples: ['job runs nightly', 'job runs --failed --since 12h', 'job runs --since 7d --json web'],
  })
    .argument('[job]', "by default, all the namespace's jobs")
    .addOption(sinceOption('from this age or time, such as 12h, 7d or 2026-01-31T03:00 (UTC)'))
    .addOption(untilOption())
    .option('--failed', 'only those that failed, were lost, found no node, or were skipped or missed')
    .addOption(
      new Option('--status <list>', 'only those with these statuses, such as complete,stopped').conflicts('failed'),
    )
    .addOption(perPageOption())
    .addOption(pageTokenOption())
    .action(async (name, { since, until, failed, status, ...paging }) => {
      const found = name === undefined ? undefined : await findJobOrItsRuns(session, name);
      const list = {
        client: found?.client ?? session.client,
        path: found ? route`/drover/v1/job/${found.jobId}/runs` : '/drover/v1/runs',
        item: Run,
        query: { since, until, status: failed ? UNDONE : status },
        view: (runs: Run[]) => runTable(session, runs, found !== undefined),
      };
      await showNewest(session, list, paging, since ? undefined : USUAL_RUNS);
    });
}
