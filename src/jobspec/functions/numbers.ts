import type { Decimal } from 'decimal.js';
import { quote } from '../../model/job/findings.ts';
import { toNumber } from '../hcl/value.ts';
import { type Arguments, type Builtins, takes } from './arguments.ts';

const DIGITS = '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ';
/** A number has 512 bits. */
const MOST_DIGITS = 512;

function parseInteger(args: Arguments): Decimal {
  const [text, base] = [args.text(0), args.integer(1)];
  if (base < 2 || base > DIGITS.length) throw args.fault(1, `the base must be from 2 to ${DIGITS.length}`);
  const bare = text.replace(/^[-+]/, '');
  const digits = [...(base <= 36 ? bare.toLowerCase() : bare).slice(0, MOST_DIGITS)].map((d) => DIGITS.indexOf(d));
  if (bare === '' || bare.length > MOST_DIGITS || digits.some((digit) => digit < 0 || digit >= base)) {
    throw args.fault(0, `${quote(text)} is not a whole number in base ${base}`);
  }
  const value = digits.reduce((sum, digit) => sum * BigInt(base) + BigInt(digit), 0n);
  return toNumber(String(text.startsWith('-') ? -value : value));
}

/** Nomad works these functions out in 64-bit floats. */
const inFloats = (compute: (a: number, b: number) => number) =>
  takes(2, (args) => toNumber(compute(args.number(0).toNumber(), args.number(1).toNumber())));

export const NUMBERS: Builtins = {
  abs: takes(1, (args) => args.number(0).abs()),
  ceil: takes(1, (args) => args.number(0).ceil()),
  floor: takes(1, (args) => args.number(0).floor()),
  log: inFloats((number, base) => Math.log(number) / Math.log(base)),
  max: takes([1, Infinity], (args) => args.rest(0, toNumber).reduce((a, b) => (b.gt(a) ? b : a))),
  min: takes([1, Infinity], (args) => args.rest(0, toNumber).reduce((a, b) => (b.lt(a) ? b : a))),
  parseint: takes(2, parseInteger),
  pow: inFloats((base, power) => base ** power),
  signum: takes(1, (args) => toNumber(Math.sign(args.integer(0)))),
};
