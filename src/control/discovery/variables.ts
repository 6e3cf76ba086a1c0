import { isDeepStrictEqual } from 'node:util';
import type { Span } from '../../model/span.ts';
import { JOB_VARIABLES, MAX_VARIABLE_BYTES, VARIABLE_PATH, type Variable } from '../../model/variable.ts';
import type { Platform } from '../../platform/platform.ts';
import { indexesAfter } from '../../store/core/registry.ts';
import { variablesIn } from '../../store/registries.ts';
import { commit, type Operator, type Proposal } from '../commit.ts';
import { Rejection } from '../rejection.ts';
import { requireNamespace } from '../settings/namespaces.ts';

export type VariableRef = Pick<Variable, 'namespace' | 'path'>;

/** The outcome of a check-and-set. When it fails, `variable` is what stands instead. */
export interface Checked {
  done: boolean;
  variable: Variable | undefined;
}

function problemWith(path: string, items: Variable['items']): string | undefined {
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
const isAsExpected = (read: Variable | undefined, expected: number | undefined): boolean =>
  expected === undefined || expected === (read?.modifyIndex ?? 0);

const unwritten = (done: boolean, variable: Variable | undefined): Proposal<Checked> => ({
  operations: [],
  result: { done, variable },
});

export async function putVariable(operator: Operator, ref: VariableRef, given: Variable['items'], expected?: number) {
  const { platform } = operator;
  const problem = problemWith(ref.path, given);
  if (problem) throw new Rejection('invalid', `invalid variable: ${problem}`);
  await requireNamespace(platform, ref.namespace);
  const items = given.toSorted(([a], [b]) => (a < b ? -1 : 1));
  const variables = variablesIn(ref.namespace);
  return commit(operator, { code: 'variable.put', ...ref }, async () => {
    const read = await variables.get(platform, ref.path);
    if (!isAsExpected(read, expected)) return unwritten(false, read);
    if (isDeepStrictEqual(read?.items, items)) return unwritten(true, read);
    const variable = { ...ref, items, ...indexesAfter(platform, read) };
    return { operations: [variables.put(read, variable)], result: { done: true, variable } };
  });
}

export function deleteVariable(operator: Operator, ref: VariableRef, expected?: number): Promise<Checked> {
  const { platform } = operator;
  const variables = variablesIn(ref.namespace);
  return commit(operator, { code: 'variable.delete', ...ref }, async () => {
    const read = await variables.get(platform, ref.path);
    if (read && !isAsExpected(read, expected)) return unwritten(false, read);
    return { operations: read ? [variables.delete(read)] : [], result: { done: true, variable: undefined } };
  });
}

export const getVariable = (platform: Platform, { namespace, path }: VariableRef): Promise<Variable | undefined> =>
  variablesIn(namespace).get(platform, path);

/** A namespace's variables, in order of path. */
export const variablesOf = (platform: Platform, namespace: string, span: Span): AsyncGenerator<Variable> =>
  variablesIn(namespace).list(platform, span);
