import type { Items, VariableHeader, VariableRef } from '../../model/variable.ts';
import { LOCK_DELAY, LOCK_TTL, type Lock } from '../../model/variable-lock.ts';
import type { Platform } from '../../platform/platform.ts';
import { untilFresh, write } from '../../store/core/access.ts';
import { indexesAfter } from '../../store/core/registry.ts';
import { deleteRenewal, putRenewal } from '../../store/lock-renewals.ts';
import { variablesIn } from '../../store/registries.ts';
import { commit, type Operator } from '../commit.ts';
import { Rejection } from '../rejection.ts';
import { requireNamespace } from '../settings/namespaces.ts';
import { isFree, isHeldAs, lockStateOf, wordBar } from './lock-state.ts';
import {
  barred,
  type Checked,
  checkVariable,
  missingVariable,
  proposeItems,
  standing,
  withNotice,
} from './variables.ts';

const notHeld = ({ path }: VariableRef) => new Rejection('conflict', wordBar('not-held', path));

/**
 * Locks a variable, and makes it if need be. Items replace those that it has. The variable's index rises with each
 * holder, so it serves as a fencing token. A caller may choose the ID, and its holder may ask again, which renews it.
 */
export async function acquireLock(
  operator: Operator,
  ref: VariableRef,
  asked: Partial<Lock>,
  items: Items,
): Promise<Checked> {
  const { platform } = operator;
  checkVariable(ref.path, items, { mayBeEmpty: true });
  await requireNamespace(platform, ref.namespace);
  const { id = platform.random.uuid(), ttl = LOCK_TTL.usual, delay = LOCK_DELAY.usual } = asked;
  return commit(operator, { code: 'variable.lock', ...ref }, async () => {
    const read = await variablesIn(ref.namespace).get(platform, ref.path);
    const state = await lockStateOf(platform, read);
    const own = isHeldAs(state, { ...asked, id }) ? state : undefined;
    if (!own && !isFree(state)) return barred('locked');
    const lock = own?.lock ?? { id, ttl, delay };
    const before = await standing(platform, ref, read);
    const held = items.length > 0 || !before ? items : before.items;
    if (!held) throw new Rejection('invalid', `the variable "${ref.path}" does not decrypt: put it again`);
    const { operations, result } = await proposeItems(platform, ref, { read, before }, held, lock);
    const at = Math.max(own?.renewal.at ?? 0, platform.clock.now());
    const renewal = putRenewal(ref, state?.renewal, { lockId: id, at });
    return { operations: [...operations, renewal], result, isHeartbeat: operations.length === 0 };
  });
}

/** A renewal is a heartbeat and no operator's change, so it does not go through `commit`. It needs no key. */
export function renewLock(platform: Platform, ref: VariableRef, lockId: string): Promise<VariableHeader> {
  return untilFresh(platform, async () => {
    const read = await variablesIn(ref.namespace).get(platform, ref.path);
    if (!read) throw missingVariable();
    const state = await lockStateOf(platform, read);
    if (!state || !isHeldAs(state, { id: lockId })) throw notHeld(ref);
    const at = Math.max(state.renewal.at, platform.clock.now());
    await write(platform, [putRenewal(ref, state.renewal, { lockId, at })]);
    return read;
  });
}

/** Its holder has stopped, so the lock is free at once, even if it had lapsed. The items stay as they are encrypted. */
export function releaseLock(operator: Operator, ref: VariableRef, lockId: string): Promise<VariableHeader> {
  const { platform } = operator;
  const variables = variablesIn(ref.namespace);
  return commit(operator, { code: 'variable.unlock', ...ref }, async () => {
    const read = await variables.get(platform, ref.path);
    if (!read) throw missingVariable();
    const state = await lockStateOf(platform, read);
    if (state?.lock.id !== lockId) throw notHeld(ref);
    const freed = { ...read, lock: undefined, ...indexesAfter(platform, read) };
    const operations = [...withNotice(platform, ref, variables.put(read, freed)), deleteRenewal(ref, state.renewal)];
    return { operations, result: freed };
  });
}
