import { createInterface } from 'node:readline';
import { Writable } from 'node:stream';
import { Decrypter, Encrypter } from 'age-encryption';
import { inputName, readText } from '../input.ts';
import type { Session } from '../session.ts';

/** What locks and opens a snapshot. A secret never comes from the command line, where other users could read it. */

const VARIABLE = 'DROVER_SNAPSHOT_PASSPHRASE';
/** Whoever has the file can guess without limit, and it holds every secret of the cluster. */
const MIN_PASSPHRASE = 12;
const MAX_KEY_FILE_BYTES = 64 * 1024;

export interface Keys {
  passphraseFile?: string | undefined;
  recipient?: string[] | undefined;
  identity?: string | undefined;
}

/** Asks questions at the terminal, and shows nothing of the answers. */
async function askUnseen({ shell }: Session, questions: string[]): Promise<string[]> {
  const output = new Writable({ write: (_chunk, _encoding, done) => done() });
  const reader = createInterface({ input: shell.stdin, output, terminal: true, historySize: 0 });
  const typed = reader[Symbol.asyncIterator]();
  const answers: string[] = [];
  try {
    for (const question of questions) {
      shell.stderr.write(question);
      const { done, value } = await typed.next();
      shell.stderr.write('\n');
      if (done) throw new Error('No passphrase was given');
      answers.push(value);
    }
    return answers;
  } finally {
    reader.close();
  }
}

async function passphraseOf(session: Session, { passphraseFile }: Keys, isNew: boolean): Promise<string> {
  if (passphraseFile !== undefined) {
    const [first = '', ...rest] = (await readText(session, passphraseFile, MAX_KEY_FILE_BYTES)).split(/\r?\n/);
    if (!first || rest.some(Boolean))
      throw new Error(`${inputName(passphraseFile)} must hold the passphrase, on one line`);
    return first;
  }
  const set = session.shell.env[VARIABLE];
  if (set) return set;
  if (!session.terminal.interactive)
    throw new Error(
      `A passphrase is needed: set ${VARIABLE}, or pass --passphrase-file${isNew ? '. Or name a key with --recipient' : ''}`,
    );
  const [typed = '', again = typed] = await askUnseen(session, ['Passphrase: ', ...(isNew ? ['Once more: '] : [])]);
  if (typed !== again) throw new Error('The two passphrases differ');
  return typed;
}

export async function encrypterFor(session: Session, keys: Keys): Promise<Encrypter> {
  const encrypter = new Encrypter();
  for (const [position, recipient] of (keys.recipient ?? []).entries()) {
    try {
      encrypter.addRecipient(recipient);
    } catch {
      // It is not quoted, since it may be the secret half.
      throw new Error(
        `Recipient ${position + 1} is not a public key of age. One starts with age1, and age-keygen prints it`,
      );
    }
  }
  if (keys.recipient) return encrypter;
  const passphrase = await passphraseOf(session, keys, true);
  if ([...passphrase].length < MIN_PASSPHRASE)
    throw new Error(`A passphrase needs at least ${MIN_PASSPHRASE} characters`);
  encrypter.setPassphrase(passphrase);
  return encrypter;
}

export async function decrypterFor(session: Session, keys: Keys, byPassphrase: boolean): Promise<Decrypter> {
  const decrypter = new Decrypter();
  if (byPassphrase) {
    if (keys.identity !== undefined)
      throw new Error('The snapshot was saved under a passphrase, so no --identity opens it');
    decrypter.addPassphrase(await passphraseOf(session, keys, false));
    return decrypter;
  }
  if (keys.identity === undefined)
    throw new Error("The snapshot was saved for a recipient: name that key's file with --identity");
  if (keys.identity.startsWith('AGE-SECRET-KEY-'))
    throw new Error('--identity takes the file that holds the key, and never the key');
  const lines = (await readText(session, keys.identity, MAX_KEY_FILE_BYTES)).split('\n').map((line) => line.trim());
  const identities = lines.filter((line) => line && !line.startsWith('#'));
  try {
    for (const identity of identities.length > 0 ? identities : ['']) decrypter.addIdentity(identity);
  } catch {
    throw new Error(`${inputName(keys.identity)} is not a file of age identities, as age-keygen writes`);
  }
  return decrypter;
}
