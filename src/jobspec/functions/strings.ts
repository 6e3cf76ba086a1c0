import { RE2JS, RE2JSException } from 're2js';
import type { Budget } from '../hcl/scope.ts';
import { Fault } from '../hcl/source.ts';
import { list, toNumber, toSequence, toText } from '../hcl/value.ts';
import { type Arguments, type Builtins, onText, takes } from './arguments.ts';

const segmenter = new Intl.Segmenter('und', { granularity: 'grapheme' });
/** The segmenter's time grows with the square of its input, so it gets pieces of this length. */
const SEGMENTED_AT_ONCE = 512;

/** Characters as a reader counts them: an accent or a joined emoji is no character of its own. */
export function charactersOf(text: string, budget: Budget): string[] {
  const isPlain = /^[ -~\n\t]*$/.test(text);
  budget.spend(isPlain ? text.length / 8 : text.length);
  if (isPlain) return text.split('');
  const characters: string[] = [];
  for (let start = 0; start < text.length; ) {
    const piece = Array.from(segmenter.segment(text.slice(start, start + SEGMENTED_AT_ONCE)), (one) => one.segment);
    const whole = start + SEGMENTED_AT_ONCE < text.length && piece.length > 2 ? piece.slice(0, -2) : piece;
    characters.push(...whole);
    start += whole.join('').length;
  }
  return characters;
}

export const reverseText = (args: Arguments): string => charactersOf(args.text(0), args.budget).reverse().join('');

/** Go changes case one character at a time, and leaves alone those that would become several, such as ß. */
const recase = (text: string, change: (text: string) => string) =>
  text.replace(/[ -~]+|./gsu, (run) => (change(run).length === run.length ? change(run) : run));
const upper = (text: string) => recase(text, (run) => run.toUpperCase());

/** Go's list of white space, which differs from JavaScript's. */
const SPACES =
  '\t\n\v\f\r \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000';

function trim(text: string, cut: string, { start = true } = {}): string {
  const unwanted = new Set(cut);
  let [from, to, offset] = [start ? text.length : 0, 0, 0];
  for (const character of text) {
    if (!unwanted.has(character)) [from, to] = [Math.min(from, offset), offset + character.length];
    offset += character.length;
  }
  return text.slice(from, to);
}

function join(parts: readonly string[], separator: string, budget: Budget): string {
  budget.spendOnText(parts.length * separator.length);
  return parts.join(separator);
}

function split(text: string, separator: string, budget: Budget): string[] {
  const parts = separator === '' ? [...text] : text.split(separator);
  budget.spend(parts.length / 4);
  return parts;
}

function replace(args: Arguments): string {
  const parts = split(args.text(0), args.text(1), args.budget);
  return join(args.text(1) === '' ? ['', ...parts, ''] : parts, args.text(2), args.budget);
}

function substring(args: Arguments): string {
  const [offset, length] = [args.integer(1), args.integer(2)];
  const tail = charactersOf(args.text(0), args.budget).slice(offset);
  // Nomad reads a length of 0 from the end as "all the rest".
  return tail.slice(0, length < 0 || (length === 0 && offset < 0) ? undefined : length).join('');
}

const LONGEST_PATTERN = 1024;
/** Matching takes time in proportion to the text's length times the program's size. */
const INSTRUCTIONS_PER_STEP = 32;

export function compilePattern(pattern: string, budget: Budget): RE2JS {
  if (pattern.length > LONGEST_PATTERN) throw new Fault(`a pattern may have at most ${LONGEST_PATTERN} characters`);
  try {
    const compiled = RE2JS.compile(pattern);
    budget.spend(compiled.programSize() * 2);
    return compiled;
  } catch (error) {
    throw error instanceof RE2JSException ? new Fault(error.message) : error;
  }
}

function regexReplace(args: Arguments): string {
  const [text, replacement, { budget }] = [args.text(0), args.text(2), args];
  const pattern = args.as(1, (value) => compilePattern(toText(value), budget));
  budget.spend((text.length * pattern.programSize()) / INSTRUCTIONS_PER_STEP);
  const [matcher, named] = [pattern.matcher(text), pattern.namedGroups()];
  const group = (name: string) => {
    const index = /^\d+$/.test(name) ? Number(name) : Object.hasOwn(named, name) ? named[name] : undefined;
    return budget.spendOn((index !== undefined && index <= pattern.groupCount() && matcher.group(index)) || '');
  };
  let [result, done] = ['', -1];
  while (matcher.find()) {
    // A search seldom reads all that is left, but may.
    budget.spend(((text.length - matcher.end()) * pattern.programSize()) / INSTRUCTIONS_PER_STEP / 4);
    // As in Go, an empty match right after another match does not count.
    if (matcher.end() === done) continue;
    const expand = (_: string, braced?: string, bare?: string) =>
      (braced ?? bare) ? group(braced ?? bare ?? '') : '$';
    result += text.slice(Math.max(done, 0), matcher.start());
    result += budget.spendOn(replacement).replace(/\$(?:\$|\{(\w+)\}|(\w+))/g, expand);
    done = matcher.end();
  }
  return result + text.slice(Math.max(done, 0));
}

function indent(args: Arguments): string {
  const spaces = args.integer(0);
  if (spaces < 0) throw args.fault(0, 'the number of spaces cannot be negative');
  args.budget.spendOnText(spaces);
  return join(args.text(1).split('\n'), `\n${' '.repeat(spaces)}`, args.budget);
}

export const STRINGS: Builtins = {
  chomp: onText((text) => trim(text, '\r\n', { start: false })),
  indent: takes(2, indent),
  join: takes([2, Infinity], (args) => {
    const lists = args.rest(1, (value) => toSequence(value).items.map(toText));
    return join(lists.flat(), args.text(0), args.budget);
  }),
  lower: onText((text) => recase(text.replaceAll('İ', 'I'), (run) => run.toLowerCase())),
  regex_replace: takes(3, regexReplace),
  replace: takes(3, replace),
  split: takes(2, (args) => list(split(args.text(1), args.text(0), args.budget))),
  strlen: takes(1, (args) => toNumber(charactersOf(args.text(0), args.budget).length)),
  strrev: takes(1, reverseText),
  substr: takes(3, substring),
  title: onText((text) => text.replace(/(?<=^|\s|[^\w\u0080-\u{10ffff}])\p{L}/gu, upper)),
  trim: takes(2, (args) => trim(args.text(0), args.text(1))),
  trimprefix: takes(2, (args) => args.text(0).slice(args.text(0).startsWith(args.text(1)) ? args.text(1).length : 0)),
  trimspace: onText((text) => trim(text, SPACES)),
  trimsuffix: takes(2, (args) => {
    const [text, suffix] = [args.text(0), args.text(1)];
    return text.endsWith(suffix) ? text.slice(0, text.length - suffix.length) : text;
  }),
  upper: onText(upper),
};
