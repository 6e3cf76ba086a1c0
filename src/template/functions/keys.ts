import { contentOf, keyOf, pathOfKey, pathOfPrefix } from '../../model/consul-keys.ts';
import type { Items } from '../../model/variable.ts';
import { fromBytes } from '../bytes.ts';
import { TemplateError } from '../error.ts';
import { type Context, type FunctionTable, fixed, listOf, type Parameter, text, wrongType } from '../signature.ts';
import { Dict, Struct, type Value } from '../value.ts';
import { nest } from './maps.ts';

/** The functions of Consul's KV store, which read variables. */

/** The cost of decoding a key, sorting it and making a value of it. */
const STEPS_PER_KEY = 20;

/** Takes a leading slash and `@datacenter` off a query. A namespace has one store, whatever the datacenter. */
export function keyIn(query: string): string {
  if (/\?(ns|partition)=/.test(query))
    throw new TemplateError("Consul's namespaces and partitions are not supported; a task reads its own namespace");
  return query.replace(/@[\w.-]+$/, '').replace(/^\//, '');
}

function opened({ path, items }: { path: string; items: Items }, { budget }: Context) {
  const content = contentOf(items);
  if ('problem' in content) throw new TemplateError(`the variable ${path} ${content.problem}`);
  budget.spendOnText(content.value.length);
  return { value: fromBytes(content.value), flags: BigInt(content.flags) };
}

/** Null if there is no such key, and undefined while there is no answer. */
function read(query: string, context: Context): string | null | undefined {
  if (query === '') return undefined;
  const result = context.lookup({ kind: 'variable', path: pathOfKey(keyIn(query)) });
  if (result?.kind !== 'variable') return undefined;
  return result.variable && opened(result.variable, context).value;
}

/** As in Consul, a prefix is text and not a folder: "app" also finds "apple". Folders' own keys are left out. */
const listing = (depth: 'top' | 'all', whenEmpty: 'wait' | 'render') =>
  fixed([text], ([query], context) => {
    if (query === '') return [];
    const prefix = keyIn(query);
    const result = context.lookup({ kind: 'tree', prefix: pathOfPrefix(prefix) });
    if (result?.kind !== 'tree') return [];
    context.budget.spend(result.variables.length * STEPS_PER_KEY);
    const pairs = result.variables
      .flatMap((variable) => {
        const Path = keyOf(variable.path, variable.items);
        if (Path === undefined) throw new TemplateError(`the variable ${variable.path} is not at the path of any key`);
        const Key = Path.startsWith(prefix) ? Path.slice(prefix.length).replace(/^\/+/, '') : '';
        const isShown = Key !== '' && (depth === 'top' ? !Key.includes('/') : !Key.endsWith('/'));
        return isShown ? { Path, Key, variable, order: Buffer.from(Path) } : [];
      })
      .sort((a, b) => Buffer.compare(a.order, b.order));
    if (pairs.length === 0 && whenEmpty === 'wait') context.waitFor(`a key under "${prefix}"`);
    return pairs.map(({ Path, Key, variable }) => {
      const { value, flags } = opened(variable, context);
      const [CreateIndex, ModifyIndex] = [BigInt(variable.createdAt), BigInt(variable.modifiedAt)];
      const fields = { Path, Key, Value: value, CreateIndex, ModifyIndex, LockIndex: 0n, Flags: flags, Session: '' };
      return new Struct('KeyPair', fields);
    });
  });

const pair: Parameter<{ key: string; fields: Struct['fields'] }> = (value, budget) =>
  value instanceof Struct && value.type === 'KeyPair'
    ? { key: text(value.fields.Key ?? null, budget), fields: value.fields }
    : wrongType('the pairs of ls or tree', value);

export const keyFunctions: FunctionTable = {
  byKey: fixed([listOf(pair)], ([pairs]) => {
    const groups = new Map<string, Value[]>();
    for (const { key, fields } of pairs) {
      const [top = '', ...below] = key.split('/');
      if (below.length === 0) continue;
      if (!groups.has(top)) groups.set(top, []);
      groups.get(top)?.push(new Struct('KeyPair', { ...fields, Key: below.join('/') }));
    }
    return new Dict(groups, { zero: [] });
  }),
  explode: fixed([listOf(pair)], ([pairs], { budget }) =>
    nest(
      pairs.map(({ key, fields }) => [key, fields.Value ?? null]),
      budget,
    ),
  ),
  key: fixed([text], ([query], context) => {
    const value = read(query, context);
    const key = keyIn(query);
    if (value === null) context.waitFor(`key "${key}", which does not exist`, pathOfKey(key));
    return value ?? '';
  }),
  keyExists: fixed([text], ([query], context) => typeof read(query, context) === 'string'),
  keyOrDefault: fixed([text, text], ([query, fallback], context) => read(query, context) || fallback),
  ls: listing('top', 'render'),
  safeLs: listing('top', 'wait'),
  safeTree: listing('all', 'wait'),
  tree: listing('all', 'render'),
};
