import { isDeepStrictEqual } from 'node:util';
import { activeKey } from '../../model/keyring.ts';
import type { Span } from '../../model/span.ts';
import {
  type Items,
  JOB_VARIABLES,
  MAX_VARIABLE_BYTES,
  type StoredVariable,
  VARIABLE_PATH,
  type Variable,
  type VariableHeader,
  type VariableRef,
} from '../../model/variable.ts';
import type { Platform } from '../../platform/platform.ts';
import { indexesAfter } from '../../store/core/registry.ts';
import { variablesIn } from '../../store/registries.ts';
import { commit, type Operator, type Proposal } from '../commit.ts';
import { Undecryptable } from '../encryption/data-keys.ts';
import { decryptItems, encryptVariable } from '../encryption/items.ts';
import { ensureKeyring } from '../encryption/keyring.ts';
import { Rejection } from '../rejection.ts';
import { requireNamespace } from '../settings/namespaces.ts';

/** The outcome of a check-and-set. When it fails, `variable` is what stands instead. */
export interface Checked {
  done: boolean;
  /** It has no items if they can no longer be decrypted. */
  variable: (VariableHeader & { items?: Items }) | undefined;
}

function problemWith(path: string, items: Items): string | undefined {
  if (!VARIABLE_PATH.test(path)) return 'a path is 1 to 128 letters, digits and the signs - _ ~ /';
  const isUnder = (directory: string) => `${path}/`.startsWith(`${directory}/`);
  if (isUnder('nomad') && !isUnder(JOB_VARIABLES) && !isUnder('nomad/job-templates')) {
    return `under "nomad", only "${JOB_VARIABLES}" and "nomad/job-templates" hold variables`;
  }
  if (items.length === 0) return 'a variable needs at least one item';
  const bytes = Buffer.byteLength(items.flat().join(''));
  return bytes > MAX_VARIABLE_BYTES ? `its items have ${bytes} bytes, over ${MAX_VARIABLE_BYTES}` : undefined;
}

/** An expected index of 0 asks that there be no such variable. */
const isAsExpected = (read: VariableHeader | undefined, expected: number | undefined): boolean =>
  expected === undefined || expected === (read?.modifyIndex ?? 0);

async function opened(platform: Platform, ref: VariableRef, stored: StoredVariable): Promise<Variable> {
  const { createIndex, modifyIndex } = stored;
  return { ...ref, createIndex, modifyIndex, items: await decryptItems(platform, ref, stored) };
}

/** What a write finds in its way. A variable that will never decrypt can still be replaced. */
async function standing(platform: Platform, ref: VariableRef, read?: StoredVariable): Promise<Checked['variable']> {
  try {
    return read && (await opened(platform, ref, read));
  } catch (error) {
    if (error instanceof Undecryptable) return read;
    throw error;
  }
}

const unwritten = (done: boolean, variable: Checked['variable']): Proposal<Checked> => ({
  operations: [],
  result: { done, variable },
});

export async function putVariable(operator: Operator, ref: VariableRef, given: Items, expected?: number) {
  const { platform } = operator;
  const problem = problemWith(ref.path, given);
  if (problem) throw new Rejection('invalid', `invalid variable: ${problem}`);
  await requireNamespace(platform, ref.namespace);
  const items = given.toSorted(([a], [b]) => (a < b ? -1 : 1));
  const variables = variablesIn(ref.namespace);
  return commit(operator, { code: 'variable.put', ...ref }, async () => {
    const read = await variables.get(platform, ref.path);
    const before = await standing(platform, ref, read);
    if (!isAsExpected(read, expected)) return unwritten(false, before);
    if (isDeepStrictEqual(before?.items, items)) return unwritten(true, before);
    const variable = { ...ref, items, ...indexesAfter(platform, read) };
    const encrypted = await encryptVariable(platform, activeKey(await ensureKeyring(platform)), variable);
    return { operations: [variables.put(read, encrypted)], result: { done: true, variable } };
  });
}

export function deleteVariable(operator: Operator, ref: VariableRef, expected?: number): Promise<Checked> {
  const { platform } = operator;
  const variables = variablesIn(ref.namespace);
  return commit(operator, { code: 'variable.delete', ...ref }, async () => {
    const read = await variables.get(platform, ref.path);
    if (read && !isAsExpected(read, expected)) return unwritten(false, await standing(platform, ref, read));
    return { operations: read ? [variables.delete(read)] : [], result: { done: true, variable: undefined } };
  });
}

export async function getVariable(platform: Platform, ref: VariableRef): Promise<Variable | undefined> {
  const stored = await variablesIn(ref.namespace).get(platform, ref.path);
  return stored && opened(platform, ref, stored);
}

/** A namespace's variables, in order of path. */
export const variablesOf = (platform: Platform, namespace: string, span: Span): AsyncGenerator<VariableHeader> =>
  variablesIn(namespace).list(platform, span);
