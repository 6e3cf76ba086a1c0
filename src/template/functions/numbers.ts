import { checkCount } from '../budget.ts';
import { TemplateError } from '../error.ts';
import { readDecimal, readFloat, readInteger } from '../literals.ts';
import {
  count,
  type FunctionTable,
  fixed,
  integer,
  numeric,
  ofText,
  type Parameter,
  text,
  variadic,
} from '../signature.ts';
import { unwrap, type Value } from '../value.ts';

interface Operation {
  int(a: bigint, b: bigint): bigint;
  float(a: number, b: number): number;
}

function divisor(value: bigint): bigint {
  if (value === 0n) throw new TemplateError('division by zero');
  return value;
}

const ADD: Operation = { int: (a, b) => a + b, float: (a, b) => a + b };
const SUBTRACT: Operation = { int: (a, b) => a - b, float: (a, b) => a - b };
const MULTIPLY: Operation = { int: (a, b) => a * b, float: (a, b) => a * b };
const DIVIDE: Operation = { int: (a, b) => a / divisor(b), float: (a, b) => a / b };
const MODULO: Operation = { int: (a, b) => a % divisor(b), float: (a, b) => a % b };
const MINIMUM: Operation = { int: (a, b) => (a - b < 0n ? a : b), float: Math.min };
const MAXIMUM: Operation = { int: (a, b) => (a - b > 0n ? a : b), float: Math.max };

const wrapped = (value: bigint): bigint => BigInt.asIntN(64, value);

/** The piped value comes last and is the left operand: `5 | subtract 2` is 3. */
const piped = (operation: Operation) =>
  fixed([numeric, numeric], ([b, a]) =>
    typeof a === 'bigint' && typeof b === 'bigint'
      ? wrapped(operation.int(a, b))
      : operation.float(Number(a), Number(b)),
  );

/** Sprig makes a number of anything, and zero of what it cannot read. */
const looseFloat: Parameter<number> = (value, budget) => {
  if (typeof unwrap(value) === 'string') return readFloat(text(value, budget)) ?? 0;
  return typeof value === 'object' ? 0 : Number(value);
};

const looseInteger: Parameter<bigint> = (value, budget) => {
  if (typeof value === 'bigint') return value;
  if (typeof unwrap(value) === 'string') return readInteger(text(value, budget).replace(/\.0*$/, '')) ?? 0n;
  const float = looseFloat(value, budget);
  return Number.isFinite(float) ? wrapped(BigInt(Math.trunc(float))) : 0n;
};

const overIntegers = (operation: Operation) =>
  variadic([looseInteger], looseInteger, ([first], rest) => rest.reduce((a, b) => wrapped(operation.int(a, b)), first));
const overFloats = (operation: Operation) =>
  variadic([looseFloat], looseFloat, ([first], rest) => rest.reduce((a, b) => operation.float(a, b), first));

/** The numbers from `start` up to, but without, `stop`. */
function sequence(start: bigint, stop: bigint, step: bigint): bigint[] {
  const length = step === 0n ? 0 : Math.max(0, Math.ceil(Number(stop - start) / Number(step)));
  checkCount(length);
  return Array.from({ length }, (_, index) => start + BigInt(index) * step);
}

/** As the shell's `seq`: `last`, `first last` or `first step last`. */
function seq(bounds: bigint[]): string {
  const [first = 1n, last = 0n] = bounds.length === 1 ? [1n, bounds[0]] : [bounds[0], bounds.at(-1)];
  const direction = last < first ? -1n : 1n;
  return sequence(first, last + direction, (bounds.length === 3 ? bounds[1] : undefined) ?? direction).join(' ');
}

const BOOLS = new Map<string, boolean>([
  ...['1', 't', 'T', 'true', 'True', 'TRUE'].map((word) => [word, true] as const),
  ...['0', 'f', 'F', 'false', 'False', 'FALSE'].map((word) => [word, false] as const),
]);

const parser = (what: string, empty: Value, read: (value: string) => Value | undefined) =>
  ofText((value) => {
    const result = value === '' ? empty : read(value);
    if (result === undefined) throw new TemplateError(`the text is not ${what}`);
    return result;
  });

const loopBound: Parameter<bigint> = (value, budget) =>
  typeof unwrap(value) === 'string'
    ? integer(readDecimal(text(value, budget)) ?? value, budget)
    : integer(value, budget);

export const numberFunctions: FunctionTable = {
  add: piped(ADD),
  divide: piped(DIVIDE),
  loop: variadic([loopBound], loopBound, ([first], [stop]) =>
    stop === undefined ? sequence(0n, first, 1n) : sequence(first, stop, 1n),
  ),
  maximum: piped(MAXIMUM),
  minimum: piped(MINIMUM),
  modulo: piped(MODULO),
  multiply: piped(MULTIPLY),
  parseBool: parser('a bool', false, (value) => BOOLS.get(value)),
  parseFloat: parser('a number', 0, readFloat),
  parseInt: parser('an int', 0n, readDecimal),
  parseUint: parser('an unsigned int', 0n, (value) => (/^\d/.test(value) ? readDecimal(value) : undefined)),
  subtract: piped(SUBTRACT),

  sprig_add: overIntegers(ADD),
  sprig_add1: fixed([looseInteger], ([value]) => wrapped(value + 1n)),
  sprig_addf: overFloats(ADD),
  sprig_atoi: ofText((value) => readDecimal(value) ?? 0n),
  sprig_ceil: fixed([looseFloat], ([value]) => Math.ceil(value)),
  sprig_div: overIntegers(DIVIDE),
  sprig_divf: overFloats(DIVIDE),
  sprig_float64: fixed([looseFloat], ([value]) => value),
  sprig_floor: fixed([looseFloat], ([value]) => Math.floor(value)),
  sprig_int: fixed([looseInteger], ([value]) => value),
  sprig_int64: fixed([looseInteger], ([value]) => value),
  sprig_max: overIntegers(MAXIMUM),
  sprig_maxf: overFloats(MAXIMUM),
  sprig_min: overIntegers(MINIMUM),
  sprig_minf: overFloats(MINIMUM),
  sprig_mod: overIntegers(MODULO),
  sprig_mul: overIntegers(MULTIPLY),
  sprig_mulf: overFloats(MULTIPLY),
  sprig_round: fixed([looseFloat, count], ([value, places]) => Math.round(value * 10 ** places) / 10 ** places),
  sprig_seq: variadic([integer], integer, (first, rest) => seq([...first, ...rest])),
  sprig_sub: overIntegers(SUBTRACT),
  sprig_subf: overFloats(SUBTRACT),
  sprig_until: fixed([integer], ([stop]) => sequence(0n, stop, stop < 0n ? -1n : 1n)),
  sprig_untilStep: fixed([integer, integer, integer], (args) => sequence(...args)),
};
