import { open, type RootDatabase } from 'lmdb';
import type { Mutation, Span, Store, StoreKey } from './store.ts';

/** This page size allows keys of 4,026 bytes, which an index entry with the longest sort key needs. */
const PAGE_BYTES = 8192;

const bytesOf = (key: StoreKey): Buffer => Buffer.from(key, 'latin1');

export class LmdbStore implements Store {
  private readonly database: RootDatabase<Uint8Array, Buffer>;

  constructor(directory: string) {
    this.database = open<Uint8Array, Buffer>({
      path: directory,
      noSubdir: false,
      encoding: 'binary',
      keyEncoding: 'binary',
      pageSize: PAGE_BYTES,
      // With overlapping sync a commit would resolve, and be read, before it has reached the disk.
      overlappingSync: false,
    });
  }

  get(key: StoreKey): Uint8Array | undefined {
    return this.database.get(bytesOf(key));
  }

  scan(span: Span, descending = false) {
    if (span.start >= span.end) return [];
    const [start, end] = [bytesOf(span.start), bytesOf(span.end)];
    const range = descending
      ? { start: end, end: start, reverse: true, exclusiveStart: true, inclusiveEnd: true }
      : { start, end };
    return this.database.getRange(range).map(({ key, value }) => ({ key: key.toString('latin1'), value }));
  }

  /** lmdb runs all the callbacks that are waiting in one transaction, so they share one flush. */
  async commit(decide: () => readonly Mutation[]): Promise<void> {
    await this.database.transaction(() => {
      for (const { key, value } of decide()) {
        if (value) this.database.putSync(bytesOf(key), value);
        else this.database.removeSync(bytesOf(key));
      }
    });
  }

  /** Other processes that have the store open. LMDB tells by kernel locks, so one that was killed is not listed. */
  sharers(): number[] {
    // A process is listed from its first read, so of two that start together at least one sees the other.
    this.get('any');
    this.database.readerCheck();
    const pids = [...this.database.readerList().matchAll(/^\s*(\d+)\s/gm)].map(([, pid]) => Number(pid));
    return pids.filter((pid) => pid !== process.pid);
  }

  close(): Promise<void> {
    return this.database.close();
  }
}
