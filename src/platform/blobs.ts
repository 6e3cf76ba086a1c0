export interface Blobs {
  put(key: string, data: Uint8Array): Promise<void>;
  get(key: string): Promise<Uint8Array | undefined>;
  /** Lists keys in order. */
  list(prefix: string): Promise<{ key: string; size: number }[]>;
  /** Deletes blobs. A missing key is no error. */
  delete(keys: readonly string[]): Promise<void>;
}
