import { Decimal } from 'decimal.js';
import { toNumber } from './value.ts';

/**
 * Nomad's numbers are binary floats of 512 bits, in which `100 / 3 * 3` is 100 and `1.1 * 3` is a hair over 3.3.
 * `floor` and `ceil` show such hairs, so we round as it does. A float is held as its shortest decimal.
 */
const MANTISSA_BITS = 512;
/** A decimal of the first length always comes back from its float; the last length tells any two floats apart. */
const DIGITS = [153, 154, 155, 156];
const SPARE_DIGITS = 170;

/** A fraction, whose denominator is positive. */
type Ratio = readonly [numerator: bigint, denominator: bigint];

const magnitude = (value: bigint) => (value < 0n ? -value : value);
const bitsOf = (value: bigint) => magnitude(value).toString(2).length;
const difference = ([a, b]: Ratio, [c, d]: Ratio): Ratio => [a * d - c * b, b * d];

function ratioOf(number: Decimal): Ratio {
  return [BigInt(number.toFixed().replace('.', '')), 10n ** BigInt(number.decimalPlaces())];
}

/** Rounds to the nearest float, and from a tie to the even one. */
function round([numerator, denominator]: Ratio): Ratio {
  const scaledBy = (shift: bigint): Ratio =>
    shift < 0n ? [magnitude(numerator), denominator << -shift] : [magnitude(numerator) << shift, denominator];
  const guess = BigInt(MANTISSA_BITS - bitsOf(numerator) + bitsOf(denominator));
  const [over, under] = scaledBy(guess);
  const shift = bitsOf(over / under) > MANTISSA_BITS ? guess - 1n : guess;
  const [top, bottom] = scaledBy(shift);
  const [floor, twiceRest] = [top / bottom, 2n * (top % bottom)];
  const mantissa = floor + (twiceRest === bottom ? floor % 2n : twiceRest > bottom ? 1n : 0n);
  const signed = numerator < 0n ? -mantissa : mantissa;
  return shift < 0n ? [signed << -shift, 1n] : [signed, 1n << shift];
}

const floatOf = (number: Decimal) => round(ratioOf(number));

function shortest(float: Ratio): Decimal {
  const [numerator, denominator] = float;
  const places = Math.max(0, SPARE_DIGITS + String(denominator).length - String(numerator).length);
  const long = new Decimal(`${(numerator * 10n ** BigInt(places)) / denominator}e-${places}`);
  const fits = (digits: number) => difference(floatOf(long.toSignificantDigits(digits)), float)[0] === 0n;
  return toNumber(long.toSignificantDigits(DIGITS.find(fits) ?? SPARE_DIGITS).toString());
}

const inBinary = (exact: (a: Ratio, b: Ratio) => Ratio) => (a: Decimal, b: Decimal) =>
  shortest(round(exact(floatOf(a), floatOf(b))));

export const add = inBinary((a, [c, d]) => difference(a, [-c, d]));
export const subtract = inBinary(difference);
export const multiply = inBinary(([a, b], [c, d]) => [a * c, b * d]);
export const divide = inBinary(([a, b], [c, d]) => [c < 0n ? -a * d : a * d, b * magnitude(c)]);

/** The float of 2.675 lies a hair to one side of its tie, and is printed to that side. */
export function tieBreak(positive: Decimal): Decimal.Rounding {
  const [hair] = difference(floatOf(positive), ratioOf(positive));
  if (hair === 0n) return Decimal.ROUND_HALF_EVEN;
  return hair > 0n ? Decimal.ROUND_HALF_UP : Decimal.ROUND_HALF_DOWN;
}
