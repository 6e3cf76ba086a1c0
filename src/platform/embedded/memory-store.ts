import type { Mutation, Span, Store, StoreKey } from './store.ts';

/** A store for tests and simulations: it does no I/O and sets no timer. */
export class MemoryStore implements Store {
  private readonly values = new Map<StoreKey, Uint8Array>();
  private readonly sorted: StoreKey[] = [];

  get(key: StoreKey): Uint8Array | undefined {
    const value = this.values.get(key);
    // The value is copied, since decoded bytes are a view that the caller may change.
    return value && Buffer.from(value);
  }

  *scan({ start, end }: Span, descending = false) {
    const first = this.position(start);
    const last = this.position(end) - 1;
    for (let step = 0; step <= last - first; step++) {
      const key = this.sorted[descending ? last - step : first + step] ?? '';
      const value = this.get(key);
      if (value) yield { key, value };
    }
  }

  async commit(decide: () => readonly Mutation[]): Promise<void> {
    for (const { key, value } of decide()) {
      if (value) {
        if (!this.values.has(key)) this.sorted.splice(this.position(key), 0, key);
        this.values.set(key, value);
      } else if (this.values.delete(key)) {
        this.sorted.splice(this.position(key), 1);
      }
    }
  }

  async close(): Promise<void> {}

  /** The position of the first key that is not less than this one. */
  private position(key: StoreKey): number {
    let low = 0;
    let high = this.sorted.length;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.sorted[middle] ?? '') < key) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
