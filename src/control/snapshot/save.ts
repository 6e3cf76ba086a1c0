import { gzipSync } from 'node:zlib';
import { checkAnyway } from '../../store/audit.ts';
import { commit, type Operator } from '../commit.ts';
import { Undecryptable } from '../encryption/data-keys.ts';
import { Rejection } from '../rejection.ts';
import type { Found, Kind } from './kind.ts';
import { KINDS } from './kinds.ts';

/** A page ends once it has this much. With one more entry of the largest, it still fits a function's reply of 6 MB. */
const PAGE_BYTES = 512 * 1024;
const PAGE_MS = 8000;
/** A value is packed past this size, so that the largest job fits a reply and a request together with its text. */
const PLAIN_BYTES = 256 * 1024;
const READ_AT_ONCE = 10;

export type SavedEntry = { kind: string; name: string } & (
  | (ReturnType<NonNullable<Kind['links']>> & ({ value: unknown } | { packed: string }))
  | { unreadable: string }
);

interface Place {
  kind: string;
  at: string;
}

async function entryOf(kind: Kind, found: Found<unknown>): Promise<SavedEntry | undefined> {
  try {
    const read = await found.read();
    if (read === undefined) return undefined;
    const value = kind.schema.parse(read);
    const json = JSON.stringify(value);
    const content = json.length > PLAIN_BYTES ? { packed: gzipSync(json).toString('base64') } : { value };
    return { kind: kind.name, name: kind.nameOf(value), ...kind.links?.(value), ...content };
  } catch (error) {
    if (error instanceof Undecryptable) return { kind: kind.name, name: found.at, unreadable: error.message };
    throw error;
  }
}

/** All that is to be saved from a place on, a few at a time. */
async function* batchesFrom({ platform }: Operator, from: Place | undefined) {
  const first = from ? KINDS.findIndex(({ name }) => name === from.kind) : 0;
  if (first < 0) throw new Rejection('invalid', 'next_token: not a token of a snapshot');
  for (const kind of KINDS.slice(first)) {
    const batch: Found<unknown>[] = [];
    for await (const found of kind.list(platform, kind.name === from?.kind ? from.at : ''))
      if (batch.push(found) === READ_AT_ONCE) yield { kind, batch: batch.splice(0) };
    if (batch.length > 0) yield { kind, batch };
  }
}

async function fill(operator: Operator, from: Place | undefined): Promise<{ entries: SavedEntry[]; next?: Place }> {
  const { clock } = operator.platform;
  const deadline = clock.now() + PAGE_MS;
  const entries: SavedEntry[] = [];
  let [bytes, isLate] = [0, false];
  for await (const { kind, batch } of batchesFrom(operator, from)) {
    const read = await Promise.all(batch.map(async (found) => ({ at: found.at, entry: await entryOf(kind, found) })));
    for (const { at, entry } of read) {
      if (isLate || bytes > PAGE_BYTES) return { entries, next: { kind: kind.name, at } };
      if (!entry) continue;
      entries.push(entry);
      bytes += Buffer.byteLength(JSON.stringify(entry));
    }
    isLate = clock.now() > deadline;
  }
  return { entries };
}

/** One page of a snapshot. Any page holds secrets and can be asked for alone, so each is audited before it is given. */
export async function snapshotPage(operator: Operator, from: Place | undefined) {
  const page = await fill(operator, from);
  const action = { code: 'snapshot.save', from: from?.kind, entries: page.entries.length } as const;
  return commit(operator, action, async () => ({ operations: [checkAnyway()], result: page }));
}
