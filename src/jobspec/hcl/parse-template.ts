import { Cursor } from './cursor.ts';
import { parseExpression, parseLoop } from './parse-expression.ts';
import { at, Fault, type Source, type Span } from './source.ts';
import type { Expression, Loop, TemplatePart } from './syntax.ts';
import { composed } from './value.ts';

type Directive =
  | { is: 'insert'; value: Expression }
  | { is: 'if'; condition: Expression }
  | { is: 'for'; loop: Loop }
  | { is: 'else' | 'endif' | 'endfor' };

/** A `${…}` or a `%{…}`, and whether a `~` strips the blanks on each side. */
type Marker = Directive & { span: Span; stripsBefore: boolean; stripsAfter: boolean };

/** A piece of text never goes past a line end, which is as far as a `~` reaches. */
type Fragment = string | Marker;

const PLAIN = /[^"\\$%\n]+/y;
/** HCL1 has no templates, but lets quotes stand within `${…}`. */
const VERBATIM = /[^"\\$\n]+|\$\{[^{}\n]*\}|./sy;
const ESCAPES: Record<string, string> = { n: '\n', r: '\r', t: '\t', '"': '"', '\\': '\\' };

export function parseQuoted(cursor: Cursor): Expression {
  const start = cursor.offset++;
  const pieces: Fragment[] = [];
  while (cursor.next !== '"') {
    if (cursor.next === '' || cursor.next === '\n') {
      throw cursor.fault('this string is not closed on its line; use \\n or a heredoc (<<EOF) for several', start);
    }
    append(pieces, cursor.next === '\\' ? parseEscape(cursor) : parsePiece(cursor));
  }
  cursor.offset++;
  return assemble(cursor, strip(pieces), start);
}

export function parseHeredoc(cursor: Cursor): Expression {
  const start = cursor.offset;
  const indented = cursor.match(/<<-?/y) === '<<-';
  const mark = cursor.identifier();
  if (!mark || cursor.match(/[ \t]*\n/y) === undefined) {
    throw cursor.fault('a heredoc starts with a name that ends the line, such as <<EOF', start);
  }
  const pieces: Fragment[] = [];
  for (;;) {
    const lineStart = cursor.offset;
    if (cursor.match(/[^\n]*/y)?.trim() === mark) break;
    if (cursor.next === '') throw cursor.fault(`this heredoc is never closed by a line that has only ${mark}`, start);
    cursor.offset = lineStart;
    parseLine(cursor, pieces);
  }
  return assemble(cursor, indented ? unindent(strip(pieces)) : strip(pieces), start);
}

/** A source that is all template, as is a string in HCL's JSON form. */
export function parseLoneTemplate(source: Source): Expression {
  const cursor = new Cursor(source);
  const pieces: Fragment[] = [];
  while (cursor.next !== '') parseLine(cursor, pieces);
  return assemble(cursor, strip(pieces), 0);
}

function parseLine(cursor: Cursor, pieces: Fragment[]): void {
  const line: Fragment[] = [];
  while (cursor.next !== '') {
    const piece = parsePiece(cursor);
    append(line, piece);
    if (piece === '\n') break;
  }
  for (const piece of line) pieces.push(piece);
}

function append(pieces: Fragment[], piece: Fragment): void {
  const last = pieces.at(-1);
  if (typeof last === 'string' && typeof piece === 'string') pieces[pieces.length - 1] = last + piece;
  else pieces.push(piece);
}

function parsePiece(cursor: Cursor): Fragment {
  if (cursor.dialect === 'hcl1') return cursor.match(VERBATIM) ?? '';
  const plain = cursor.match(PLAIN) ?? cursor.match(/\$\$\{|%%\{/y)?.slice(1);
  if (plain) return plain;
  if (cursor.startsWith('${') || cursor.startsWith('%{')) return cursor.nested(() => parseMarker(cursor), true);
  return cursor.source.text.charAt(cursor.offset++);
}

function parseEscape(cursor: Cursor): string {
  const start = cursor.offset++;
  const simple = cursor.match(/[nrt"\\]/y);
  if (simple) return ESCAPES[simple] ?? simple;
  const code = Number.parseInt(cursor.match(/u[\da-fA-F]{4}|U[\da-fA-F]{8}/y)?.slice(1) ?? '', 16);
  if (code < 0xd800 || (code > 0xdfff && code <= 0x10ffff)) return String.fromCodePoint(code);
  throw cursor.fault('this is not a valid escape; write \\\\ for a backslash', start);
}

function parseMarker(cursor: Cursor): Marker {
  const start = cursor.offset;
  const sign = cursor.next;
  cursor.offset += 2;
  const stripsBefore = cursor.match(/~/y) !== undefined;
  const directive: Directive = sign === '$' ? { is: 'insert', value: parseExpression(cursor) } : parseDirective(cursor);
  const stripsAfter = cursor.take('~}');
  if (!stripsAfter && !cursor.take('}')) throw unexpectedIn(cursor, sign, '"}"');
  return { ...directive, stripsBefore, stripsAfter, span: cursor.spanFrom(start) };
}

/** The usual cause is text meant for a shell or another program. */
function unexpectedIn(cursor: Cursor, sign: string, wanted: string): Fault {
  const { message, span } = cursor.unexpected(wanted);
  return new Fault(`${message}; to keep ${sign}{…} as text, write ${sign}${sign}{…}`, span);
}

function parseDirective(cursor: Cursor): Directive {
  if (cursor.takeKeyword('if')) return { is: 'if', condition: parseExpression(cursor) };
  if (cursor.takeKeyword('for')) return { is: 'for', loop: parseLoop(cursor) };
  const is = (['else', 'endif', 'endfor'] as const).find((word) => cursor.takeKeyword(word));
  if (!is) throw unexpectedIn(cursor, '%', 'if, else, endif, for or endfor');
  return { is };
}

function strip(pieces: Fragment[]): Fragment[] {
  return pieces.map((piece, index) => {
    if (typeof piece !== 'string') return piece;
    const [before, after] = [pieces[index - 1], pieces[index + 1]];
    const text = typeof before === 'object' && before.stripsAfter ? piece.trimStart() : piece;
    return typeof after === 'object' && after.stripsBefore ? text.trimEnd() : text;
  });
}

/** Removes the indentation that all lines share. Blank lines neither count nor change. */
function unindent(pieces: Fragment[]): Fragment[] {
  const indents = pieces.map((piece, index) => {
    const before = pieces[index - 1] ?? '\n';
    if (typeof before !== 'string' || !before.endsWith('\n')) return undefined;
    if (typeof piece !== 'string') return 0;
    const rest = piece.trimStart();
    return rest === '' && piece.endsWith('\n') ? undefined : piece.length - rest.length;
  });
  const shared = indents.reduce<number>((least, indent) => Math.min(least, indent ?? least), Infinity);
  return pieces.map((piece, index) => (typeof piece === 'string' && indents[index] ? piece.slice(shared) : piece));
}

function assemble(cursor: Cursor, pieces: Fragment[], start: number): Expression {
  const span = cursor.spanFrom(start);
  if (pieces.every((piece) => typeof piece === 'string')) {
    const text = pieces.join('');
    return { is: 'literal', value: cursor.dialect === 'hcl1' ? text : at(span, () => composed(text)), span };
  }
  const { parts, end } = nest(cursor, pieces.values());
  if (end) throw new Fault(`this ${end.is} has no matching ${end.is === 'endfor' ? 'for' : 'if'}`, end.span);
  return { is: 'template', parts, span };
}

/** Gathers parts up to the directive that ends them, if any. */
function nest(cursor: Cursor, pieces: Iterator<Fragment>): { parts: TemplatePart[]; end?: Marker } {
  const parts: TemplatePart[] = [];
  const inner = () => cursor.nested(() => nest(cursor, pieces));
  for (let next = pieces.next(); !next.done; next = pieces.next()) {
    const piece = next.value;
    if (typeof piece === 'string' || piece.is === 'insert') {
      parts.push(piece);
    } else if (piece.is === 'if') {
      const yes = inner();
      const no = yes.end?.is === 'else' ? inner() : { parts: [], end: yes.end };
      if (no.end?.is !== 'endif') throw new Fault('this if is never closed with %{ endif }', piece.span);
      parts.push({ is: 'if', condition: piece.condition, yes: yes.parts, no: no.parts });
    } else if (piece.is === 'for') {
      const body = inner();
      if (body.end?.is !== 'endfor') throw new Fault('this for is never closed with %{ endfor }', piece.span);
      parts.push({ is: 'for', loop: piece.loop, body: body.parts });
    } else {
      return { parts, end: piece };
    }
  }
  return { parts };
}
