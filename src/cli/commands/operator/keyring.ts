import type { Command } from '@commander-js/extra-typings';
import { route } from '../../../client/route.ts';
import { DataKey, KeyRotation } from '../../../wire/cluster.ts';
import { Anything, listOf } from '../../../wire/fields.ts';
import { group, reader, remote } from '../../declare.ts';
import { onlyMatch } from '../../find.ts';
import { time } from '../../output/format.ts';
import { table } from '../../output/layout.ts';
import type { Session } from '../../session.ts';

const KEYS = '/v1/operator/keyring/keys';

export function addKeyring(operator: Command, session: Session): void {
  const root = group(operator, 'root', 'Manage the encryption of variables');
  const keyring = group(root, 'keyring', 'List, rotate and remove the keys that encrypt variables');
  addList(keyring, session);
  addRotate(keyring, session);
  addRemove(keyring, session);
}

function addList(keyring: Command, session: Session): void {
  reader(keyring.command('list'), {
    summary: 'List the keys, newest first',
    examples: ['operator root keyring list'],
  }).action(async () =>
    session.show(await session.client.get(KEYS, listOf(DataKey)), (keys) => [
      table(keys, [
        ['Key', (key) => session.id(key.KeyID)],
        ['State', (key) => key.State],
        ['Create Time', (key) => time(key.CreateTime)],
        ['Root Key', (key) => key.RootKey],
      ]),
    ]),
  );
}

function addRotate(keyring: Command, session: Session): void {
  remote(keyring.command('rotate'), {
    summary: 'Make a new key for all that is written from now on',
    details: 'No task restarts, and variables under earlier keys stay readable.',
    examples: ['operator root keyring rotate --full'],
  })
    .option('--full', 'also encrypt every stored variable anew, in the background')
    .option('--now', 'accepted as in Nomad: a new key is always active at once')
    .option('--force', 'go on although the root key that variables need is lost')
    .action(async ({ full, force }) => {
      const query = { full, force };
      const { Key } = await session.client.write('PUT', '/v1/operator/keyring/rotate', KeyRotation, { query });
      const rest = full ? ' Earlier keys are listed as rekeying until no variable uses them.' : '';
      session.terminal.say(`Key ${Key.KeyID} is active.${rest}`);
    });
}

function addRemove(keyring: Command, session: Session): void {
  remote(keyring.command('remove'), {
    summary: 'Remove a key that no variable uses',
    examples: ['operator root keyring remove 8d87a371'],
  })
    .argument('<key>', "the key's ID, or its start")
    .action(async (typed) => {
      const { client } = session;
      const matches = (await client.read(KEYS, listOf(DataKey))).filter(({ KeyID }) => KeyID.startsWith(typed));
      const { KeyID } = onlyMatch('key', typed, matches, (key) => key.KeyID);
      await client.write('DELETE', route`/v1/operator/keyring/key/${KeyID}`, Anything);
      session.terminal.say(`Removed key ${KeyID}.`);
    });
}
