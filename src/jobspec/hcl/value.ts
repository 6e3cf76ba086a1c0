import { Decimal } from 'decimal.js';
import type { Json } from '../../model/job/field.ts';
import { quote } from '../../model/job/findings.ts';
import { FILE_LIMITS } from '../limits.ts';
import { Fault, LimitFault } from './source.ts';

/** HCL's numbers have 512 bits, at most 156 digits, so a long ID in `env` keeps every digit. */
const PRECISION = 156;
const LARGEST_EXPONENT = 400;
const Exact = Decimal.clone({ precision: PRECISION, maxE: LARGEST_EXPONENT, minE: -LARGEST_EXPONENT });
const CHARACTERS_PER_STEP = 32;

export type Primitive = null | string | boolean | Decimal;
export type Value = Primitive | Sequence | Dictionary;

/** A collection knows its full size from birth, so that one built by doubling is refused before it is ever walked. */
abstract class Collection {
  readonly weight: number = 1;
  readonly depth: number = 1;

  constructor(members: Iterable<Value>, keysWeight = 0) {
    this.weight += keysWeight;
    for (const member of members) {
      this.weight += weightOf(member);
      if (member instanceof Collection) this.depth = Math.max(this.depth, member.depth + 1);
    }
    if (this.weight > FILE_LIMITS.steps) throw new LimitFault(`a value has more than ${FILE_LIMITS.steps} elements`);
    if (this.depth > FILE_LIMITS.nesting) throw new LimitFault(`a value is nested over ${FILE_LIMITS.nesting} deep`);
  }
}

/** A list, tuple or set. The kinds differ in equality, and in that a set is sorted and has no index. */
export class Sequence extends Collection {
  constructor(
    readonly kind: 'tuple' | 'list' | 'set',
    readonly items: readonly Value[],
  ) {
    super(items);
  }
}

/** A map or object, always in the order of its keys. */
export class Dictionary extends Collection {
  readonly entries: ReadonlyMap<string, Value>;

  constructor(
    readonly kind: 'object' | 'map',
    entries: Iterable<readonly [string, Value]>,
  ) {
    const sorted = new Map([...entries].sort(([a], [b]) => compareText(a, b)));
    super(
      sorted.values(),
      [...sorted.keys()].reduce((sum, key) => sum + textWeight(key.length), 0),
    );
    this.entries = sorted;
  }
}

export const tuple = (items: readonly Value[]) => new Sequence('tuple', items);
export const list = (items: readonly Value[]) => new Sequence('list', items);
export const object = (entries: Iterable<readonly [string, Value]>) => new Dictionary('object', entries);

export function set(items: readonly Value[]): Sequence {
  const unique = [...new Map(items.map((item) => [identityOf(item), item]))];
  unique.sort(([idA, a], [idB, b]) => {
    if (isNumber(a) && isNumber(b)) return a.comparedTo(b);
    return typeof a === 'string' && typeof b === 'string' ? compareText(a, b) : compareText(idA, idB);
  });
  return new Sequence(
    'set',
    unique.map(([, item]) => item),
  );
}

export const isNumber = (value: Value | undefined): value is Decimal => value instanceof Decimal;
export const textWeight = (characters: number): number => characters / CHARACTERS_PER_STEP;

export function weightOf(value: Value): number {
  if (value instanceof Collection) return value.weight;
  if (isNumber(value)) return 1 + textWeight(Math.abs(value.e || 0) + value.precision() || 0);
  return typeof value === 'string' ? 1 + textWeight(value.length) : 1;
}

/** Sorting a run of accents takes time with the square of its length. Unicode's own bound is 30. */
const TOO_MANY_ACCENTS = /(?<!\p{M})\p{M}{256}/u;

/** HCL keeps every string in Unicode's composed form. */
export function composed(text: string): string {
  if (TOO_MANY_ACCENTS.test(text)) throw new LimitFault('a character has more than the limit of 255 accents');
  return text.normalize();
}

/** Compares by code point, which is the order of UTF-8 bytes. */
export function compareText(a: string, b: string): number {
  let index = 0;
  while (index < a.length && a.charCodeAt(index) === b.charCodeAt(index)) index++;
  return (a.codePointAt(index) ?? -1) - (b.codePointAt(index) ?? -1);
}

/** Text that is the same for two values exactly when they are equal. It sorts sets of collections as Nomad does. */
export function identityOf(value: Value): string {
  if (value instanceof Sequence) return `${value.kind}[${value.items.map((item) => `${identityOf(item)};`).join('')}]`;
  if (!(value instanceof Dictionary)) return typeof value === 'string' ? JSON.stringify(value) : String(value);
  return `${value.kind}{${[...value.entries].map(([key, item]) => `${identityOf(key)}:${identityOf(item)};`).join('')}}`;
}

export function describe(value: Value): string {
  if (value instanceof Sequence) return value.kind === 'set' ? 'a set' : 'a list';
  return value instanceof Dictionary ? 'a map' : quote(isNumber(value) ? value.toNumber() : value);
}

export const mismatch = (wanted: string, value: Value) => new Fault(`expected ${wanted}, but found ${describe(value)}`);

function finite(number: Decimal): Decimal {
  if (!number.isFinite()) throw new Fault('the number is infinite, undefined or too large');
  return number;
}

export function toNumber(value: Value | number): Decimal {
  if (value instanceof Decimal) return value;
  if (typeof value === 'number') return finite(new Exact(value));
  if (typeof value !== 'string' || !/^[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?$/.test(value)) {
    throw mismatch('a number', value);
  }
  return finite(new Exact(value).toSignificantDigits());
}

export function toInteger(value: Value): number {
  const number = toNumber(value);
  if (!number.isInteger()) throw new Fault(`${quote(number.toFixed())} is not a whole number; use floor() or ceil()`);
  if (number.abs().gt(2 ** 63)) throw mismatch('a number of at most 64 bits', value);
  return number.toNumber() + 0;
}

export function toText(value: Value): string {
  if (typeof value === 'string') return value;
  if (typeof value === 'boolean') return String(value);
  if (isNumber(value)) return value.toFixed();
  throw mismatch('a string', value);
}

export function toFlag(value: Value): boolean {
  if (value === true || value === 'true' || value === '1') return true;
  if (value === false || value === 'false' || value === '0') return false;
  throw mismatch('true or false', value);
}

export function toSequence(value: Value): Sequence {
  if (value instanceof Sequence) return value;
  throw mismatch('a list', value);
}

export function toDictionary(value: Value): Dictionary {
  if (value instanceof Dictionary) return value;
  throw mismatch('a map', value);
}

/** The keys and values that a loop visits. A set's keys are its values. */
export function pairsOf(value: Value): (readonly [Value, Value])[] {
  if (value instanceof Dictionary) return [...value.entries];
  if (!(value instanceof Sequence)) throw mismatch('a list or a map to loop over', value);
  return value.items.map((item, index) => [value.kind === 'set' ? item : toNumber(index), item]);
}

export function toJson(value: Value): Json {
  if (value instanceof Sequence) return value.items.map(toJson);
  if (value instanceof Dictionary) return Object.fromEntries([...value.entries].map(([k, v]) => [k, toJson(v)]));
  return isNumber(value) ? finite(new Exact(value.toNumber())).toNumber() : value;
}
