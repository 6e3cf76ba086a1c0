import type { DataKey } from '../../model/keyring.ts';
import { Items, type StoredVariable, type Variable, type VariableRef } from '../../model/variable.ts';
import { decrypt, encrypt } from '../../platform/cipher.ts';
import type { Platform } from '../../platform/platform.ts';
import { packBytes, unpackBytes } from '../../store/core/record.ts';
import { Undecryptable, unwrap } from './data-keys.ts';

/** Binds a ciphertext to its place, so that a copy in another row does not decrypt. */
const contextOf = ({ namespace, path }: VariableRef): string => JSON.stringify(['variable', namespace, path]);

export async function encryptVariable(platform: Platform, key: DataKey, variable: Variable): Promise<StoredVariable> {
  const { items, ...header } = variable;
  const encrypted = encrypt(await unwrap(platform, key), contextOf(header), packBytes(items));
  return { ...header, key, ciphertext: encrypted.toString('base64') };
}

/** `ref` is the place that the caller asked for. What the row says of its own place could have been copied with it. */
export async function decryptItems(platform: Platform, ref: VariableRef, stored: StoredVariable): Promise<Items> {
  if ('items' in stored) return stored.items;
  const packed = decrypt(await unwrap(platform, stored.key), contextOf(ref), Buffer.from(stored.ciphertext, 'base64'));
  if (packed) return Items.parse(unpackBytes(packed));
  throw new Undecryptable(`the variable "${ref.path}" was changed in the table, and does not decrypt: put it again`);
}
