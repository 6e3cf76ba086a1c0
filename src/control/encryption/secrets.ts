import type { DataKey, EncryptedSecret } from '../../model/keyring.ts';
import { decrypt, encrypt } from '../../platform/cipher.ts';
import type { Platform } from '../../platform/platform.ts';
import { Undecryptable, unwrap } from './data-keys.ts';

/** Whose secret it is: an auth method by name, a token by accessor ID, or the webhook. A copy in another's row does not decrypt. */
export type Owner = readonly [kind: 'auth-method' | 'token' | 'webhook', name: string];

export const WEBHOOK_OWNER: Owner = ['webhook', 'cluster'];

export async function encryptSecret(
  platform: Platform,
  key: DataKey,
  owner: Owner,
  secret: string,
): Promise<EncryptedSecret> {
  const encrypted = encrypt(await unwrap(platform, key), JSON.stringify(owner), Buffer.from(secret));
  return { key, ciphertext: encrypted.toString('base64') };
}

export async function decryptSecret(platform: Platform, owner: Owner, stored: EncryptedSecret): Promise<string> {
  const key = await unwrap(platform, stored.key);
  const plain = decrypt(key, JSON.stringify(owner), Buffer.from(stored.ciphertext, 'base64'));
  if (plain) return plain.toString();
  const [kind, name] = owner;
  if (kind === 'webhook') throw new Undecryptable('the webhook does not decrypt: set it again');
  if (kind === 'token') throw new Undecryptable(`the secret of the token ${name} does not decrypt`);
  throw new Undecryptable(`the client secret of the auth method "${name}" does not decrypt: set it again`);
}
