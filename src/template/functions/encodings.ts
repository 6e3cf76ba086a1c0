import { createHash, createHmac } from 'node:crypto';
import * as toml from 'smol-toml';
import * as yaml from 'yaml';
import { checkLength, MAX_NESTING } from '../budget.ts';
import { fromBytes, toBytes } from '../bytes.ts';
import { TemplateError } from '../error.ts';
import { data, dict, type FunctionTable, fixed, ofText, text, whole } from '../signature.ts';
import { Dict, type Struct, unwrap, type Value } from '../value.ts';

/** The YAML and TOML libraries are far slower, for each character or item, than anything else here. */
const YAML_CHARACTERS_PER_STEP = 0.25;

function fromPlain(plain: unknown, depth = 0): Value {
  if (depth > MAX_NESTING) throw new TemplateError(`data nests more than ${MAX_NESTING} deep`);
  if (Array.isArray(plain)) return plain.map((item) => fromPlain(item, depth + 1));
  if (plain === null || plain === undefined) return null;
  if (typeof plain === 'boolean' || typeof plain === 'number' || typeof plain === 'bigint') return plain;
  if (typeof plain !== 'object') return String(plain);
  const entries = plain instanceof Map ? [...plain] : Object.entries(plain);
  return new Dict(entries.map(([key, item]) => [String(key), fromPlain(item, depth + 1)]));
}

const entriesOf = (value: Dict | Struct): [string, Value][] =>
  value instanceof Dict ? value.sorted() : Object.entries(value.fields);

function toPlain(wrapped: Value, object: (entries: [string, unknown][]) => unknown): unknown {
  const value = unwrap(wrapped);
  if (Array.isArray(value)) return value.map((item) => toPlain(item, object));
  if (value === null || typeof value !== 'object') return value;
  return object(entriesOf(value).map(([key, item]) => [key, toPlain(item, object)]));
}

/** Writes JSON by hand, because `JSON.stringify` puts keys such as "10" first and refuses 64-bit integers. */
function toJson(wrapped: Value, indent: string, margin = '\n'): string {
  const value = unwrap(wrapped);
  if (typeof value === 'bigint') return String(value);
  if (typeof value === 'number' && !Number.isFinite(value)) throw new TemplateError('JSON has no infinity or NaN');
  if (value === null || typeof value !== 'object') return JSON.stringify(value);
  const [inner, outer, colon] = indent ? [margin + indent, margin, ': '] : ['', '', ':'];
  const [open, close] = Array.isArray(value) ? '[]' : '{}';
  const items = Array.isArray(value)
    ? value.map((item) => toJson(item, indent, inner))
    : entriesOf(value).map(([key, item]) => JSON.stringify(key) + colon + toJson(item, indent, inner));
  const result = items.length === 0 ? `${open}${close}` : `${open}${inner}${items.join(`,${inner}`)}${outer}${close}`;
  checkLength(result.length);
  return result;
}

const json = (indent: string, escapes: RegExp) =>
  fixed([data], ([value]) =>
    toJson(value, indent).replace(escapes, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`),
  );
const FOR_HTML = /[<>&\u2028\u2029]/g;
const FOR_SCRIPTS = /[\u2028\u2029]/g;

/** A library's own message would quote the text, which may be a secret. */
function attempt<T>(complaint: string, run: () => T): T {
  try {
    return run();
  } catch {
    throw new TemplateError(complaint);
  }
}

const parseJson = fixed([text], ([value], { budget }) => {
  budget.spend(value.length / 2);
  return value === '' ? new Dict() : fromPlain(attempt('the text is not JSON', () => JSON.parse(value)));
});

const parseYaml = fixed([text], ([value], { budget }) => {
  budget.spend(value.length / YAML_CHARACTERS_PER_STEP);
  const options = { intAsBigInt: true, mapAsMap: true, merge: true, uniqueKeys: false, logLevel: 'error' } as const;
  return value === '' ? new Dict() : fromPlain(attempt('the text is not YAML', () => yaml.parse(value, options)));
});

const toYaml = fixed([data], ([value], { budget }) => {
  budget.spend(toJson(value, ' ').length / YAML_CHARACTERS_PER_STEP);
  // By YAML 1.1, as in Go, "yes" and "n" need quotes.
  const options = { compat: 'yaml-1.1', indentSeq: false, lineWidth: 0 } as const;
  return yaml
    .stringify(
      toPlain(value, (entries) => new Map(entries)),
      options,
    )
    .trim();
});

const toToml = fixed([whole(dict)], ([value]) =>
  attempt('TOML cannot hold this value', () => toml.stringify(toPlain(value, Object.fromEntries)).trim()),
);

function fromBase64(value: string, alphabet: RegExp): string {
  const compact = value.replace(/[\r\n]/g, '');
  if (compact.length % 4 !== 0 || !alphabet.test(compact)) throw new TemplateError('the text is not base64');
  return fromBytes(Buffer.from(compact, 'base64'));
}

const base64Encode = ofText((value) => toBytes(value).toString('base64'));
const base64Decode = ofText((value) => fromBase64(value, /^[A-Za-z\d+/]*={0,2}$/));
const digest = (algorithm: string) => ofText((value) => createHash(algorithm).update(toBytes(value)).digest('hex'));

export const encodingFunctions: FunctionTable = {
  base64Decode,
  base64Encode,
  base64URLDecode: ofText((value) => fromBase64(value, /^[\w-]*={0,2}$/)),
  base64URLEncode: ofText((value) => toBytes(value).toString('base64').replaceAll('+', '-').replaceAll('/', '_')),
  hmacSHA256Hex: fixed([text, text], ([message, key]) =>
    createHmac('sha256', toBytes(key)).update(toBytes(message)).digest('hex'),
  ),
  md5sum: digest('md5'),
  parseJSON: parseJson,
  parseYAML: parseYaml,
  sha256Hex: digest('sha256'),
  toJSON: json('', FOR_HTML),
  toJSONPretty: json('  ', FOR_HTML),
  toTOML: toToml,
  toUnescapedJSON: json('', FOR_SCRIPTS),
  toUnescapedJSONPretty: json('  ', FOR_SCRIPTS),
  toYAML: toYaml,

  sprig_b64dec: base64Decode,
  sprig_b64enc: base64Encode,
  sprig_fromJson: parseJson,
  sprig_sha1sum: digest('sha1'),
  sprig_sha256sum: digest('sha256'),
  sprig_sha512sum: digest('sha512'),
  sprig_toJson: json('', FOR_HTML),
  sprig_toPrettyJson: json('  ', FOR_HTML),
  sprig_toRawJson: json('', FOR_SCRIPTS),
};
