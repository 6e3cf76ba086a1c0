export interface Wrapped {
  bytes: Uint8Array;
  /** Names the root key, so that whoever restores a table can be told which one it needs. */
  rootKey: string;
}

/** The key that encrypts data keys, and is never in the table. A call that cannot reach it throws within seconds. */
export interface RootKey {
  wrap(keyId: string, dataKey: Uint8Array): Promise<Wrapped>;
  /** Gives nothing unless this root key wrapped these bytes under this ID. */
  unwrap(keyId: string, wrapped: Wrapped): Promise<Uint8Array | undefined>;
}
