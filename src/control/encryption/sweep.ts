import { activeKey, type EncryptedSecret, type Keyring, type KeyringEntry, type Sweep } from '../../model/keyring.ts';
import type { StoredVariable, VariableRef } from '../../model/variable.ts';
import type { Platform } from '../../platform/platform.ts';
import type { Operation } from '../../platform/table.ts';
import { tryWrite } from '../../store/core/access.ts';
import { indexesAfter } from '../../store/core/registry.ts';
import { putKeyring } from '../../store/keyring.ts';
import { authMethods } from '../../store/login.ts';
import { getWebhook, putWebhook } from '../../store/notifications.ts';
import { tokens, variablesIn } from '../../store/registries.ts';
import { readEarlierVersions, rewriteEarlierVersion } from '../../store/variable-versions.ts';
import { Undecryptable } from './data-keys.ts';
import { decryptItems, encryptVariable } from './items.ts';
import { allVariables, ensureKeyring } from './keyring.ts';
import { decryptSecret, encryptSecret, WEBHOOK_OWNER } from './secrets.ts';

/** One minute's share of a sweep, which leaves `timers` half of its timeout for the rest. */
const SWEEP_MS = 15_000;

const isSettled = ({ entries }: Keyring, stored: StoredVariable | EncryptedSecret): boolean =>
  'key' in stored && entries.some(({ key, state }) => key.id === stored.key.id && state !== 'rekeying');

/** The indexes stay, so no task restarts and no check-and-set fails. A write that comes between wins. */
async function encryptAnew(
  platform: Platform,
  keyring: Keyring,
  stored: StoredVariable,
  put: (encrypted: StoredVariable) => Operation,
): Promise<void> {
  if (isSettled(keyring, stored)) return;
  const { namespace, path, createIndex, modifyIndex, version, lock } = stored;
  try {
    const items = await decryptItems(platform, stored, stored);
    const variable = { namespace, path, createIndex, modifyIndex, version, lock, items };
    const encrypted = await encryptVariable(platform, activeKey(keyring), variable);
    await tryWrite(platform, [put(encrypted)]);
  } catch (error) {
    // One damaged row must not hold up the rest. A plain one can fail only for the active key, and must be tried again.
    if (!(error instanceof Undecryptable) || 'items' in stored) throw error;
    platform.log.error('a variable cannot be encrypted anew', { namespace, path, error });
  }
}

/** Each secret that is not a variable, with the write that stores it under another key. */
async function* allSecrets(platform: Platform) {
  const webhook = await getWebhook(platform);
  if (webhook) {
    const put = (target: EncryptedSecret) => putWebhook(webhook, { ...webhook, target });
    yield { owner: WEBHOOK_OWNER, stored: webhook.target, put };
  }
  for await (const method of authMethods.list(platform)) {
    const put = (clientSecret: EncryptedSecret) => authMethods.put(method, { ...method, clientSecret });
    yield { owner: ['auth-method', method.name] as const, stored: method.clientSecret, put };
  }
  for await (const token of tokens.list(platform)) {
    const put = (secret: EncryptedSecret) => tokens.put(token, { ...token, secret });
    yield { owner: ['token', token.accessorId] as const, stored: token.secret, put };
  }
}

/** Says whether it reached the end. Another try passes quickly over what this one has done. */
async function encryptSecretsAnew(platform: Platform, keyring: Keyring, deadline: number): Promise<boolean> {
  for await (const { owner, stored, put } of allSecrets(platform)) {
    if (!stored || isSettled(keyring, stored)) continue;
    if (platform.clock.now() > deadline) return false;
    try {
      const secret = await decryptSecret(platform, owner, stored);
      await tryWrite(platform, [put(await encryptSecret(platform, activeKey(keyring), owner, secret))]);
    } catch (error) {
      if (!(error instanceof Undecryptable)) throw error;
      platform.log.error('a secret cannot be encrypted anew', { owner, error });
    }
  }
  return true;
}

/** Secrets come before any variable. */
const START: VariableRef = { namespace: '', path: '' };

/** Returns the variable at which time ran out, or nothing at the end. */
async function walk(platform: Platform, keyring: Keyring, from = START): Promise<VariableRef | undefined> {
  const deadline = platform.clock.now() + SWEEP_MS;
  if (from.namespace === START.namespace && !(await encryptSecretsAnew(platform, keyring, deadline))) return START;
  for await (const stored of allVariables(platform, from)) {
    if (platform.clock.now() > deadline) return { namespace: stored.namespace, path: stored.path };
    await encryptAnew(platform, keyring, stored, (encrypted) => variablesIn(stored.namespace).put(stored, encrypted));
    for (const earlier of await readEarlierVersions(platform, stored))
      await encryptAnew(platform, keyring, earlier, rewriteEarlierVersion);
  }
  return undefined;
}

function afterWalk(keyring: Keyring, sweep: Sweep, from: VariableRef | undefined): Keyring {
  if (from) return { ...keyring, sweep: { ...sweep, from } };
  if (sweep.againAt !== undefined) return { ...keyring, sweep: { dueAt: sweep.againAt } };
  const [active, ...older] = keyring.entries;
  const inactive = older.map((entry): KeyringEntry => ({ ...entry, state: 'inactive' }));
  return { ...keyring, entries: [active, ...inactive], sweep: undefined };
}

async function advanceSweep(platform: Platform): Promise<void> {
  const keyring = await ensureKeyring(platform);
  const { sweep } = keyring;
  if (!sweep || sweep.dueAt > platform.clock.now()) return;
  const next = afterWalk(keyring, sweep, await walk(platform, keyring, sweep.from));
  // If the keyring has changed meanwhile, the next minute starts from what it says then.
  await tryWrite(platform, [putKeyring(keyring, { ...next, ...indexesAfter(platform, keyring) })]);
}

/** Goes on with the keyring's sweep. When there is none, this costs one read. */
export async function sweepVariables(platform: Platform): Promise<void> {
  try {
    await advanceSweep(platform);
  } catch (error) {
    // `timers` outlives this error, so no other alarm would tell that variables stay in plain text or under an old key.
    platform.metrics.record('FailedSweeps', 1, 'Count');
    throw error;
  }
}
