import type { Command } from '@commander-js/extra-typings';
import { AuditEntry } from '../../wire/audit.ts';
import { wordActor } from '../../wording/actors.ts';
import { reader } from '../declare.ts';
import { findNode, NODE_HELP } from '../find.ts';
import { time } from '../output/format.ts';
import { table } from '../output/layout.ts';
import { pageTokenOption, perPageOption, showNewest } from '../paging.ts';
import { sinceOption, untilOption } from '../period.ts';
import type { Session } from '../session.ts';

const USUAL_ENTRIES = 50;
const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;
/** What an entry is about comes before the rest of what it says. */
const LEADING = ['namespace', 'jobId', 'path', 'name', 'allocId', 'nodeId'];

export function register(audit: Command, session: Session): void {
  const shown = (value: string) =>
    UUID.test(value) ? session.id(value) : /[\s"]|^$/.test(value) ? JSON.stringify(value) : value;
  const rank = (name: string) => (LEADING.includes(name) ? LEADING.indexOf(name) : LEADING.length);
  const subjectOf = ({ Subject }: AuditEntry) =>
    [...Subject]
      .sort(([a], [b]) => rank(a) - rank(b))
      .map(([name, value]) => `${name}=${shown(`${value}`)}`)
      .join(' ');

  reader(audit, {
    details:
      `It shows the newest ${USUAL_ENTRIES} changes, or with --since all from then on. ` +
      'A token sees those of the jobs and nodes that it may read, and one with audit-read sees all.',
    examples: [
      'audit --job web',
      'audit --since 2026-01-31T02:30 --until 2026-01-31T03:30',
      'audit --actor ci --since 7d --json',
      `audit --filter 'Action == "variable.put"'`,
    ],
  })
    .option('--job <name>', 'only changes to this job and its launches, even if it has gone')
    .option('--node <node>', `only changes to this node and orders to its tasks: ${NODE_HELP}`)
    .option('--actor <name>', "only changes by this token: part of its name, or its accessor's first 8 digits")
    .addOption(sinceOption('from this age or time, such as 12h, 7d or 2026-01-31T03:00 (UTC)'))
    .addOption(untilOption())
    .option('--filter <expression>', 'only the entries that match')
    .addOption(perPageOption())
    .addOption(pageTokenOption())
    .action(async ({ job, node: typed, actor, since, until, filter, ...paging }) => {
      // A node that has been purged is still known by its whole ID.
      const node = typed === undefined || UUID.test(typed) ? typed : (await findNode(session, typed)).value.ID;
      const query = { job, node, actor, since, until, filter };
      const view = (entries: AuditEntry[]) =>
        table(
          entries,
          [
            ['Time', (entry) => time(entry.Time)],
            ['Actor', (entry) => wordActor(entry.Actor)],
            ['Action', (entry) => entry.Action],
            ['Subject', subjectOf],
          ],
          'No entries',
        );
      const list = { client: session.client, path: '/drover/v1/audit', item: AuditEntry, query, view };
      await showNewest(session, list, paging, since ? undefined : USUAL_ENTRIES);
    });
}
