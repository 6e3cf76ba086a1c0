import type { Command } from '@commander-js/extra-typings';
import { unlessMissing } from '../../client/errors.ts';
import { sleep } from '../../client/retry.ts';
import { route } from '../../client/route.ts';
import { Anything } from '../../wire/fields.ts';
import { Notification, TestSent, Webhook } from '../../wire/notification.ts';
import { group, reader, remote } from '../declare.ts';
import { readText } from '../input.ts';
import { time } from '../output/format.ts';
import { fields } from '../output/layout.ts';
import { moment, sinceOption, untilOption } from '../period.ts';
import type { Session } from '../session.ts';
import { EXIT } from '../shell.ts';
import { deliveriesView, notificationsView, notificationView } from '../views/notification.ts';

const WEBHOOK = '/drover/v1/webhook';
const POLL_MS = 300;
/** Long enough for the repair sweep to make up for a lost message. */
const TEST_PATIENCE_MS = 120_000;

async function awaitOutcome({ client, shell }: Session, id: string): Promise<Notification> {
  for (const until = Date.now() + TEST_PATIENCE_MS; Date.now() < until; ) {
    await sleep(POLL_MS, shell.signal);
    const sent = await client.read(route`/drover/v1/notification/${id}`, Notification).catch(unlessMissing);
    if (sent?.Deliveries.every(({ State }) => State !== 'pending')) return sent;
  }
  throw new Error(`The test ${id} is recorded, and has not been sent. "drover doctor" finds where a cluster is stuck`);
}

function addWebhook(webhook: Command, session: Session): void {
  remote(webhook.command('set'), {
    summary: 'Send every notification to an address',
    details:
      'It replaces the webhook that the cluster has, and prints a new signing secret, once. An address is often a ' +
      "credential, so - reads it from standard input and keeps it out of the shell's history. It takes a management token.",
    examples: ['notification webhook set https://example.com/hook', 'notification webhook set - < slack-url.txt'],
  })
    .argument('<url>', 'an https:// address, or - for standard input')
    .option('--secret-file <path>', 'a file with the whsec_ secret to sign with, in place of a new one')
    .action(async (typed, { secretFile }) => {
      if (typed === '-' && secretFile === '-') throw new Error('Only one of the address and the secret can be -');
      const URL = typed === '-' ? (await readText(session, typed)).trim() : typed;
      const Secret = secretFile === undefined ? undefined : (await readText(session, secretFile)).trim();
      if (Secret === '') throw new Error(`There is no secret in ${secretFile}`);
      const set = await session.client.write('PUT', WEBHOOK, Webhook, { body: { URL, Secret } });
      session.terminal.say(`Notifications now go to ${set.Origin}. Try it with: drover notification test`);
      if (set.Secret) session.terminal.say(`Signing secret, shown only now: ${set.Secret}`);
    });

  reader(webhook.command('status'), {
    summary: "Show the webhook's host, and when it was set",
    examples: ['notification webhook status'],
  }).action(async () =>
    session.show(await session.client.get(WEBHOOK, Webhook), ({ Origin, ModifyTime }) => [
      fields([
        ['Host', Origin],
        ['Set', time(ModifyTime)],
      ]),
    ]),
  );

  remote(webhook.command('delete'), {
    summary: 'Stop sending to the webhook',
    examples: ['notification webhook delete'],
  }).action(async () => {
    await session.client.write('DELETE', WEBHOOK, Anything);
    session.terminal.say('Deleted the webhook.');
  });
}

export function register(notification: Command, session: Session): void {
  reader(notification.command('list'), {
    summary: 'List incidents, and whether each was delivered',
    details: 'They are kept for 30 days, and shown newest first, from every namespace unless one is named.',
    examples: ['notification list', 'notification list --job web --since 30d', 'notification list --undelivered'],
  })
    .addOption(sinceOption('from this age or time on; 7d by default'))
    .addOption(untilOption())
    .option('--job <id>', 'only those of a job and its launches')
    .option('--undelivered', 'only those whose delivery is failing, or was given up')
    .action(async ({ since = moment('7d'), until, job, undelivered }) => {
      const query = { since, until, job, undelivered };
      await session.show(
        await session.client.list('/drover/v1/notifications', Notification, { query }),
        notificationsView,
      );
    });

  reader(notification.command('status'), {
    summary: 'Show what a notification said, and each try to deliver it',
    examples: ['notification status 19b76daa800-5d41402abc4b2a76b9719d91'],
  })
    .argument('<id>', 'the whole ID')
    .action(async (id) =>
      session.show(await session.client.get(route`/drover/v1/notification/${id}`, Notification), notificationView),
    );

  remote(notification.command('test'), {
    summary: 'Send a test event, and say whether it arrived',
    details: 'It goes the same way as an incident, and is tried once. The exit code is 1 if any channel failed.',
    examples: ['notification test'],
  }).action(async () => {
    const { ID } = await session.client.write('PUT', '/drover/v1/notifications/test', TestSent);
    const sent = await awaitOutcome(session, ID);
    session.terminal.print(deliveriesView(sent));
    if (sent.Deliveries.some(({ State }) => State !== 'delivered')) session.exitCode = EXIT.failed;
  });

  addWebhook(group(notification, 'webhook', 'Set the address that is told of incidents'), session);
}
