import type { Blobs } from '../blobs.ts';
import { checkKeyPart } from './limits.ts';
import { decode, encode, type Store, startingWith, toStoreKey } from './store.ts';

/** S3's limit on a key. */
const MAX_KEY_BYTES = 1024;

const dataKey = (key: string) => `blob/data/${toStoreKey(key)}`;
/** A blob's listing is stored apart from its data, so that a list reads none of that. */
const listingKey = (key: string) => `blob/listing/${toStoreKey(key)}`;

export class EmbeddedBlobs implements Blobs {
  constructor(private readonly store: Store) {}

  async put(key: string, data: Uint8Array): Promise<void> {
    checkKeyPart(key, "a blob's key", MAX_KEY_BYTES);
    const mutations = [
      { key: dataKey(key), value: Buffer.from(data) },
      { key: listingKey(key), value: encode({ key, size: data.length }) },
    ];
    await this.store.commit(() => mutations);
  }

  async get(key: string): Promise<Uint8Array | undefined> {
    checkKeyPart(key, "a blob's key", MAX_KEY_BYTES);
    const data = this.store.get(dataKey(key));
    return data && new Uint8Array(data);
  }

  async list(prefix: string): Promise<{ key: string; size: number }[]> {
    return Array.from(this.store.scan(startingWith(listingKey(prefix))), ({ value }) => decode(value));
  }

  async delete(keys: readonly string[]): Promise<void> {
    for (const key of keys) checkKeyPart(key, "a blob's key", MAX_KEY_BYTES);
    await this.store.commit(() => keys.flatMap((key) => [{ key: dataKey(key) }, { key: listingKey(key) }]));
  }
}
