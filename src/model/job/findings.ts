import { isObject } from './field.ts';
import { JOB_LIMITS } from './limits.ts';

/** Where in a job, by Nomad's JSON names. */
export type Path = readonly (string | number)[];

export interface Finding {
  level: 'problem' | 'warning';
  path: Path;
  text: string;
}

/** Warnings stop first, so that they can never crowd out a problem. */
const MOST_WARNINGS = 1000;
const MOST_PROBLEMS = 2 * MOST_WARNINGS;

/** A place in a job, at which problems and warnings can be noted. */
export class JobLocation {
  constructor(
    readonly findings: Finding[] = [],
    readonly path: Path = [],
  ) {}

  at(...steps: Path): JobLocation {
    return new JobLocation(this.findings, [...this.path, ...steps]);
  }

  /** True once so much is wrong that looking for more would only waste time. */
  get isFull(): boolean {
    return this.findings.length >= MOST_PROBLEMS;
  }

  note(level: Finding['level'], text: string): undefined {
    const room = level === 'problem' ? MOST_PROBLEMS : MOST_WARNINGS;
    if (this.findings.length < room) this.findings.push({ level, path: this.path, text: cut(text, LONGEST_FINDING) });
  }

  problem(text: string): undefined {
    this.note('problem', text);
  }

  warn(text: string): undefined {
    this.note('warning', text);
  }

  /** Visits the items of one of this block's lists, each with its own place. */
  each<K extends string, B extends { [P in K]?: readonly unknown[] }>(
    block: B,
    key: K,
    visit: (item: NonNullable<B[K]>[number], place: JobLocation) => void,
  ): void {
    for (const [index, item] of (block[key] ?? []).entries()) visit(item, this.at(key, index));
  }
}

const LONGEST_FINDING = 1000;
const LONGEST_QUOTE = 80;

const cut = (text: string, length: number) => (text.length > length ? `${text.slice(0, length)}…` : text);

/** A user's value inside a message: escaped, and cut short. */
export function quote(value: unknown): string {
  if (typeof value === 'object' && value !== null) return Array.isArray(value) ? 'a list' : 'an object';
  if (typeof value !== 'string') return String(value);
  return JSON.stringify(cut(value, LONGEST_QUOTE));
}

export const valueAt = (root: unknown, path: Path): unknown =>
  path.reduce(
    (value, step) => (typeof value === 'object' && value !== null ? Reflect.get(value, step) : undefined),
    root,
  );

/**
 * A path in words, such as `TaskGroups["web"].Tasks["app"].Resources.CPU`: list items go by name where they have one.
 */
export function describePath(job: unknown, path: Path): string {
  let value = job;
  let text = '';
  for (const step of path) {
    value = valueAt(value, [step]);
    const name = typeof step === 'number' && isObject(value) ? (value.Name ?? value.Label) : undefined;
    const isWord = typeof step === 'string' && /^\w{1,80}$/.test(step);
    text += isWord ? `.${step}` : `[${quote(name || step)}]`;
  }
  return text.replace(/^\./, '') || 'Job';
}

export function describeFindings(job: unknown, findings: readonly Finding[], level: Finding['level']): string[] {
  const all = findings.filter((finding) => finding.level === level);
  const lines = all.slice(0, JOB_LIMITS.findings).map(({ path, text }) => `${describePath(job, path)}: ${text}`);
  return all.length > lines.length ? [...lines, 'and more'] : lines;
}
