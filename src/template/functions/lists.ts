import { TemplateError } from '../error.ts';
import { printf } from '../format.ts';
import {
  anything,
  bool,
  count,
  data,
  type FunctionTable,
  fixed,
  list,
  listOf,
  ofText,
  type Parameter,
  variadic,
} from '../signature.ts';
import { isTrue, typeOf, unwrap, type Value } from '../value.ts';
import { slice } from './builtin.ts';

/** Text that is equal for equal values, so that sets can do the comparing. */
const identity: Parameter<string> = (value, budget) => printf('%T %#v', [unwrap(value), data(value, budget)]);
const identities = listOf(identity);

const contains = fixed([anything, anything], ([needle, haystack], { budget }) => {
  const [part, value] = [unwrap(data(needle, budget)), unwrap(data(haystack, budget))];
  if (typeof value === 'string') return typeof part === 'string' && value.includes(part);
  return Array.isArray(value) && identities(value, budget).includes(identity(part, budget));
});

const overlap = (judge: (found: boolean[]) => boolean) =>
  fixed([identities, identities], ([needles, haystack]) => {
    const present = new Set(haystack);
    return judge(needles.map((needle) => present.has(needle)));
  });

function chunks(size: number, items: Value[]): Value[] {
  if (size < 1) throw new TemplateError('the size must be at least 1');
  return Array.from({ length: Math.ceil(items.length / size) }, (_, index) =>
    items.slice(index * size, (index + 1) * size),
  );
}

const kindOf = (value: Value): string => {
  const type = typeOf(value);
  return type === 'list' ? 'slice' : type === 'nil' ? 'invalid' : /^[A-Z]/.test(type) ? 'struct' : type;
};

const append = fixed([list, anything], ([items, item]) => [...items, item]);
const listOfArguments = variadic([], anything, (_, items) => items);

/** Lists, and choosing among values. */
export const listFunctions: FunctionTable = {
  contains,
  containsAll: overlap((found) => !found.includes(false)),
  containsAny: overlap((found) => found.includes(true)),
  containsNone: overlap((found) => !found.includes(true)),
  containsNotAll: overlap((found) => found.includes(false)),
  in: (args, context) => contains(args.toReversed(), context),

  sprig_all: variadic([], anything, (_, values) => values.every(isTrue)),
  sprig_any: variadic([], anything, (_, values) => values.some(isTrue)),
  sprig_append: append,
  sprig_chunk: fixed([count, list], (args) => chunks(...args)),
  sprig_coalesce: variadic([], anything, (_, values) => values.find((value) => isTrue(unwrap(value))) ?? null),
  sprig_compact: fixed([list], ([items]) => items.filter(isTrue)),
  sprig_concat: variadic([], list, (_, lists) => lists.flat()),
  sprig_deepEqual: fixed([identity, identity], ([a, b]) => a === b),
  sprig_default: variadic([anything], anything, ([fallback], [value = null]) =>
    isTrue(unwrap(value)) ? value : fallback,
  ),
  sprig_empty: fixed([anything], ([value]) => !isTrue(unwrap(value))),
  sprig_fail: ofText((message) => {
    throw new TemplateError(message);
  }),
  sprig_first: fixed([list], ([items]) => items[0] ?? null),
  sprig_has: fixed([identity, identities], ([needle, haystack]) => haystack.includes(needle)),
  sprig_initial: fixed([list], ([items]) => items.slice(0, -1)),
  sprig_kindIs: fixed([anything, anything], ([kind, value]) => kindOf(value) === kind),
  sprig_kindOf: fixed([anything], ([value]) => kindOf(value)),
  sprig_last: fixed([list], ([items]) => items.at(-1) ?? null),
  sprig_list: listOfArguments,
  sprig_prepend: fixed([list, anything], ([items, item]) => [item, ...items]),
  sprig_push: append,
  sprig_rest: fixed([list], ([items]) => items.slice(1)),
  sprig_reverse: fixed([list], ([items]) => items.toReversed()),
  sprig_slice: variadic([list], count, ([items], bounds) => slice(items, bounds)),
  sprig_ternary: fixed([anything, anything, bool], ([yes, no, condition]) => (condition ? yes : no)),
  sprig_tuple: listOfArguments,
  sprig_uniq: fixed([list], ([items], { budget }) => [
    ...new Map(items.map((item) => [identity(item, budget), item])).values(),
  ]),
  sprig_without: variadic([list], identity, ([items], unwanted, { budget }) => {
    const dropped = new Set(unwanted);
    return items.filter((item) => !dropped.has(identity(item, budget)));
  }),
};
