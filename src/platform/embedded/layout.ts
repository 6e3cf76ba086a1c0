import { createHash } from 'node:crypto';
import { INDEXES, type IndexName, type Item, type Key, LIMITS, type Query } from '../table.ts';
import { check, checkKey, checkKeyPart } from './limits.ts';
import { AFTER_TEXT, type Span, type StoreKey, toStoreKey } from './store.ts';

/** Longer text is hashed where its order does not matter, to keep a key within lmdb's limit. */
const MAX_VERBATIM_BYTES = 200;

/** A part of a key that delimits itself, so that no partition is a prefix of another. */
function segment(text: string): StoreKey {
  const bytes = toStoreKey(text);
  if (bytes.length > MAX_VERBATIM_BYTES) return `#${createHash('sha256').update(text).digest('base64')}`;
  return `${bytes.length}:${bytes}`;
}

/** Keeps byte order while freeing `END_OF_SORT_KEY` to sort before any continuation. */
const sortable = (text: string): StoreKey => toStoreKey(text).replaceAll('\0', '\0\x01');
const END_OF_SORT_KEY = '\0\0';

/** Where one table's items and index entries lie in the store. */
export class Layout {
  constructor(private readonly table: string) {}

  item(key: Key): StoreKey {
    checkKey(key);
    return this.partition(key.pk) + sortable(key.sk) + END_OF_SORT_KEY;
  }

  /** An item's key in an index, or nothing if the item lacks either of the index's attributes. */
  indexEntry(index: IndexName, item: Item | undefined): { key: StoreKey; keys: Item } | undefined {
    const names = INDEXES[index];
    const [partition, sort] = [item?.[names.partition], item?.[names.sort]];
    if (partition !== undefined) checkKeyPart(partition, names.partition, LIMITS.partitionKeyBytes);
    if (sort !== undefined) checkKeyPart(sort, names.sort, LIMITS.sortKeyBytes);
    if (!item || partition === undefined || sort === undefined) return undefined;
    return {
      key: this.partition(partition, index) + sortable(sort) + END_OF_SORT_KEY + segment(item.pk) + segment(item.sk),
      keys: { pk: item.pk, sk: item.sk, [names.partition]: partition, [names.sort]: sort },
    };
  }

  span({ partition, index, range = {}, descending, after }: Query): Span {
    checkKeyPart(partition, 'a partition', LIMITS.partitionKeyBytes);
    const base = this.partition(partition, index);
    const [low, high] =
      'prefix' in range
        ? [sortable(range.prefix), sortable(range.prefix)]
        : [sortable(range.from ?? ''), range.to === undefined ? '' : sortable(range.to) + END_OF_SORT_KEY];
    const span = { start: base + low, end: base + high + AFTER_TEXT };
    if (!after) return span;
    const last = index ? this.indexEntry(index, after)?.key : this.item(after);
    check(last !== undefined && last >= span.start && last < span.end, 'the starting key is outside the query');
    return descending ? { ...span, end: last } : { ...span, start: `${last}\0` };
  }

  private partition(partition: string, index?: IndexName): StoreKey {
    return `${this.table}/${index ?? 'items'}/${segment(partition)}`;
  }
}
