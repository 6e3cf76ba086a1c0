import { randomUUID } from 'node:crypto';
import { lstat, open, realpath, rename, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { constants, gunzipSync, gzipSync } from 'node:zlib';
import type { Decrypter, Encrypter } from 'age-encryption';
import * as z from 'zod/mini';
import { Entry } from '../../wire/snapshot.ts';
import { inputName, readInput } from '../input.ts';
import { bytes, MIB } from '../output/format.ts';
import type { Session } from '../session.ts';

/**
 * A snapshot is an age file. Within it are lines of JSON in gzip: a header, the entries, and their count. age's
 * encryption is authenticated piece by piece up to a marked last one, so no change or cut goes unnoticed.
 */

const FORMAT = 1;
const NAME = 'drover-snapshot';
/** A snapshot is held in memory whole, so that none of it is used before all of it is verified. */
const MAX_BYTES = 1024 * MIB;
const AGE = 'age-encryption.org/v1\n';

const Header = z.object({
  Is: z.literal(NAME),
  Format: z.int(),
  Release: z.string(),
  Cluster: z.string(),
  Time: z.string(),
});
const Start = z.pick(Header, { Is: true, Format: true });
const End = z.strictObject({ Entries: z.int() });
export type Header = z.infer<typeof Header>;

export interface Snapshot {
  header: Header;
  entries: Entry[];
}

export const headerOf = (facts: Omit<Header, 'Is' | 'Format'>): Header => ({ Is: NAME, Format: FORMAT, ...facts });

/** The file that a path stands for. Renaming over a link would leave its target stale, and over a device destroy it. */
async function placeOf(path: string): Promise<string> {
  const place = await realpath(path).catch(() => path);
  const found = await lstat(place).catch(() => undefined);
  if (path === '-' || (found && !found.isFile())) throw new Error(`Cannot write ${path}: it is not a regular file`);
  return place;
}

async function flush(path: string): Promise<void> {
  const handle = await open(path, 'r');
  await handle.sync().finally(() => handle.close());
}

/** Writes a snapshot beside its place, and moves it there once it is whole and on disk. Returns its size. */
export async function writeSnapshot(
  path: string,
  encrypter: Encrypter,
  take: () => Promise<Snapshot>,
): Promise<number> {
  const place = await placeOf(path);
  const partial = join(dirname(place), `.${basename(place).slice(0, 100)}.${randomUUID()}.partial`);
  const unwritable = (error: NodeJS.ErrnoException): never => {
    throw new Error(
      `Cannot write ${path}: ${error.code === 'ENOENT' ? 'its directory does not exist' : error.message.replace(/, \w+ '.*/s, '')}`,
    );
  };
  // The place is tried before the cluster is read, and nothing lies there while it is.
  await (await open(partial, 'wx', 0o600).catch(unwritable)).close();
  await rm(partial);

  const { header, entries } = await take();
  const text = Buffer.concat(
    [header, ...entries, { Entries: entries.length }].map((line) => Buffer.from(`${JSON.stringify(line)}\n`)),
  );
  if (text.length > MAX_BYTES) throw new Error(`The snapshot has over ${bytes(MAX_BYTES)}, and could not be restored`);
  const content = await encrypter.encrypt(gzipSync(text));
  try {
    await writeFile(partial, content, { flag: 'wx', mode: 0o600 });
    await flush(partial);
    await rename(partial, place);
  } catch (error) {
    await rm(partial, { force: true });
    unwritable(error as NodeJS.ErrnoException);
  }
  await flush(dirname(place));
  return content.length;
}

/** Nomad's snapshot is a tar archive in gzip, which starts with the name of its first file. */
function isOfRaft(content: Buffer): boolean {
  try {
    const start = gunzipSync(content.subarray(0, 1024), { finishFlush: constants.Z_SYNC_FLUSH });
    return /^(meta\.json|state\.bin)\0/.test(start.toString('latin1', 0, 16));
  } catch {
    return false;
  }
}

function checkStart(content: Buffer, name: string): void {
  if (content.toString('latin1', 0, AGE.length) === AGE) return;
  if (isOfRaft(content))
    throw new Error(
      `${name} is a snapshot of Nomad's Raft log, which only Nomad can read. Copy from a running Nomad with \`drover import --from ADDRESS\``,
    );
  throw new Error(`${name} is ${content.length === 0 ? 'empty' : 'not a Drover snapshot, or its start is damaged'}`);
}

function* linesOf(text: Buffer): Generator<unknown> {
  for (let at = 0, end = text.indexOf('\n'); end >= 0; at = end + 1, end = text.indexOf('\n', at))
    yield JSON.parse(text.toString('utf8', at, end));
}

function parse(packed: Uint8Array, name: string): Snapshot {
  let lines: unknown[] = [];
  try {
    lines = [...linesOf(gunzipSync(packed, { maxOutputLength: MAX_BYTES }))];
  } catch {
    // The parser's message would quote the text, which may be a secret.
  }
  const format = Start.safeParse(lines[0]).data?.Format;
  if (format === undefined) throw new Error(`${name} is encrypted with age, but holds no Drover snapshot`);
  if (format > FORMAT)
    throw new Error(`${name} has format ${format}, and this release reads up to ${FORMAT}: upgrade drover`);
  const header = Header.safeParse(lines[0]).data;
  const entries = z.array(Entry).safeParse(lines.slice(1, -1)).data;
  if (header && entries && End.safeParse(lines.at(-1)).data?.Entries === entries.length) return { header, entries };
  throw new Error(`${name} is not a whole snapshot`);
}

/** Reads and verifies a whole snapshot. `keyFor` is told whether the file wants a passphrase. */
export async function readSnapshot(
  session: Session,
  path: string,
  keyFor: (byPassphrase: boolean) => Promise<Decrypter>,
): Promise<Snapshot> {
  const name = inputName(path);
  const content = await readInput(session, path, MAX_BYTES);
  checkStart(content, name);
  const byPassphrase = content.toString('latin1', AGE.length, AGE.length + 10) === '-> scrypt ';
  const decrypter = await keyFor(byPassphrase);
  const packed = await decrypter.decrypt(content).catch((error) => {
    if (!/no identity matched/.test(String(error)))
      throw new Error(`${name} is damaged: it has been cut short or changed`);
    throw new Error(`That ${byPassphrase ? 'passphrase' : 'identity'} does not open ${name}`);
  });
  return parse(packed, name);
}
