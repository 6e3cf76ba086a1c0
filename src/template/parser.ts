import { checkLength, MAX_NESTING } from './budget.ts';
import { TemplateError } from './error.ts';
import { type Delimiters, type Token, tokenize } from './lexer.ts';
import { readFloat, readInteger, unquote } from './literals.ts';
import type { Arm, Command, Node, Operand, Pipeline, Template } from './syntax.ts';

const CONSTANTS = new Map<string, boolean | null>(Object.entries({ true: true, false: false, nil: null }));
const KEYWORDS = new Set('if else end with range define block template break continue'.split(' '));

/** Reads Go's text/template syntax. An empty or absent delimiter means the usual one. */
export function parse(source: string, delimiters: Partial<Delimiters> = {}): Template {
  checkLength(source.length);
  return new Parser(tokenize(source, { left: delimiters.left || '{{', right: delimiters.right || '}}' })).run();
}

const isBlank = (body: Node[]): boolean => body.every((node) => node.kind === 'text' && node.text.trim() === '');

class Parser {
  private readonly definitions = new Map<string, Node[]>();
  private readonly functions = new Map<string, number>();
  /** The scopes of variables, innermost last. */
  private scopes = [new Set(['$'])];
  private insideRange = false;
  private depth = 0;
  private at = 0;

  constructor(private readonly tokens: Token[]) {}

  run(): Template {
    const body = this.body();
    if (this.peek().kind !== 'end') this.unexpected();
    return { body, definitions: this.definitions, functions: this.functions };
  }

  /** Reads up to the word `else` or `end`, or to the end of the text. */
  private body(): Node[] {
    const nodes: Node[] = [];
    while (this.peek().kind !== 'end') {
      const token = this.next();
      if (token.kind === 'text') nodes.push({ kind: 'text', text: token.text });
      else if (this.sees('else') || this.sees('end')) break;
      else if (this.depth === 0 && this.accept('define')) this.define(this.name());
      else nodes.push(this.nested(() => this.action()));
    }
    return nodes;
  }

  private action(): Node {
    const { line } = this.peek();
    if (this.accept('if')) return this.scoped(() => this.branches('if', line));
    if (this.accept('with')) return this.scoped(() => this.branches('with', line));
    if (this.accept('range')) return this.scoped(() => this.range(line));
    if (this.accept('break')) return this.jump('break');
    if (this.accept('continue')) return this.jump('continue');
    if (this.accept('block')) {
      const call = { kind: 'template', line, name: this.name(), pipeline: this.pipeline() } as const;
      this.define(call.name);
      return call;
    }
    const name = this.accept('template') ? this.name() : undefined;
    const node: Node =
      name === undefined
        ? { kind: 'action', pipeline: this.pipeline() }
        : { kind: 'template', line, name, pipeline: this.peek().kind === 'close' ? undefined : this.pipeline() };
    this.close();
    return node;
  }

  private branches(kind: 'if' | 'with', line: number): Node {
    const arms: Arm[] = [];
    do {
      const pipeline = this.pipeline();
      arms.push({ pipeline, body: this.block() });
    } while (this.sees(kind, 1) && this.accept('else') && this.accept(kind));
    return { kind, arms, otherwise: this.elseAndEnd(kind, line) };
  }

  private range(line: number): Node {
    const pipeline = this.pipeline(2);
    const outer = this.insideRange;
    this.insideRange = true;
    const body = this.block();
    this.insideRange = outer;
    return { kind: 'range', pipeline, body, otherwise: this.elseAndEnd('range', line) };
  }

  private jump(kind: 'break' | 'continue'): Node {
    if (!this.insideRange) this.fail(`${kind} is outside a range`);
    this.close();
    return { kind };
  }

  private define(name: string): void {
    const { line } = this.peek();
    const outer = [this.scopes, this.insideRange] as const;
    [this.scopes, this.insideRange] = [[new Set(['$'])], false];
    const body = this.nested(() => this.block());
    this.end(`template "${name}"`, line);
    [this.scopes, this.insideRange] = outer;
    const earlier = this.definitions.get(name);
    if (!earlier || isBlank(earlier)) this.definitions.set(name, body);
    else if (!isBlank(body)) throw new TemplateError(`template "${name}" is defined twice`, line);
  }

  /** The rest of the action that opens a block, and the block. */
  private block(): Node[] {
    this.close();
    return this.scoped(() => this.body());
  }

  private elseAndEnd(what: string, line: number): Node[] {
    const otherwise = this.accept('else') ? this.block() : [];
    this.end(what, line);
    return otherwise;
  }

  private end(what: string, line: number): void {
    if (this.peek().kind === 'end') throw new TemplateError(`${what} has no end`, line);
    if (!this.accept('end')) this.unexpected();
    this.close();
  }

  private pipeline(maxVariables = 1): Pipeline {
    const { line } = this.peek();
    const variables: string[] = [];
    let assigns = false;
    if (this.peek().kind === 'variable' && [':=', '=', ','].some((mark) => this.sees(mark, 1))) {
      do {
        if (this.peek().kind !== 'variable') this.unexpected();
        variables.push(this.next().text);
      } while (variables.length < maxVariables && this.accept(','));
      assigns = this.accept('=');
      if (!assigns && !this.accept(':=')) this.unexpected();
    }
    const commands = [this.command()];
    while (this.accept('|') && !this.endsPipeline()) {
      const command = this.command();
      if (['constant', 'dot'].includes(command[0].kind)) this.fail('what follows | must be a function');
      commands.push(command);
    }
    for (const name of variables) {
      if (assigns) this.checkDeclared(name);
      else this.scopes.at(-1)?.add(name);
    }
    return { line, variables, assigns, commands };
  }

  private command(): Command {
    const command: Command = [this.operand()];
    while (!this.endsPipeline() && !this.sees('|')) {
      if (!this.peek().afterSpace) this.unexpected();
      command.push(this.operand());
    }
    return command;
  }

  private operand(): Operand {
    const startsWithField = this.peek().kind === 'field';
    const of: Operand = startsWithField ? { kind: 'dot' } : this.term();
    if (!startsWithField && (of.kind === 'constant' || of.kind === 'dot')) return of;
    const names = startsWithField ? [this.next().text.slice(1)] : [];
    while (this.peek().kind === 'field' && !this.peek().afterSpace) names.push(this.next().text.slice(1));
    return names.length === 0 ? of : { kind: 'fields', of, names };
  }

  private term(): Operand {
    if (this.accept('.')) return { kind: 'dot' };
    if (this.accept('(')) {
      const pipeline = this.nested(() => this.pipeline());
      if (!this.accept(')')) this.fail('unclosed (');
      return { kind: 'group', pipeline };
    }
    const { kind, text, line } = this.peek();
    if (kind === 'close') this.fail('a value is missing');
    if (kind === 'mark' || KEYWORDS.has(text)) this.unexpected();
    if (kind === 'quoted') return { kind: 'constant', value: text.startsWith("'") ? this.rune() : this.unquote() };
    if (kind === 'number') return { kind: 'constant', value: this.number() };
    if (kind === 'variable') this.checkDeclared(text);
    this.next();
    if (kind === 'variable') return { kind, name: text };
    const value = CONSTANTS.get(text);
    if (value !== undefined) return { kind: 'constant', value };
    if (!this.functions.has(text)) this.functions.set(text, line);
    return { kind: 'function', name: text };
  }

  private number(): bigint | number {
    const { text, line } = this.next();
    const value = readInteger(text) ?? (/[.e]/i.test(text) ? readFloat(text) : undefined);
    if (value === undefined) throw new TemplateError(`${text.slice(0, 40)} is not a 64-bit number`, line);
    return value;
  }

  private rune(): bigint {
    const [character, ...rest] = this.unquote();
    if (character === undefined || rest.length > 0) this.fail('single quotes hold one character; use double quotes');
    return BigInt(character.codePointAt(0) ?? 0);
  }

  private name(): string {
    const { kind, text } = this.peek();
    if (kind !== 'quoted' || text.startsWith("'")) this.fail("a template's name must be a quoted string");
    return this.unquote();
  }

  private unquote(): string {
    const { text, line } = this.next();
    try {
      return unquote(text);
    } catch (error) {
      throw error instanceof TemplateError ? new TemplateError(error.reason, line) : error;
    }
  }

  private checkDeclared(name: string): void {
    if (!this.scopes.some((scope) => scope.has(name))) this.fail(`undefined variable ${name}`);
  }

  private scoped<T>(read: () => T): T {
    this.scopes.push(new Set());
    const result = read();
    this.scopes.pop();
    return result;
  }

  private nested<T>(read: () => T): T {
    if (++this.depth > MAX_NESTING) this.fail(`blocks and parentheses nest more than ${MAX_NESTING} deep`);
    const result = read();
    this.depth--;
    return result;
  }

  private peek(ahead = 0): Token {
    return this.tokens[this.at + ahead] ?? { kind: 'end', text: '', line: 0, afterSpace: false };
  }

  private next(): Token {
    this.at++;
    return this.peek(-1);
  }

  private sees(text: string, ahead = 0): boolean {
    const token = this.peek(ahead);
    return token.text === text && (token.kind === 'word' || token.kind === 'mark');
  }

  private accept(text: string): boolean {
    const seen = this.sees(text);
    if (seen) this.at++;
    return seen;
  }

  private endsPipeline(): boolean {
    return this.peek().kind === 'close' || this.sees(')');
  }

  private close(): void {
    if (this.peek().kind !== 'close') this.unexpected();
    this.at++;
  }

  private unexpected(): never {
    this.fail(`unexpected ${JSON.stringify(this.peek().text.slice(0, 40))}`);
  }

  private fail(reason: string): never {
    throw new TemplateError(reason, this.peek().line);
  }
}
