import { Cursor } from './cursor.ts';
import { parseHeredoc, parseQuoted } from './parse-template.ts';
import { at, type Source } from './source.ts';
import type { BinaryOperator, Expression, ExpressionOf, Loop, Step } from './syntax.ts';
import { toNumber } from './value.ts';

/** Operators, from the loosest to the tightest. */
const PRECEDENCE: BinaryOperator[][] = [
  ['||'],
  ['&&'],
  ['==', '!='],
  ['<=', '>=', '<', '>'],
  ['+', '-'],
  ['*', '/', '%'],
];
const NUMBER = /\d+(?:\.\d+)?(?:[eE][-+]?\d+)?/y;
const KEYWORDS = new Map([
  ['true', true],
  ['false', false],
  ['null', null],
]);

/** A source that is one expression, such as the value of `--var`. */
export function parseLoneExpression(source: Source): Expression {
  const cursor = new Cursor(source);
  const expression = cursor.nested(() => parseExpression(cursor), true);
  if (cursor.peek(true) !== '') throw cursor.unexpected('the end of the value');
  return expression;
}

export function parseExpression(cursor: Cursor): Expression {
  const condition = parseBinary(cursor, 0);
  if (!cursor.take('?')) return condition;
  return cursor.nested(() => {
    const yes = parseExpression(cursor);
    cursor.expect(':', 'and the value for a false condition');
    const no = parseExpression(cursor);
    return { is: 'conditional', condition, yes, no, span: cursor.spanFrom(condition.span.start) };
  });
}

function parseBinary(cursor: Cursor, level: number): Expression {
  const operators = PRECEDENCE[level];
  if (!operators) return parseUnary(cursor);
  const first = parseBinary(cursor, level + 1);
  const rest: ExpressionOf<'binary'>['rest'] = [];
  for (;;) {
    const operator = operators.find((token) => cursor.take(token));
    if (!operator) break;
    rest.push({ operator, operand: parseBinary(cursor, level + 1) });
  }
  return rest.length ? { is: 'binary', first, rest, span: cursor.spanFrom(first.span.start) } : first;
}

function parseUnary(cursor: Cursor): Expression {
  const operator = cursor.peek();
  const start = cursor.offset;
  if (operator === '-' || operator === '!') {
    cursor.offset++;
    const operand = cursor.nested(() => parseUnary(cursor));
    return { is: 'unary', operator, operand, span: cursor.spanFrom(start) };
  }
  const target = parseTerm(cursor);
  const steps = parseSteps(cursor, true);
  return steps.length ? { is: 'access', target, steps, span: cursor.spanFrom(start) } : target;
}

/** `[*]` applies all later steps to each element, but `.*` only the dotted steps right after it. */
function parseSteps(cursor: Cursor, brackets: boolean): Step[] {
  const steps: Step[] = [];
  for (;;) {
    const before = cursor.offset;
    const next = cursor.peek();
    const start = cursor.offset;
    if (next === '.' && !cursor.startsWith('...')) {
      cursor.offset++;
      steps.push(parseDottedStep(cursor, start));
    } else if (next === '[' && brackets) {
      cursor.offset++;
      steps.push(parseBracketStep(cursor, start));
    } else {
      cursor.offset = before;
      return steps;
    }
  }
}

function parseDottedStep(cursor: Cursor, start: number): Step {
  if (cursor.take('*')) {
    return { is: 'splat', each: cursor.nested(() => parseSteps(cursor, false)), span: cursor.spanFrom(start) };
  }
  const name = cursor.identifier();
  if (name) return { is: 'attribute', name, span: cursor.spanFrom(start) };
  const key = parseNumber(cursor, /\d+/y);
  if (!key) throw cursor.unexpected('a name after "."');
  return { is: 'index', key, span: cursor.spanFrom(start) };
}

function parseBracketStep(cursor: Cursor, start: number): Step {
  if (!cursor.take('*')) {
    return { is: 'index', key: parseEnclosed(cursor, ']'), span: cursor.spanFrom(start) };
  }
  cursor.expect(']', 'after "[*"');
  return { is: 'splat', each: cursor.nested(() => parseSteps(cursor, true)), span: cursor.spanFrom(start) };
}

function parseEnclosed(cursor: Cursor, close: string): Expression {
  return cursor.nested(() => {
    const inner = parseExpression(cursor);
    cursor.expect(close, 'to close the bracket');
    return inner;
  }, true);
}

function parseNumber(cursor: Cursor, pattern: RegExp): Expression | undefined {
  const start = cursor.offset;
  const digits = cursor.match(pattern);
  if (!digits) return undefined;
  const span = cursor.spanFrom(start);
  return { is: 'literal', value: at(span, () => toNumber(digits)), span };
}

function parseTerm(cursor: Cursor): Expression {
  const start = cursor.offset;
  if (cursor.next === '"') return parseQuoted(cursor);
  if (cursor.startsWith('<<')) return parseHeredoc(cursor);
  if (cursor.take('[')) return cursor.nested(() => parseFor(cursor, start, ']') ?? parseTuple(cursor, start), true);
  if (cursor.take('{')) return cursor.nested(() => parseFor(cursor, start, '}'), true) ?? parseObject(cursor, start);
  if (cursor.take('(')) {
    // A template of one insertion has that insertion's value, and keeps `(name)` from being read as a bare key.
    const value = parseEnclosed(cursor, ')');
    return { is: 'template', parts: [{ is: 'insert', value }], span: cursor.spanFrom(start) };
  }
  const name = cursor.identifier();
  if (name === undefined) {
    const number = parseNumber(cursor, NUMBER);
    if (!number) throw cursor.unexpected('a value');
    return number;
  }
  if (cursor.take('(')) return cursor.nested(() => parseCall(cursor, name, start), true);
  const value = KEYWORDS.get(name);
  const span = cursor.spanFrom(start);
  return value === undefined ? { is: 'name', name, span } : { is: 'literal', value, span };
}

function parseCall(cursor: Cursor, name: string, start: number): Expression {
  const args: Expression[] = [];
  let spread = false;
  while (!spread && cursor.peek() !== ')') {
    args.push(parseExpression(cursor));
    spread = cursor.take('...');
    if (spread || !cursor.take(',')) break;
  }
  if (!cursor.take(')')) throw cursor.unexpected('"," or ")"');
  return { is: 'call', name, args, spread, span: cursor.spanFrom(start) };
}

function parseTuple(cursor: Cursor, start: number): Expression {
  const items: Expression[] = [];
  while (cursor.peek() !== ']') {
    items.push(parseExpression(cursor));
    if (!cursor.take(',')) break;
  }
  if (!cursor.take(']')) throw cursor.unexpected('"," or "]"');
  return { is: 'tuple', items, span: cursor.spanFrom(start) };
}

function parseObject(cursor: Cursor, start: number): Expression {
  const entries: ExpressionOf<'object'>['entries'] = [];
  cursor.nested(() => {
    while (cursor.peek(true) !== '}') {
      if (cursor.next === '') throw cursor.fault('this "{" is never closed with "}"', start);
      const key = parseKey(cursor);
      if (!cursor.take(':')) cursor.expect('=', 'after the key');
      entries.push({ key, value: parseExpression(cursor) });
      if (!cursor.take(',') && !'\n}'.includes(cursor.peek())) throw cursor.unexpected('"," or the end of the line');
    }
  }, false);
  cursor.offset++;
  return { is: 'object', entries, span: cursor.spanFrom(start) };
}

function parseKey(cursor: Cursor): Expression {
  const key = parseExpression(cursor);
  const { span } = key;
  const written = span.source.text.slice(span.start, span.end);
  if (key.is === 'name' || KEYWORDS.has(written)) return { is: 'literal', value: written, span };
  if (key.is === 'access' && key.target.is === 'name' && key.steps.every((step) => step.is === 'attribute')) {
    if (cursor.dialect === 'hcl1') return { is: 'literal', value: written, span };
    throw cursor.fault('this key is ambiguous; put it in quotes for text, or in brackets for a reference', span.start);
  }
  return key;
}

/** What follows the keyword `for`. */
export function parseLoop(cursor: Cursor): Loop {
  const first = cursor.identifier();
  const paired = cursor.take(',');
  const value = paired ? cursor.identifier() : first;
  if (!first || !value) throw cursor.unexpected('the name of a loop variable');
  if (!cursor.takeKeyword('in')) throw cursor.unexpected('"in"');
  return { key: paired ? first : undefined, value, collection: parseExpression(cursor) };
}

function parseFor(cursor: Cursor, start: number, close: ']' | '}'): Expression | undefined {
  if (!cursor.takeKeyword('for')) return undefined;
  const loop = parseLoop(cursor);
  cursor.expect(':', 'after the collection');
  const key = close === '}' ? parseExpression(cursor) : undefined;
  if (key) cursor.expect('=>', 'between the key and the value');
  const value = parseExpression(cursor);
  const grouped = close === '}' && cursor.take('...');
  const condition = cursor.takeKeyword('if') ? parseExpression(cursor) : undefined;
  cursor.expect(close, 'to end the for expression');
  return { is: 'for', loop, key, value, grouped, condition, span: cursor.spanFrom(start) };
}
