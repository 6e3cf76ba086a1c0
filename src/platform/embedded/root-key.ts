import { createHash } from 'node:crypto';
import { decrypt, encrypt } from '../cipher.ts';
import type { RootKey, Wrapped } from '../root-key.ts';

const FINGERPRINT_DIGITS = 16;

export class EmbeddedRootKey implements RootKey {
  private readonly name: string;

  constructor(private readonly key: Uint8Array) {
    this.name = createHash('sha256').update(key).digest('hex').slice(0, FINGERPRINT_DIGITS);
  }

  async wrap(keyId: string, dataKey: Uint8Array): Promise<Wrapped> {
    return { bytes: encrypt(this.key, keyId, dataKey), rootKey: this.name };
  }

  async unwrap(keyId: string, { bytes }: Wrapped): Promise<Uint8Array | undefined> {
    return decrypt(this.key, keyId, bytes);
  }
}
