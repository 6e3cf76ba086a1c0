import { parseDocument, type ScalarTag } from 'yaml';
import type { Budget } from '../hcl/scope.ts';
import { Fault } from '../hcl/source.ts';
import { Dictionary, isNumber, object, Sequence, toNumber, toText, tuple, type Value } from '../hcl/value.ts';
import { FILE_LIMITS } from '../limits.ts';
import { type Builtins, takes } from './arguments.ts';
import { formatTimestamp, parseTimestamp } from './time.ts';

/** Nomad reads YAML 1.2, but with the words for true and false, and the timestamps, of 1.1. */
const OLDER_TAGS: ScalarTag[] = [
  {
    tag: 'tag:yaml.org,2002:bool',
    default: true,
    test: /^(?:[yYnN]|[yY]es|YES|[nN]o|NO|[oO]n|ON|[oO]ff|OFF)$/,
    resolve: (word) => /^(?:y|on)/i.test(word),
  },
  {
    tag: 'tag:yaml.org,2002:timestamp',
    default: true,
    test: /^\d{4}-\d\d-\d\d(?:[Tt]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[-+]\d\d:\d\d)| \d\d:\d\d:\d\d(?:\.\d+)?)?$/,
    resolve: (text) => {
      const full = text.length === 10 ? `${text}T00:00:00Z` : text.replace('t', 'T').replace(/ (.*)/, 'T$1Z');
      const time = parseTimestamp(full);
      return time ? formatTimestamp(time) : text;
    },
  },
];

const SETUP_STEPS = 100;

function decodeYaml(text: string, budget: Budget): Value {
  budget.spend(SETUP_STEPS + text.length * 2);
  const toValue = (data: unknown, depth: number): Value => {
    budget.spend(1);
    if (depth > FILE_LIMITS.nesting) throw new Fault('the YAML is nested too deep, or refers to itself');
    const inner = (item: unknown) => toValue(item, depth + 1);
    if (Array.isArray(data)) return tuple(data.map(inner));
    if (data instanceof Map) return object([...data].map(([key, item]) => [toText(inner(key)), inner(item)]));
    if (data instanceof Uint8Array) return Buffer.from(data).toString('base64');
    if (typeof data === 'number' || typeof data === 'bigint') return toNumber(String(data));
    return typeof data === 'string' || typeof data === 'boolean' ? data : null;
  };
  return toValue(readYaml(text), 0);
}

function readYaml(text: string): unknown {
  const options = { merge: true, intAsBigInt: true, uniqueKeys: false, prettyErrors: false };
  try {
    const document = parseDocument(text, { ...options, customTags: OLDER_TAGS, logLevel: 'error' });
    const [fault] = [...document.errors, ...document.warnings];
    if (fault) throw fault;
    return document.toJS({ mapAsMap: true });
  } catch (error) {
    throw new Fault(`invalid YAML: ${error instanceof Error ? error.message : error}`);
  }
}

/** Nomad's layout, to the byte: a file that differs would restart the tasks that render it. */
const WIDTH = 80;
const UNPRINTABLE = /[^\n -~\u00a0-\u2027\u202a-\ud7ff\ue000-\ufefe\uff00-\ufffd]/u;
const ESCAPES = new Map([...'\0\x07\b\t\n\v\f\r\x1b"\\\x85\u2028\u2029'].map((c, i) => [c, '0abtnvfre"\\NLP'[i]]));

function escapeCharacter(character: string): string {
  const named = ESCAPES.get(character);
  if (named) return `\\${named}`;
  if (!UNPRINTABLE.test(character)) return character;
  const hex = (character.codePointAt(0) ?? 0).toString(16).toUpperCase();
  if (hex.length <= 2) return `\\x${hex.padStart(2, '0')}`;
  return hex.length <= 4 ? `\\u${hex.padStart(4, '0')}` : `\\U${hex.padStart(8, '0')}`;
}

/** A string in quotes, folded at the first space past the width. */
function quoted(text: string, indent: number, startColumn: number): string {
  const characters = [...text];
  let column = startColumn + 1;
  const written = characters.map((character, index) => {
    const inside = index > 0 && index < characters.length - 1;
    if (character !== ' ' || column <= WIDTH || !inside || characters[index - 1] === ' ') {
      const escaped = escapeCharacter(character);
      column += escaped.length;
      return escaped;
    }
    const guard = characters[index + 1] === ' ' ? '\\' : '';
    column = indent + guard.length;
    return `\n${' '.repeat(indent)}${guard}`;
  });
  return `"${written.join('')}"`;
}

function literal(text: string, indent: number): string {
  const ending = !text.endsWith('\n') ? '-' : text === '\n' || text.endsWith('\n\n') ? '+' : '';
  const lines = text.replace(/\n$/, '').split('\n');
  const body = lines.map((line) => (line ? `\n${' '.repeat(indent)}${line}` : '\n')).join('');
  return `|${/^[ \n]/.test(text) ? 2 : ''}${ending}${body}`;
}

const isBlock = (value: Value): value is Sequence | Dictionary =>
  (value instanceof Sequence && value.items.length > 0) || (value instanceof Dictionary && value.entries.size > 0);

function encodeScalar(value: Value, indent: number, column: number): string {
  if (value instanceof Sequence) return '[]';
  if (value instanceof Dictionary) return '{}';
  if (typeof value !== 'string') return isNumber(value) ? value.toFixed() : String(value);
  const fitsLiteral = value.includes('\n') && !UNPRINTABLE.test(value) && !/ (?:\n|$)/.test(value);
  return fitsLiteral ? literal(value, indent) : quoted(value, indent, column);
}

/** Encodes a value whose first line is already indented. */
function encodeNode(value: Value, indent: number, budget: Budget): string {
  if (!isBlock(value)) return budget.spendOn(encodeScalar(value, Math.max(indent, 2), indent));
  const newline = (spaces: number) => budget.spendOn(`\n${' '.repeat(spaces)}`);
  const entry = ([name, item]: [string, Value]) => {
    const key = `${quoted(name, 0, -Infinity)}:`;
    if (!isBlock(item)) return `${key} ${budget.spendOn(encodeScalar(item, indent + 2, indent + key.length + 1))}`;
    const inner = item instanceof Sequence ? indent : indent + 2;
    return key + newline(inner) + encodeNode(item, inner, budget);
  };
  const lines =
    value instanceof Sequence
      ? value.items.map((item) => `- ${encodeNode(item, indent + 2, budget)}`)
      : [...value.entries].map(entry);
  return lines.join(newline(indent));
}

function encodeYaml(value: Value, budget: Budget): string {
  // Every line of a string may be indented as deep as the value goes.
  if (isBlock(value)) budget.spend(value.weight * value.depth);
  const isBare = value === null || typeof value === 'boolean' || isNumber(value);
  return `${encodeNode(value, 0, budget)}\n${isBare ? '...\n' : ''}`;
}

export const YAML: Builtins = {
  yamldecode: takes(1, (args) => args.as(0, (value) => decodeYaml(toText(value), args.budget))),
  yamlencode: takes(1, (args) => encodeYaml(args.value(0), args.budget)),
};
