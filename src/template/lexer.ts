import { TemplateError } from './error.ts';

export interface Delimiters {
  left: string;
  right: string;
}

export interface Token {
  /** `text` is what lies between actions. `open` and `close` are the delimiters. */
  kind: 'text' | 'open' | 'close' | 'word' | 'field' | 'variable' | 'number' | 'quoted' | 'mark' | 'end';
  text: string;
  line: number;
  /** Tells the argument in `f .x` from the field in `f.x`. */
  afterSpace: boolean;
}

const PATTERNS: [Token['kind'], RegExp][] = [
  ['number', /(?:[+-]\.?|\.)?\d(?:[eE][+-]|[\w.])*/y],
  ['field', /\.[\p{L}\p{Nd}_]+/uy],
  ['variable', /\$[\p{L}\p{Nd}_]*/uy],
  ['word', /[\p{L}_][\p{L}\p{Nd}_]*/uy],
  ['mark', /:=|[=|(),.]/y],
];

/** Far more tokens than any real template has. Each costs some hundreds of bytes once parsed. */
const MAX_TOKENS = 200_000;

const isSpace = (character: string | undefined): boolean =>
  character === ' ' || character === '\t' || character === '\r' || character === '\n';

export const tokenize = (source: string, delimiters: Delimiters): Token[] => new Lexer(source, delimiters).run();

class Lexer {
  private readonly tokens: Token[] = [];
  private at = 0;
  private line = 1;

  constructor(
    private readonly source: string,
    private readonly delimiters: Delimiters,
  ) {}

  run(): Token[] {
    const { source, delimiters } = this;
    while (this.at < source.length) {
      const found = source.indexOf(delimiters.left, this.at);
      const open = found === -1 ? source.length : found;
      const inside = open + delimiters.left.length;
      const trims = source[inside] === '-' && isSpace(source[inside + 1]);
      let textEnd = open;
      while (trims && textEnd > this.at && isSpace(source[textEnd - 1])) textEnd--;
      if (textEnd > this.at) this.take('text', textEnd);
      if (found === -1) break;
      this.moveTo(trims ? inside + 2 : inside);
      if (source.startsWith('/*', this.at)) this.comment();
      else this.action();
    }
    this.take('end', this.at);
    return this.tokens;
  }

  private comment(): void {
    const end = this.source.indexOf('*/', this.at + 2);
    if (end === -1) throw new TemplateError('unclosed comment', this.line);
    this.moveTo(end + 2);
    if (!this.close()) throw new TemplateError(`a comment must end just before ${this.delimiters.right}`, this.line);
  }

  private action(): void {
    const line = this.line;
    this.tokens.push({ kind: 'open', text: this.delimiters.left, line, afterSpace: false });
    while (!this.close()) {
      if (this.at >= this.source.length) throw new TemplateError(`unclosed ${this.delimiters.left}`, line);
      if (isSpace(this.source[this.at])) this.moveTo(this.at + 1);
      else this.token();
    }
    this.tokens.push({ kind: 'close', text: this.delimiters.right, line, afterSpace: false });
  }

  /** Passes the right delimiter if it is next, and the space that it trims. */
  private close(): boolean {
    const { source, delimiters } = this;
    const trims = isSpace(source[this.at]) && source.startsWith(`-${delimiters.right}`, this.at + 1);
    if (!trims && !source.startsWith(delimiters.right, this.at)) return false;
    let end = this.at + (trims ? 2 : 0) + delimiters.right.length;
    while (trims && isSpace(source[end])) end++;
    this.moveTo(end);
    return true;
  }

  private token(): void {
    const first = this.source.charAt(this.at);
    if ('"\'`'.includes(first)) {
      this.take('quoted', this.endOfQuoted(first));
      return;
    }
    for (const [kind, pattern] of PATTERNS) {
      pattern.lastIndex = this.at;
      if (!pattern.test(this.source)) continue;
      this.take(kind, pattern.lastIndex);
      if (kind === 'variable' && this.source[this.at] === '=')
        throw new TemplateError('put a space before =', this.line);
      return;
    }
    const afterField = this.tokens.at(-1)?.kind === 'field';
    const hint = first === '-' && afterField ? '; read a key that has a hyphen with index . "the-key"' : '';
    throw new TemplateError(`unexpected ${JSON.stringify(first)}${hint}`, this.line);
  }

  private endOfQuoted(mark: string): number {
    const raw = mark === '`';
    for (let at = this.at + 1; at < this.source.length; at++) {
      const character = this.source[at];
      if (character === mark) return at + 1;
      if (!raw && character === '\n') break;
      if (!raw && character === '\\') at++;
    }
    throw new TemplateError(`unclosed ${mark}`, this.line);
  }

  private take(kind: Token['kind'], end: number): void {
    const afterSpace = isSpace(this.source[this.at - 1]);
    this.tokens.push({ kind, text: this.source.slice(this.at, end), line: this.line, afterSpace });
    this.moveTo(end);
  }

  private moveTo(end: number): void {
    if (this.tokens.length > MAX_TOKENS) throw new TemplateError(`over the limit of ${MAX_TOKENS} tokens`, this.line);
    for (; this.at < end; this.at++) if (this.source[this.at] === '\n') this.line++;
  }
}
