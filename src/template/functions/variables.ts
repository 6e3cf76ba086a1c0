import type { LookupResult } from '../../protocol/watch.ts';
import { TemplateError } from '../error.ts';
import { type Context, type FunctionTable, fixed, text, variadic } from '../signature.ts';
import { Dict, type Methods, Struct, type Value } from '../value.ts';
import { timeValue } from './time.ts';

type Variable = NonNullable<Extract<LookupResult, { kind: 'variable' }>['variable']>;
type Header = Omit<Variable, 'items'>;

/** A query's path, without its `@namespace`. */
export const pathIn = (query: string): string => query.replace(/@.*/s, '').replace(/^\/|\/$/g, '');

/** A task reads only its own namespace. */
function ownPath(query: string, context: Context): string {
  const [, namespace = context.namespace] = query.split('@');
  if (namespace.split('.')[0] !== context.namespace) {
    throw new TemplateError(`a task reads variables of its own namespace only, which is ${context.namespace}`);
  }
  return pathIn(query);
}

const headerFields = (header: Header): Record<string, Value> => ({
  Namespace: header.namespace,
  Path: header.path,
  CreateTime: timeValue(header.createdAt),
  ModifyTime: timeValue(header.modifiedAt),
});

const metadata = (header: Header): Struct => new Struct('NomadVarMeta', headerFields(header), { text: header.path });

function itemsOf(variable: Variable): Dict {
  const family: Methods = {
    Metadata: fixed([], () => metadata(variable)),
    Parent: fixed([], () => new Struct('NomadVariable', { ...headerFields(variable), Items: items })),
  };
  const item = (Key: string, Value: string) =>
    new Struct('NomadVarItem', { Key, Value }, { text: Value, methods: family });
  const pairs = new Dict(variable.items).sorted();
  const items: Dict = new Dict(
    variable.items.map(([key, value]) => [key, item(key, value)]),
    {
      zero: item('', ''),
      methods: {
        ...family,
        Keys: fixed([], () => pairs.map(([key]) => key)),
        Values: fixed([], () => pairs.map(([, value]) => value)),
        Tuples: fixed([], () => pairs.map(([K, V]) => new Struct('NomadVarTuple', { K, V }))),
      },
    },
  );
  return items;
}

function read(path: string, context: Context): Variable | null | undefined {
  const result = context.lookup({ kind: 'variable', path });
  return result?.kind === 'variable' ? result.variable : undefined;
}

const listing = (whenEmpty: 'wait' | 'render') =>
  variadic([], text, (_, [query = ''], context) => {
    const [prefix = ''] = query.split('@');
    ownPath(query, context);
    const result = context.lookup({ kind: 'variables', prefix });
    if (result?.kind !== 'variables') return [];
    if (result.variables.length === 0 && whenEmpty === 'wait') context.waitFor(`a variable under ${prefix}`);
    context.budget.spend(result.variables.length * 50);
    return result.variables.map(metadata);
  });

export const variableFunctions: FunctionTable = {
  nomadVar: fixed([text], ([query], context) => {
    if (query === '') return null;
    const path = ownPath(query, context);
    const variable = read(path, context);
    if (variable === null) context.waitFor(`variable ${path}, which does not exist`, path);
    context.budget.spend(10 * (variable?.items.length ?? 0));
    return variable ? itemsOf(variable) : null;
  }),
  nomadVarExists: fixed([text], ([query], context) => query !== '' && Boolean(read(ownPath(query, context), context))),
  nomadVarList: listing('render'),
  nomadVarListSafe: listing('wait'),
};
