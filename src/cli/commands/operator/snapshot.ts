import { type Command, Option } from '@commander-js/extra-typings';
import type { Entry } from '../../../wire/snapshot.ts';
import { some } from '../../../wording/text.ts';
import { repeated } from '../../arguments.ts';
import { group, local, remote, withExamples } from '../../declare.ts';
import { withLoadOptions } from '../../load/options.ts';
import { bytes } from '../../output/format.ts';
import { fields, table } from '../../output/layout.ts';
import type { Block } from '../../output/text.ts';
import type { Session } from '../../session.ts';
import type { Snapshot } from '../../snapshot/file.ts';
import type { Keys } from '../../snapshot/keys.ts';

const PASSPHRASE = 'The passphrase comes from --passphrase-file, from DROVER_SNAPSHOT_PASSPHRASE, or from a prompt.';

const passphraseFile = () => new Option('--passphrase-file <file>', 'a file that holds the passphrase');
const identity = () =>
  new Option('--identity <file>', 'the age key that opens a snapshot which was saved with --recipient').conflicts(
    'passphraseFile',
  );

/** Encryption is loaded only by the commands that need it. */
const machinery = async () => ({
  ...(await import('../../snapshot/file.ts')),
  ...(await import('../../snapshot/keys.ts')),
});

async function open(session: Session, path: string, keys: Keys): Promise<Snapshot> {
  const { readSnapshot, decrypterFor } = await machinery();
  return readSnapshot(session, path, (byPassphrase) => decrypterFor(session, keys, byPassphrase));
}

function countsOf(entries: Entry[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const { Kind } of entries) counts.set(Kind, (counts.get(Kind) ?? 0) + 1);
  return counts;
}

const countsView = (entries: Entry[]): Block =>
  table(countsOf(entries), [
    ['Kind', ([kind]) => kind],
    ['Count', ([, count]) => count],
  ]);

const unreadable = (entries: Entry[]) => entries.filter(({ Unreadable }) => Unreadable !== undefined);
const wordUnreadable = (lost: Entry[]) =>
  `${some(lost.map(({ Kind, Name }) => `${Kind} ${Name}`))} could not be read: ${lost[0]?.Unreadable}`;

export function addSnapshots(operator: Command, session: Session): void {
  const snapshot = group(operator, 'snapshot', 'Back up what people made, and restore it here or in a new cluster');
  withExamples(snapshot, ['operator snapshot save backup.snap', 'operator snapshot restore backup.snap']);
  for (const add of [addSave, addInspect, addRestore]) add(snapshot, session);
}

function addSave(snapshot: Command, session: Session): void {
  remote(snapshot.command('save'), {
    summary: 'Write jobs, variables, access and settings to one encrypted file',
    details: `It needs a management token. ${PASSPHRASE}`,
    examples: [
      'operator snapshot save backup.snap',
      'operator snapshot save --passphrase-file passphrase.txt backup.snap',
    ],
  })
    .argument('<file>', 'it is replaced only by a whole snapshot')
    .addOption(passphraseFile())
    .addOption(
      new Option('--recipient <key>', "encrypt to age's public key, and not under a passphrase; repeatable")
        .argParser(repeated)
        .conflicts('passphraseFile'),
    )
    .option('--skip-unreadable', 'save the rest, even if some secrets no longer decrypt')
    .action(async (path, { skipUnreadable, ...keys }) => {
      const [{ writeSnapshot, encrypterFor }, { takeSnapshot }] = await Promise.all([
        machinery(),
        import('../../snapshot/take.ts'),
      ]);
      let entries: Entry[] = [];
      const size = await writeSnapshot(path, await encrypterFor(session, keys), async () => {
        const taken = await takeSnapshot(session.client);
        entries = taken.entries;
        const lost = unreadable(entries);
        if (lost.length > 0 && !skipUnreadable)
          throw new Error(
            `Nothing was saved, since ${wordUnreadable(lost)}\nTo save the rest, pass --skip-unreadable.`,
          );
        if (lost.length > 0) session.terminal.warn(wordUnreadable(lost));
        return taken;
      });
      session.terminal.print(countsView(entries), [`Saved ${path} (${bytes(size)}).`]);
    });
}

function addInspect(snapshot: Command, session: Session): void {
  local(snapshot.command('inspect'), {
    summary: 'Verify a snapshot, and say what it holds',
    details: `It needs no cluster, and prints no secret. ${PASSPHRASE}`,
    examples: [
      'operator snapshot inspect backup.snap',
      'operator snapshot inspect --verbose --identity key.txt backup.snap',
    ],
  })
    .argument('<file>')
    .addOption(passphraseFile())
    .addOption(identity())
    .option('--verbose', 'name everything in it')
    .option('--json', 'print that as JSON')
    .action(async (path, { verbose, json, ...keys }) => {
      const { header, entries } = await open(session, path, keys);
      const { Is: _, ...facts } = header;
      const lost = unreadable(entries);
      if (lost.length > 0) session.terminal.warn(`When it was saved, ${wordUnreadable(lost)}`);
      const Entries = entries.map(({ Kind, Name, Unreadable }) => ({ Kind, Name, Unreadable }));
      if (json)
        return session.terminal.json(
          JSON.stringify({ ...facts, Counts: Object.fromEntries(countsOf(entries)), Entries }),
        );
      const names = table(verbose ? entries : [], [
        ['Kind', ({ Kind }) => Kind],
        ['Name', ({ Name }) => Name],
      ]);
      session.terminal.print(fields(Object.entries(facts)), countsView(entries), names);
    });
}

function addRestore(snapshot: Command, session: Session): void {
  const command = remote(snapshot.command('restore'), {
    summary: 'Load a snapshot, or one job of it',
    details:
      'It shows a plan, and changes nothing until that is confirmed. It deletes nothing, and is safe to run again. ' +
      `It exits 2 if something could not be loaded. ${PASSPHRASE}`,
    examples: ['operator snapshot restore backup.snap', 'operator snapshot restore --job web --yes backup.snap'],
  });
  withLoadOptions(command, ['services', 'periodic'])
    .argument('<file>')
    .addOption(passphraseFile())
    .addOption(identity())
    .option('--keep-existing', 'only add what is missing, and replace nothing')
    .option('--revive-tokens', 'also restore tokens that were revoked or changed here')
    .action(async (path, { job, start, dryRun, keepExisting, reviveTokens, json, ...keys }) => {
      const { terminal, client } = session;
      if (json) terminal.prose = 'stderr';
      const { header, entries } = await open(session, path, keys);
      const { runLoad, namespaceToLoad } = await import('../../load/run.ts');
      terminal.say(`From ${header.Cluster} as it was at ${header.Time}, into ${client.connection.address.origin}.`, '');
      await runLoad(session, {
        client,
        terms: { Source: 'snapshot', Start: start, ReviveTokens: reviveTokens },
        entries,
        job,
        namespace: namespaceToLoad(session, job),
        keepsWhatDiffers: keepExisting && 'the one here is kept, as --keep-existing asks',
        dryRun,
      });
    });
}
