import type { Item, Key, Operation, Page, Query, RowChange, Table } from '../../../src/platform/table.ts';
import { Contended, INDEXES, keyOf } from '../../../src/platform/table.ts';
import type { Timeline } from './timeline.ts';
import type { Weather } from './weather.ts';

const nameOf = ({ pk, sk }: Key): string => `${pk}\n${sk}`;

function inRange(value: string, { range = {} }: Query): boolean {
  if ('prefix' in range) return value.startsWith(range.prefix);
  return value >= (range.from ?? '') && (range.to === undefined || value <= range.to);
}

/** Puts older states of items in the place of the present ones, within the stretch of keys that a page covers. */
function rewound(page: Page, query: Query, older: ReadonlyMap<string, { item: Item | undefined }>): Page {
  const { partition, sort } = query.index ? INDEXES[query.index] : { partition: 'pk', sort: 'sk' };
  const compare = (a: Item, b: Item) =>
    (query.descending ? -1 : 1) * Buffer.compare(Buffer.from(String(a[sort])), Buffer.from(String(b[sort])));
  const items = page.items.filter((item) => !older.has(nameOf(item)));
  for (const { item } of older.values()) {
    if (item?.[partition] !== query.partition || !inRange(String(item[sort]), query)) continue;
    if ((query.after && compare(item, query.after) <= 0) || (page.next && compare(item, page.next) > 0)) continue;
    items.push(query.index ? { pk: item.pk, sk: item.sk, [partition]: item[partition], [sort]: item[sort] } : item);
  }
  return { ...page, items: items.sort(compare) };
}

export interface TableHabits {
  /** How long a transaction holds its items, before its commit and again after. */
  lockMs(): number;
  /** At the moment of each commit. */
  onCommit(changes: RowChange[]): void;
  /** Once readers can see it, which is when the stream may tell of it. */
  onVisible(change: RowChange): void;
}

/**
 * The embedded table as DynamoDB shows it. A transaction holds its items for a while and cancels any write that meets
 * them, its items appear one by one, a query can be cut anywhere, and the indexes lag.
 */
export class UnevenTable implements Table {
  readonly transactions = { tried: 0, cancelled: 0 };
  /** The embedded table's changes go here, during the call that makes them. */
  readonly tapped: RowChange[] = [];
  private readonly locked = new Set<string>();
  private readonly unseen = new Map<string, { item: Item | undefined }>();
  private readonly unindexed = new Map<string, { item: Item | undefined; until: number }>();

  constructor(
    private readonly real: Table,
    private readonly timeline: Timeline,
    private readonly weather: Weather,
    private readonly habits: TableHabits,
  ) {}

  get isSettled(): boolean {
    return this.locked.size === 0 && this.unindexed.size === 0;
  }

  async get(key: Key): Promise<Item | undefined> {
    return (await this.getMany([key]))[0];
  }

  async getMany(keys: readonly Key[]): Promise<(Item | undefined)[]> {
    const items = await this.real.getMany(keys);
    return keys.map((key, at) => (this.unseen.get(nameOf(key)) ?? { item: items[at] }).item);
  }

  async query(query: Query): Promise<Page> {
    const cut = this.weather.strikes('shortPage') ? Math.ceil(this.weather.span(1, 20)) : undefined;
    const page = await this.real.query(cut ? { ...query, limit: Math.min(cut, query.limit ?? cut) } : query);
    const older = query.index ? this.unindexed : this.unseen;
    const seen = older.size === 0 ? page : rewound(page, query, older);
    // Much can be committed between two pages.
    if (cut && page.next && this.weather.odds(0.3)) await this.timeline.sleep(this.weather.span(20, 4000));
    return seen;
  }

  async write(operations: readonly Operation[]): Promise<void> {
    const names = operations.map((operation) => nameOf(keyOf(operation)));
    const isTransaction = operations.length > 1 || operations[0]?.kind === 'check';
    this.transactions.tried += Number(isTransaction);
    if (names.some((name) => this.locked.has(name)) || this.weather.strikes('conflict')) {
      this.transactions.cancelled += Number(isTransaction);
      throw new Contended('conflict');
    }
    if (!isTransaction) return (await this.commit(operations)).forEach((change) => void this.reveal(change));
    const held = new Set(names);
    for (const name of names) this.locked.add(name);
    try {
      await this.timeline.sleep(this.habits.lockMs());
      const changes = await this.commit(operations);
      const show = (change: RowChange) => {
        this.reveal(change);
        held.delete(nameOf(change.key));
        this.locked.delete(nameOf(change.key));
      };
      if (this.weather.strikes('halfVisible')) {
        const longest = this.weather.span(5, 1500);
        await Promise.all(
          changes.map((each) => this.timeline.sleep(this.weather.between(0, longest)).then(() => show(each))),
        );
      } else {
        await this.timeline.sleep(this.habits.lockMs());
        changes.forEach(show);
      }
    } finally {
      for (const name of held) this.locked.delete(name);
    }
  }

  private async commit(operations: readonly Operation[]): Promise<RowChange[]> {
    const written = this.real.write(operations);
    const changes = this.tapped.splice(0);
    for (const { key, before } of changes) this.unseen.set(nameOf(key), { item: before });
    if (changes.length > 0) this.habits.onCommit(changes);
    await written;
    return changes;
  }

  private reveal(change: RowChange): void {
    const name = nameOf(change.key);
    this.unseen.delete(name);
    this.habits.onVisible(change);
    const lags = this.weather.strikes('indexLag');
    if (!lags && !this.unindexed.has(name)) return;
    const entry = this.unindexed.get(name) ?? { item: change.before, until: 0 };
    const until = Math.max(entry.until + 1, this.timeline.now + this.weather.span(5, 20_000));
    this.unindexed.set(name, Object.assign(entry, { until }));
    this.timeline.after(until - this.timeline.now, () => {
      entry.item = change.after;
      if (entry.until === until) this.unindexed.delete(name);
    });
  }
}
