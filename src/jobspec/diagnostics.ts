import { Fault, LimitFault, type Source, type Span } from './hcl/source.ts';
import { FILE_LIMITS } from './limits.ts';

export interface Diagnostic {
  level: 'error' | 'warning';
  message: string;
  file: string;
  /** The line and the column both count from 1. */
  line: number;
  column: number;
  /** The line, cut to fit a terminal, and under it the carets. */
  excerpt: [string, string];
}

export type Failure = { ok: false; errors: Diagnostic[] };

const EXCERPT_BEFORE = 80;
const EXCERPT_AFTER = 60;
const lineStarts = new WeakMap<Source, number[]>();

function lineOf(source: Source, offset: number): { line: number; start: number } {
  const starts = lineStarts.get(source) ?? [0];
  if (!lineStarts.has(source)) {
    for (let end = source.text.indexOf('\n'); end >= 0; end = source.text.indexOf('\n', end + 1)) starts.push(end + 1);
    lineStarts.set(source, starts);
  }
  const index = starts.findLastIndex((start) => start <= offset);
  return { line: index + 1, start: starts[index] ?? 0 };
}

export const lineNumber = (span: Span): number => lineOf(span.source, span.start).line;

/** A file must not be able to drive the terminal that shows its errors. */
const printable = (text: string) => text.replaceAll('\t', '  ').replace(/(?!\n)\p{Cc}/gu, '\uFFFD');

export function diagnose(level: Diagnostic['level'], message: string, { source, start, end }: Span): Diagnostic {
  const { line, start: lineStart } = lineOf(source, start);
  const from = Math.max(lineStart, start - EXCERPT_BEFORE);
  const before = (from > lineStart ? '…' : '') + printable(source.text.slice(from, start));
  const [after = ''] = source.text.slice(start, start + EXCERPT_AFTER).split('\n');
  const carets = '^'.repeat(Math.max(1, Math.min(end - start, after.length)));
  return {
    level,
    message: printable(message),
    file: source.name,
    line,
    column: start - lineStart + 1,
    excerpt: [before + printable(after), ' '.repeat([...before].length) + carets],
  };
}

export function formatDiagnostic({ level, message, file, line, column, excerpt }: Diagnostic): string {
  const heading = `${file}:${line}:${column}: ${level}: ${message}`;
  if (excerpt[0] === '') return heading;
  return `${heading}\n  ${line} | ${excerpt[0]}\n  ${' '.repeat(String(line).length)} | ${excerpt[1]}`;
}

export const formatDiagnostics = (all: readonly Diagnostic[]): string => all.map(formatDiagnostic).join('\n');

/** Gathers the errors and warnings of one reading, each once, however often a `dynamic` block repeats its cause. */
export class Report {
  readonly errors: Diagnostic[] = [];
  readonly warnings: Diagnostic[] = [];
  private readonly seen = new Set<string>();

  constructor(private readonly filename: string) {}

  warn(message: string, span: Span): void {
    if (this.warnings.length < FILE_LIMITS.errors) this.add(this.warnings, 'warning', message, span);
  }

  error(message: string, span: Span): undefined {
    this.add(this.errors, 'error', message, span);
    if (this.errors.length >= FILE_LIMITS.errors) throw new LimitFault('too many errors; the rest is not read', span);
  }

  /** Runs `work`. A fault in it is noted, so that reading can go on and find the others. */
  attempt<T>(span: Span, work: () => T): T | undefined {
    try {
      return work();
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      error.span ??= span;
      if (error instanceof LimitFault) throw error;
      return this.error(error.message, error.span);
    }
  }

  /** Runs a whole reading, which succeeds only if it notes no error. */
  conclude<T>(work: () => T): (T & { ok: true; warnings: Diagnostic[] }) | Failure {
    try {
      const result = work();
      if (this.errors.length === 0) return { ...result, ok: true, warnings: this.warnings };
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      const nowhere = { source: { name: this.filename, text: '' }, start: 0, end: 0 };
      this.add(this.errors, 'error', error.message, error.span ?? nowhere);
    }
    return { ok: false, errors: this.errors };
  }

  private add(list: Diagnostic[], level: Diagnostic['level'], message: string, span: Span): void {
    const key = `${span.source.name}:${span.start}:${message}`;
    if (!this.seen.has(key)) list.push(diagnose(level, message, span));
    this.seen.add(key);
  }
}
