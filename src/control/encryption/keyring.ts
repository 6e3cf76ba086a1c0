import { activeKey, type Keyring, type KeyringEntry } from '../../model/keyring.ts';
import type { StoredVariable, VariableRef } from '../../model/variable.ts';
import type { Platform } from '../../platform/platform.ts';
import { untilFresh, write } from '../../store/core/access.ts';
import { perWorker } from '../../store/core/per-worker.ts';
import { indexesAfter } from '../../store/core/registry.ts';
import { getKeyring, putKeyring } from '../../store/keyring.ts';
import { authMethods } from '../../store/login.ts';
import { getWebhook } from '../../store/notifications.ts';
import { tokens, variablesIn } from '../../store/registries.ts';
import { readEarlierVersions } from '../../store/variable-versions.ts';
import { commit, type Operator } from '../commit.ts';
import { Rejection } from '../rejection.ts';
import { readNamespaces } from '../settings/namespaces.ts';
import { newDataKey, unwrapAfresh } from './data-keys.ts';

/** Bounds the keyring's row. Each variable carries its own wrapped key, so dropping the oldest entry loses nothing. */
const MAX_KEYS = 100;
/** For this long a deploy may leave an earlier release's `api` running, which writes plain text. */
const DEPLOY_MS = 15 * 60_000;
/** Longer than `api` may run, so that by then every write which read the old active key has landed. */
const WRITE_MS = 60_000;
/** A list of jobs asks after the root key for each that waits, and one probe serves them all for this long. */
const PROBE_MS = 10_000;

/** The first call makes the first key, and with it a sweep for what earlier releases stored. */
export function ensureKeyring(platform: Platform): Promise<Keyring> {
  return untilFresh(platform, async () => {
    const read = await getKeyring(platform);
    if (read) return read;
    const key = await newDataKey(platform);
    const indexes = indexesAfter(platform, undefined);
    const keyring: Keyring = {
      entries: [{ key, state: 'active', createIndex: indexes.createIndex }],
      sweep: { dueAt: 0, againAt: platform.clock.now() + DEPLOY_MS },
      ...indexes,
    };
    await write(platform, [putKeyring(undefined, keyring)]);
    return keyring;
  });
}

export const listKeys = async (platform: Platform): Promise<{ entries: KeyringEntry[]; modifyIndex: number }> =>
  (await getKeyring(platform)) ?? { entries: [], modifyIndex: 0 };

/** Every variable, in order of namespace and path. */
export async function* allVariables(platform: Platform, from?: VariableRef): AsyncGenerator<StoredVariable> {
  for (const { name } of await readNamespaces(platform)) {
    if (from && name < from.namespace) continue;
    yield* variablesIn(name).list(platform, { from: name === from?.namespace ? from.path : '' });
  }
}

export interface Rotation {
  /** Also moves every stored variable to the new key. */
  full: boolean;
  /** Goes on although the root key is not the one that wrapped the active key. */
  force: boolean;
}

export async function rotateKey(operator: Operator, { full, force }: Rotation): Promise<KeyringEntry> {
  const { platform } = operator;
  const before = await ensureKeyring(platform);
  // Under the wrong root key, a rotation would leave variables under two, and no deploy could read them all.
  if (!force) await unwrapAfresh(platform, activeKey(before));
  const key = await newDataKey(platform);
  return commit(operator, { code: 'keyring.rotate', keyId: key.id, full }, async () => {
    const read = await ensureKeyring(platform);
    const indexes = indexesAfter(platform, read);
    const entry: KeyringEntry = { key, state: 'active', createIndex: indexes.modifyIndex };
    const older = read.entries
      .filter((each) => each.key.id !== key.id)
      .slice(0, MAX_KEYS - 1)
      .map((each): KeyringEntry => ({ ...each, state: full || each.state === 'rekeying' ? 'rekeying' : 'inactive' }));
    const againAt = Math.max(read.sweep?.againAt ?? 0, platform.clock.now() + WRITE_MS);
    const sweep = full ? { dueAt: 0, againAt } : read.sweep;
    return { operations: [putKeyring(read, { entries: [entry, ...older], sweep, ...indexes })], result: entry };
  });
}

const stillInUse = (user: string) =>
  new Rejection('invalid', `the key still encrypts ${user}; rotate with --full, and wait until it is inactive`);

export function removeKey(operator: Operator, keyId: string): Promise<void> {
  const { platform } = operator;
  return commit(operator, { code: 'keyring.remove', keyId }, async () => {
    const read = await getKeyring(platform);
    if (!read?.entries.some(({ key }) => key.id === keyId)) throw new Rejection('notFound', 'key not found');
    const [active, ...older] = read.entries;
    if (active.key.id === keyId) throw new Rejection('invalid', 'the active key cannot be removed; rotate first');
    for await (const each of allVariables(platform)) {
      const versions = [each, ...(await readEarlierVersions(platform, each))];
      const using = versions.find((version) => 'key' in version && version.key.id === keyId);
      if (!using) continue;
      const user = `${using === each ? '' : 'an earlier version of '}the variable "${each.path}" of namespace "${each.namespace}"`;
      throw stillInUse(user);
    }
    for await (const { name, clientSecret } of authMethods.list(platform)) {
      if (clientSecret?.key.id === keyId) throw stillInUse(`the client secret of the auth method "${name}"`);
    }
    for await (const { accessorId, secret } of tokens.list(platform)) {
      if (secret?.key.id === keyId) throw stillInUse(`the secret of the token ${accessorId}`);
    }
    if ((await getWebhook(platform))?.target.key.id === keyId) throw stillInUse('the webhook');
    const entries: Keyring['entries'] = [active, ...older.filter(({ key }) => key.id !== keyId)];
    return { operations: [putKeyring(read, { ...read, entries, ...indexesAfter(platform, read) })], result: undefined };
  });
}

async function probe(platform: Platform): Promise<string | undefined> {
  const keyring = await getKeyring(platform);
  try {
    if (keyring) await unwrapAfresh(platform, activeKey(keyring));
    return undefined;
  } catch (error) {
    if (error instanceof Rejection) return error.message;
    throw error;
  }
}

const lastProbe = perWorker((): { fault?: Promise<string | undefined>; until: number } => ({ until: 0 }));

/** Why the active key cannot be unwrapped just now, or nothing if it can. */
export async function keyringFault(platform: Platform): Promise<string | undefined> {
  const [last, now] = [lastProbe(platform), platform.clock.now()];
  if (last.until <= now) Object.assign(last, { fault: probe(platform), until: now + PROBE_MS });
  return last.fault;
}
