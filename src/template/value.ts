import { type Budget, checkCount, checkLength, MAX_NESTING } from './budget.ts';
import { TemplateError } from './error.ts';
import type { TemplateFunction } from './signature.ts';

/** A Go value: `bigint` is an int and `number` a float64. */
export type Value = null | boolean | string | bigint | number | Value[] | Dict | Struct;

export type Methods = Readonly<Record<string, TemplateFunction>>;

/** A Go map with string keys. */
export class Dict extends Map<string, Value> {
  /** What a missing key reads as. */
  readonly zero: Value;
  readonly methods: Methods;

  constructor(entries: Iterable<readonly [string, Value]> = [], kind: { zero?: Value; methods?: Methods } = {}) {
    super(entries);
    this.zero = kind.zero ?? null;
    this.methods = kind.methods ?? {};
  }

  /** Go's templates always go through a map in the order of its keys. */
  sorted(): [string, Value][] {
    return [...this].sort(([a], [b]) => compareText(a, b));
  }
}

export class Struct {
  readonly methods: Methods;
  /** What the value prints and encodes as, where that is not its fields. */
  readonly text?: string;

  constructor(
    readonly type: string,
    readonly fields: Readonly<Record<string, Value>>,
    kind: { text?: string; methods?: Methods } = {},
  ) {
    this.methods = kind.methods ?? {};
    this.text = kind.text;
  }
}

export const compareText = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0);

export function typeOf(value: Value): string {
  if (value === null) return 'nil';
  if (Array.isArray(value)) return 'list';
  if (value instanceof Dict) return 'map';
  if (value instanceof Struct) return value.type;
  if (typeof value === 'string') return 'string';
  return typeof value === 'boolean' ? 'bool' : typeof value === 'bigint' ? 'int' : 'float64';
}

export function isTrue(value: Value): boolean {
  if (Array.isArray(value)) return value.length > 0;
  return value instanceof Dict ? value.size > 0 : Boolean(value);
}

/** Lets a variable's item stand for its text, so that `.password` serves as well as `.password.Value`. */
export const unwrap = (value: Value): Value => (value instanceof Struct ? (value.text ?? value) : value);

/**
 * Pays for going over all of a value, and refuses one that is too large or deep for that. Sharing makes both cheap to
 * build: a list that holds another twice doubles it, and a map can be put into itself.
 */
export function measure(root: Value, budget: Budget): void {
  let items = 0;
  let length = 0;
  const visit = (value: Value, depth: number): void => {
    checkCount(items++);
    if (depth > MAX_NESTING) throw new TemplateError(`data nests more than ${MAX_NESTING} deep`);
    const plain = unwrap(value);
    if (typeof plain === 'string') length += plain.length;
    else if (Array.isArray(plain)) for (const item of plain) visit(item, depth + 1);
    else if (plain instanceof Struct) for (const item of Object.values(plain.fields)) visit(item, depth + 1);
    else if (plain instanceof Dict) for (const item of [...plain].flat()) visit(item, depth + 1);
    checkLength(length);
  };
  visit(root, 0);
  budget.spend(items);
  budget.spendOnText(length);
}
