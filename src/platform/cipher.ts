import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';

export const ALGORITHM = 'aes-256-gcm';
export const KEY_BYTES = 32;
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

export const randomKey = (): Uint8Array => randomBytes(KEY_BYTES);

/** Gives the nonce, the tag and the ciphertext, in that order. `context` is not stored, and `decrypt` needs the same. */
export function encrypt(key: Uint8Array, context: string, plain: Uint8Array): Buffer {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(ALGORITHM, key, nonce).setAAD(Buffer.from(context));
  const body = Buffer.concat([cipher.update(plain), cipher.final()]);
  return Buffer.concat([nonce, cipher.getAuthTag(), body]);
}

/** Gives nothing if the key or the context is another, or the bytes have been changed. */
export function decrypt(key: Uint8Array, context: string, encrypted: Uint8Array): Buffer | undefined {
  const bodyAt = NONCE_BYTES + TAG_BYTES;
  if (encrypted.length < bodyAt) return undefined;
  const decipher = createDecipheriv(ALGORITHM, key, encrypted.subarray(0, NONCE_BYTES), { authTagLength: TAG_BYTES });
  decipher.setAAD(Buffer.from(context)).setAuthTag(encrypted.subarray(NONCE_BYTES, bodyAt));
  const plain = decipher.update(encrypted.subarray(bodyAt));
  try {
    return Buffer.concat([plain, decipher.final()]);
  } catch {
    return undefined;
  }
}
