import type { Decimal } from 'decimal.js';
import { add, divide, multiply, subtract } from './binary.ts';
import type { Budget } from './scope.ts';
import { Fault } from './source.ts';
import type { BinaryOperator } from './syntax.ts';
import { identityOf, toFlag, toNumber, type Value } from './value.ts';

type Comparison = '<' | '<=' | '>' | '>=';
type Arithmetic = Exclude<BinaryOperator, Comparison | '&&' | '||' | '==' | '!='>;
type Calculation = (a: Decimal, b: Decimal) => Decimal;

/** One calculation in binary floats takes as long as this many steps. */
const FLOAT_STEPS = 100;
/** Whole numbers this short come out the same in decimal, which is far quicker. */
const SHORT_DIGITS = 30;

const ARITHMETIC: Record<Arithmetic, { whole: Calculation; float: Calculation }> = {
  '+': { whole: (a, b) => a.plus(b), float: add },
  '-': { whole: (a, b) => a.minus(b), float: subtract },
  '*': { whole: (a, b) => a.times(b), float: multiply },
  '/': { whole: (a, b) => a.dividedToIntegerBy(b), float: divide },
  '%': { whole: (a, b) => a.modulo(b), float: (a, b) => subtract(a, multiply(b, divide(a, b).truncated())) },
};

const isShortAndWhole = (number: Decimal) => number.isInteger() && number.e < SHORT_DIGITS;

export function calculate(operator: Arithmetic, a: Decimal, b: Decimal, budget: Budget): Decimal {
  if (operator === '/' && b.isZero()) throw new Fault('cannot divide by zero');
  if (operator === '%' && b.isZero()) return a;
  const { whole, float } = ARITHMETIC[operator];
  if (isShortAndWhole(a) && isShortAndWhole(b) && (operator !== '/' || a.modulo(b).isZero())) return whole(a, b);
  budget.spend(FLOAT_STEPS * (operator === '%' ? 3 : 1));
  return float(a, b);
}

/** Applies an operator. `right` is a function because `&&` and `||` may not need it. */
export function operate(operator: BinaryOperator, left: Value, right: () => Value, budget: Budget): Value {
  if (operator === '&&') return toFlag(left) && toFlag(right());
  if (operator === '||') return toFlag(left) || toFlag(right());
  const other = right();
  if ((operator === '==' || operator === '!=') && (left === null || other === null)) {
    return (left === other) === (operator === '==');
  }
  budget.spendOn(left);
  budget.spendOn(other);
  if (operator === '==' || operator === '!=') return (identityOf(left) === identityOf(other)) === (operator === '==');
  const [a, b] = [toNumber(left), toNumber(other)];
  if (operator === '<') return a.lt(b);
  if (operator === '<=') return a.lte(b);
  if (operator === '>') return a.gt(b);
  return operator === '>=' ? a.gte(b) : calculate(operator, a, b, budget);
}
