import { createECDH, type ECDH, hkdfSync } from 'node:crypto';
import { decrypt, encrypt, KEY_BYTES } from './cipher.ts';

/** Encryption for one waiting invocation. Its private key is only in its memory, so no root key is needed. */

const CURVE = 'prime256v1';
const PUBLIC_KEY_BYTES = 65;

const sharedKey = (own: ECDH, theirs: Uint8Array, context: string): Uint8Array =>
  new Uint8Array(hkdfSync('sha256', own.computeSecret(theirs), '', context, KEY_BYTES));

export class Reader {
  private readonly pair = createECDH(CURVE);
  readonly publicKey = this.pair.generateKeys('base64');

  /** Gives nothing unless the bytes were encrypted for this reader, with this context. */
  decrypt(context: string, encrypted: Uint8Array): Buffer | undefined {
    const key = sharedKey(this.pair, encrypted.subarray(0, PUBLIC_KEY_BYTES), context);
    return decrypt(key, context, encrypted.subarray(PUBLIC_KEY_BYTES));
  }
}

export function encryptForReader(publicKey: string, context: string, plain: Uint8Array): Buffer {
  const pair = createECDH(CURVE);
  const own = pair.generateKeys();
  return Buffer.concat([own, encrypt(sharedKey(pair, Buffer.from(publicKey, 'base64'), context), context, plain)]);
}
