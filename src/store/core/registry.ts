import type { z } from 'zod';
import type { Span } from '../../model/span.ts';
import { type Indexes, nextIndex } from '../../model/stamp.ts';
import type { Platform } from '../../platform/platform.ts';
import type { Condition, Operation } from '../../platform/table.ts';
import { get, getItems, iterate } from './access.ts';
import { equals, isNew, ofKind, packedRecord, type Upgrade } from './record.ts';

const AS_READ = 'the record is as read';
const PAGE = 200;

/** The indexes of a record that takes the place of the one read. */
export function indexesAfter({ clock }: Platform, read: Indexes | undefined): Indexes {
  const modifyIndex = nextIndex(read?.modifyIndex ?? 0, clock.now());
  return { createIndex: read?.createIndex ?? modifyIndex, modifyIndex };
}

/** Named records that seldom change. They share one partition, so their lists are consistent. */
export function registry<T extends Indexes>(
  kind: string,
  schema: z.ZodType<T>,
  nameOf: (value: T) => string,
  scope = '',
  upgrades: Upgrade[] = [],
) {
  const record = packedRecord(kind, schema, upgrades);
  const partition = `${kind}#${scope}`;
  const key = (name: string) => ({ pk: partition, sk: name });
  const asRead = (read: T | undefined): Condition[] => [
    read ? equals(AS_READ, 'modifyIndex', read.modifyIndex) : isNew(AS_READ),
  ];
  return {
    read: record.read,

    get: (platform: Platform, name: string): Promise<T | undefined> => get(platform, record, key(name)),

    getMany: async (platform: Platform, names: readonly string[]): Promise<T[]> =>
      ofKind(record, await getItems(platform, [...new Set(names)].map(key))),

    /** Lists the records in order of name. */
    async *list(platform: Platform, { prefix = '', from = '' }: Span = {}): AsyncGenerator<T> {
      const range = from > prefix ? { from } : prefix ? { prefix } : undefined;
      for await (const item of iterate(platform, { partition, range, limit: PAGE })) {
        if (!item.sk.startsWith(prefix)) return;
        yield record.read(item);
      }
    },

    put: (read: T | undefined, value: T): Operation => ({
      kind: 'put',
      item: record.item(key(nameOf(value)), value, { modifyIndex: value.modifyIndex }),
      conditions: asRead(read),
    }),

    /** Holds a transaction to the record as it was read. */
    check: (read: T): Operation => ({ kind: 'check', key: key(nameOf(read)), conditions: asRead(read) }),

    checkAbsent: (name: string): Operation => ({ kind: 'check', key: key(name), conditions: asRead(undefined) }),

    delete: (read: T): Operation => ({ kind: 'delete', key: key(nameOf(read)), conditions: asRead(read) }),
  };
}
