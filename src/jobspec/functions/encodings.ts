import { parseJson } from '../hcl/parse-json.ts';
import type { Budget } from '../hcl/scope.ts';
import { Fault } from '../hcl/source.ts';
import { type Expression, literalText } from '../hcl/syntax.ts';
import { Dictionary, isNumber, list, object, Sequence, toText, tuple, type Value } from '../hcl/value.ts';
import { type Builtins, onText, takes } from './arguments.ts';

export function decodeBase64(text: string): Buffer {
  const bare = text.replace(/[\r\n]/g, '');
  if (bare.length % 4 !== 0 || !/^[A-Za-z0-9+/]*={0,2}$/.test(bare)) throw new Fault('this is not valid base64');
  return Buffer.from(bare, 'base64');
}

export function decodeUtf8(bytes: Uint8Array, otherwise: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    throw new Fault(otherwise);
  }
}

/** As Go writes JSON: keys in order, and HTML's special characters escaped. */
export function encodeJson(value: Value): string {
  if (value instanceof Sequence) return `[${value.items.map(encodeJson).join()}]`;
  if (value instanceof Dictionary) {
    return `{${[...value.entries].map(([key, item]) => `${encodeJson(key)}:${encodeJson(item)}`).join()}}`;
  }
  if (isNumber(value)) return value.toFixed();
  const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(value).replace(/[<>&\u2028\u2029]/g, escaped);
}

function decodeJson(text: string, budget: Budget): Value {
  budget.spend(text.length / 8);
  const data = (node: Expression): Value => {
    if (node.is === 'tuple') return tuple(node.items.map(data));
    if (node.is === 'object')
      return object(node.entries.map(({ key, value }) => [literalText(key) ?? '', data(value)]));
    return node.is === 'literal' ? node.value : null;
  };
  try {
    const tree = parseJson({ name: '', text });
    // The language's JSON parser keeps every digit but passes comments, which `can(jsondecode(…))` must not.
    JSON.parse(text);
    return data(tree);
  } catch (error) {
    if (error instanceof Fault || error instanceof SyntaxError) throw new Fault(`invalid JSON: ${error.message}`);
    throw error;
  }
}

function csvRows(text: string, budget: Budget): string[][] {
  const cell = /(?:"([^"]*(?:""[^"]*)*)"|([^",\n]*))(,|\n|$)/y;
  const rows: string[][] = [];
  let row: string[] = [];
  while (cell.lastIndex < text.length || row.length > 0) {
    budget.spend(1);
    const match = cell.exec(text);
    if (!match) throw new Fault(`invalid CSV: a stray quote in row ${rows.length + 1}`);
    if (row.length === 0 && match[0] === '\n') continue;
    row.push(match[1]?.replaceAll('""', '"') ?? match[2] ?? '');
    if (match[3] === ',') continue;
    rows.push(row);
    row = [];
  }
  return rows;
}

function decodeCsv(text: string, budget: Budget): Value {
  const [header, ...rows] = csvRows(text.replaceAll('\r\n', '\n'), budget);
  if (!header || new Set(header).size < header.length) throw new Fault('invalid CSV: it needs distinct column names');
  const record = (row: string[], index: number) => {
    if (row.length !== header.length) throw new Fault(`invalid CSV: row ${index + 2} has ${row.length} fields`);
    return object(header.map((name, column) => [name, row[column] ?? '']));
  };
  return list(rows.map(record));
}

function encodeUrl(text: string): string {
  const escaped = (run: string) => Buffer.from(run).toString('hex').toUpperCase().replace(/../g, '%$&');
  return text.replace(/[^\w.~ -]+/g, escaped).replaceAll(' ', '+');
}

export const ENCODINGS: Builtins = {
  base64decode: onText((text) => decodeUtf8(decodeBase64(text), 'the decoded bytes are not UTF-8 text')),
  base64encode: onText((text) => Buffer.from(text).toString('base64')),
  csvdecode: takes(1, (args) => args.as(0, (value) => decodeCsv(toText(value), args.budget))),
  jsondecode: takes(1, (args) => args.as(0, (value) => decodeJson(toText(value), args.budget))),
  jsonencode: takes(1, (args) => encodeJson(args.value(0))),
  urlencode: onText(encodeUrl),
};
