import { describe, expect, it } from 'vitest';
import {
  type Condition,
  type Item,
  type Operation,
  type Query,
  Refused,
  type Table,
} from '../../../src/platform/table.ts';
import { freshTable } from './subjects.ts';

const key = { pk: 'p', sk: 's' };
const put = (item: Item, ...conditions: Condition[]): Operation => ({ kind: 'put', item, conditions });
const isNew: Condition = { name: 'new', attribute: 'pk', is: 'absent' };
const failureOf = (call: Promise<unknown>) => call.catch((error) => error);

async function tableWith(...items: Item[]) {
  const table = await freshTable();
  await table.write(items.map((item) => put(item)));
  return table;
}

async function sortKeys(table: Table, query: Query) {
  const keys = [];
  let after: Item | undefined;
  do {
    const page = await table.query({ ...query, after });
    keys.push(...page.items.map((item) => item.sk));
    after = page.next;
  } while (after);
  return keys;
}

describe('items', () => {
  it('gives back every kind of value', async () => {
    const values = {
      text: 'é😀',
      empty: '',
      whole: -7,
      part: 0.25,
      nanoseconds: 1.7e18,
      yes: true,
      no: false,
      nothing: null,
    };
    const item = {
      ...key,
      ...values,
      bytes: Uint8Array.of(0, 255),
      list: [1, [], { a: 'b' }],
      map: { bytes: Uint8Array.of(1) },
    };
    expect(await (await tableWith(item)).get(key)).toEqual(item);
  });

  it('drops undefined', async () => {
    const table = await tableWith({ ...key, gone: undefined, map: { gone: undefined }, list: [undefined, 1] });
    expect(await table.get(key)).toStrictEqual({ ...key, map: {}, list: [1] });
  });

  it('keeps keys that JavaScript or DynamoDB give a meaning', async () => {
    const meta = JSON.parse('{"__proto__": {"a": "b"}, "constructor": "c", "a.b": "d", "#0": "e"}');
    const table = await tableWith({ ...key, meta });
    const conditions: Condition[] = [{ name: 'own', attribute: 'constructor', is: 'absent' }];
    await table.write([{ kind: 'update', key, conditions, set: { 'a.b': 1, status: 2 }, add: { toString: 3 } }]);
    const item = await table.get(key);
    expect(Object.entries(item.meta).sort()).toEqual(Object.entries(meta).sort());
    expect(item).toMatchObject({ 'a.b': 1, status: 2, toString: 3 });
  });

  it('answers many keys in their order, with repeats and gaps', async () => {
    const items = Array.from({ length: 100 }, (_, n) => ({ pk: `p${n}`, sk: 's' }));
    const absent = Array.from({ length: 30 }, (_, n) => ({ pk: `q${n}`, sk: 's' }));
    const table = await tableWith(...items);
    expect(await table.getMany([...absent, ...items, items[0]])).toEqual([
      ...absent.map(() => undefined),
      ...items,
      items[0],
    ]);
    expect(await table.getMany([])).toEqual([]);
  });

  it('sets, adds and removes in one update', async () => {
    const table = await tableWith({ ...key, kept: 1, sum: 5, removed: 1, unset: 1 });
    await table.write([
      { kind: 'update', key, set: { fresh: 'x', unset: undefined }, add: { sum: -2, zero: 4 }, remove: ['removed'] },
    ]);
    expect(await table.get(key)).toStrictEqual({ ...key, kept: 1, sum: 3, zero: 4, fresh: 'x' });
  });

  it('creates a missing item on update, and deletes a missing one quietly', async () => {
    const table = await freshTable();
    await table.write([
      { kind: 'update', key },
      { kind: 'delete', key: { pk: 'p', sk: 'other' } },
    ]);
    expect(await table.get(key)).toEqual(key);
  });
});

describe('conditions', () => {
  it.each([
    ['absent holds for a missing attribute', { attribute: 'none', is: 'absent' }, true],
    ['absent fails for null', { attribute: 'nothing', is: 'absent' }, false],
    ['present fails for a missing attribute', { attribute: 'none', is: 'present' }, false],
    ['equals holds for the same value', { attribute: 'five', is: 'equals', value: 5 }, true],
    ['equals tells a number from its text', { attribute: 'five', is: 'equals', value: '5' }, false],
    ['atMost holds at the bound', { attribute: 'five', is: 'atMost', value: 5 }, true],
    ['atMost fails past the bound', { attribute: 'five', is: 'atMost', value: 4 }, false],
    ['atMost holds for a missing attribute', { attribute: 'none', is: 'atMost', value: 0 }, true],
  ])('%s', async (_, clause, holds) => {
    const table = await tableWith({ ...key, five: 5, nothing: null });
    const failure = await failureOf(
      table.write([{ kind: 'check', key, conditions: [{ name: 'it', ...clause } as Condition] }]),
    );
    expect(failure?.refusals[0].condition).toBe(holds ? undefined : 'it');
  });

  it('names the first clause that failed in a plain write, and shows the item', async () => {
    const item = { ...key, fence: 2 };
    const table = await tableWith(item);
    const exists: Condition = { name: 'exists', attribute: 'pk', is: 'present' };
    const failure = await failureOf(
      table.write([put(key, exists, { name: 'fence', attribute: 'fence', is: 'equals', value: 1 }, isNew)]),
    );
    expect(failure).toBeInstanceOf(Refused);
    expect(failure.refusals).toEqual([{ operation: 0, condition: 'fence', found: item }]);
  });

  it('writes nothing of a refused transaction, and names each operation that failed', async () => {
    const table = await tableWith(key);
    const exists: Condition = { name: 'exists', attribute: 'pk', is: 'present' };
    const failure = await failureOf(
      table.write([put({ pk: 'p', sk: 'a' }, isNew), put(key, isNew), put({ pk: 'p', sk: 'b' }, exists)]),
    );
    expect(failure.refusals).toEqual([
      { operation: 1, condition: 'new', found: key },
      { operation: 2, condition: 'exists', found: undefined },
    ]);
    expect(await sortKeys(table, { partition: 'p' })).toEqual(['s']);
  });

  it('takes an update with a clause for each of 90 ports', async () => {
    const table = await freshTable();
    const ports = Array.from({ length: 90 }, (_, n) => `port:${20_000 + n}`);
    const conditions = ports.map((port): Condition => ({ name: port, attribute: port, is: 'atMost', value: 0 }));
    const claim = (taken: string[]): Operation => ({
      kind: 'update',
      key,
      conditions,
      add: Object.fromEntries(taken.map((port) => [port, 1])),
    });
    await table.write([claim(ports.slice(89))]);
    expect((await failureOf(table.write([claim(ports)]))).by('port:20089')).toBe(true);
  });

  it('lets exactly 50 of 100 racing writers into 50 slots', async () => {
    const table = await freshTable();
    const take = (n: number) =>
      table.write([
        {
          kind: 'update',
          key,
          add: { used: 1 },
          conditions: [{ name: 'fits', attribute: 'used', is: 'atMost', value: 49 }],
        },
        put({ pk: 'claims', sk: `${n}` }),
      ]);
    await Promise.allSettled(Array.from({ length: 100 }, (_, n) => take(n)));
    expect((await table.get(key)).used).toBe(50);
    expect(await sortKeys(table, { partition: 'claims' })).toHaveLength(50);
  });
});

describe('queries', () => {
  // In UTF-16 the last two are the other way round.
  const keys = ['a', 'a#1', 'a#2', 'b', 'é', '\uffee', '😀'];
  const filled = () => tableWith(...keys.map((sk) => ({ pk: 'p', sk })), { pk: 'pa', sk: 'x' });

  it.each([
    ['reads one partition in byte order', {}, keys],
    ['reads backwards', { descending: true }, keys.toReversed()],
    ['reads a prefix', { range: { prefix: 'a#' } }, ['a#1', 'a#2']],
    ['takes an empty prefix for all', { range: { prefix: '' } }, keys],
    ['includes both bounds', { range: { from: 'a#2', to: 'é' } }, ['a#2', 'b', 'é']],
    ['leaves out what continues the upper bound', { range: { to: 'a' } }, ['a']],
    ['finds nothing between crossed bounds', { range: { from: 'b', to: 'a' } }, []],
    ['pages forwards', { limit: 2 }, keys],
    ['pages backwards within a range', { limit: 1, descending: true, range: { prefix: 'a' } }, ['a#2', 'a#1', 'a']],
  ])('%s', async (_, query, expected) => {
    expect(await sortKeys(await filled(), { partition: 'p', ...query })).toEqual(expected);
  });

  it('keeps an index sparse, with keys alone, and moves an entry with its item', async () => {
    const table = await tableWith(
      { ...key, ipk: 'i', isk: '1', opk: 'o', osk: '1', body: 'x' },
      { pk: 'p', sk: 'half', ipk: 'i' },
    );
    const entries = async (index, partition) => (await table.query({ index, partition })).items;
    await expect.poll(() => entries('byId', 'i')).toEqual([{ ...key, ipk: 'i', isk: '1' }]);
    await table.write([{ kind: 'update', key, set: { opk: 'other' }, remove: ['isk'] }]);
    await expect.poll(() => entries('byOwner', 'other')).toEqual([{ ...key, opk: 'other', osk: '1' }]);
    expect([await entries('byId', 'i'), await entries('byOwner', 'o')]).toEqual([[], []]);
  });

  it('pages through index entries that share a sort key', async () => {
    const table = await tableWith(...keys.map((sk) => ({ pk: 'p', sk, ipk: 'i', isk: 'same' })));
    const found = async () => new Set(await sortKeys(table, { index: 'byId', partition: 'i', limit: 2 }));
    await expect.poll(found).toEqual(new Set(keys));
  });
});

describe('limits', () => {
  it.each([
    ['an item over 400 KB', [put({ ...key, body: 'x'.repeat(410 * 1024) })]],
    ['101 operations', Array.from({ length: 101 }, (_, n) => put({ pk: 'p', sk: `${n}` }))],
    ['two operations on one item', [put(key), { kind: 'delete', key }]],
    ['an empty key', [put({ pk: 'p', sk: '' })]],
    ['an index key that is not text', [put({ ...key, ipk: 1, isk: 'a' })]],
    ['an update of a key attribute', [{ kind: 'update', key, set: { sk: 'other' } }]],
  ])('rejects %s', async (_, operations) => {
    const table = await freshTable();
    const failure = await failureOf(table.write(operations as Operation[]));
    expect(failure.name).toBe('InvalidCall');
    expect(await sortKeys(table, { partition: 'p' })).toEqual([]);
  });

  it('takes the longest keys', async () => {
    const long = { pk: 'p'.repeat(2048), sk: 's'.repeat(1024), ipk: 'i'.repeat(2048), isk: 'k'.repeat(1024) };
    const table = await tableWith(long);
    await expect.poll(async () => (await table.query({ index: 'byId', partition: long.ipk })).items).toEqual([long]);
  });
});
