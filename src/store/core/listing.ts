import type { Span } from '../../model/span.ts';
import type { Platform } from '../../platform/platform.ts';
import type { Item, Key } from '../../platform/table.ts';
import { getItems, iterate, merge, queryAll } from './access.ts';
import { shardOf, shardPartitions } from './keys.ts';
import { ofKind, type RecordType } from './record.ts';

/** Lists and look-ups by ID, through the indexes. They lag, so nothing is decided from them. */

const HEX = [...'0123456789abcdef'];
const NAME_SHARDS = 4;
/** A page is as many rows as one BatchGet reads. */
const PAGE = 100;

/**
 * The index keys of a row that is listed by ID. They are sharded by first digit, so that an ID's prefix leads to one
 * partition.
 */
export const listedById = (kind: string, id: string) => ({ ipk: `${kind}#${id.charAt(0)}`, isk: id });
export const listedByName = (kind: string, name: string) => ({
  ipk: `${kind}#${shardOf(name, NAME_SHARDS)}`,
  isk: name,
});
export const ownedBy = (owner: string, order: string) => ({ opk: owner, osk: order });

const keyOfEntry = ({ pk, sk }: Item): Key => ({ pk, sk });

async function* entries(platform: Platform, partitions: string[], { prefix = '', from = '' }: Span) {
  const start = Buffer.compare(Buffer.from(from), Buffer.from(prefix)) > 0 ? from : prefix;
  const range = start === '' ? undefined : start === prefix ? { prefix } : { from: start };
  const shards = partitions.map((partition) => iterate(platform, { index: 'byId', partition, range, limit: PAGE }));
  for await (const entry of merge(shards, 'isk')) {
    if (!String(entry.isk).startsWith(prefix)) return;
    yield entry;
  }
}

async function* hydrate<T>(platform: Platform, type: RecordType<T>, found: AsyncIterable<Item>): AsyncGenerator<T> {
  let keys: Key[] = [];
  for await (const entry of found) {
    if (keys.push(keyOfEntry(entry)) < PAGE) continue;
    yield* ofKind(type, await getItems(platform, keys));
    keys = [];
  }
  yield* ofKind(type, await getItems(platform, keys));
}

/** Lists rows in order of ID. It reads only as far as the caller goes. */
export function listById<T>(platform: Platform, type: RecordType<T>, span: Span = {}): AsyncGenerator<T> {
  const digits = HEX.filter((digit) => !span.prefix || span.prefix.startsWith(digit));
  const partitions = digits.map((digit) => `${type.kind}#${digit}`);
  return hydrate(platform, type, entries(platform, partitions, span));
}

/** Lists rows in order of name. `keep` spares the reading of rows whose name alone rules them out. */
export function listByName<T>(platform: Platform, type: RecordType<T>, span: Span, keep?: (name: string) => boolean) {
  async function* kept() {
    for await (const entry of entries(platform, shardPartitions(type.kind, NAME_SHARDS), span)) {
      if (keep?.(String(entry.isk)) ?? true) yield entry;
    }
  }
  return hydrate(platform, type, kept());
}

export async function findById<T>(platform: Platform, type: RecordType<T>, id: string): Promise<T | undefined> {
  if (!/^[0-9a-f-]{36}$/.test(id)) return undefined;
  const partition = listedById(type.kind, id).ipk;
  const found = await queryAll(platform, { index: 'byId', partition, range: { from: id, to: id } });
  return ofKind(type, await getItems(platform, found.map(keyOfEntry)))[0];
}

export function listOwned<T>(platform: Platform, type: RecordType<T>, owner: string, descending = false) {
  return hydrate(platform, type, iterate(platform, { index: 'byOwner', partition: owner, descending }));
}

export async function collect<T>(source: AsyncIterable<T>, limit = Number.POSITIVE_INFINITY): Promise<T[]> {
  const all: T[] = [];
  for await (const each of source) if (all.push(each) >= limit) break;
  return all;
}
