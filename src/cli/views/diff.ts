import { type DiffRow, diffRows } from '../../client/diff.ts';
import type { JobDiff } from '../../wire/job.ts';
import { indent } from '../output/layout.ts';
import { type Block, type Line, lines, type Span, type Style, styled } from '../output/text.ts';

const MARKS = new Map<string, [mark: string, style: Style]>([
  ['Added', ['+', 'green']],
  ['Deleted', ['-', 'red']],
  ['Edited', ['+/-', 'yellow']],
]);

function marked(type: string, text: string, notes: string[] = []): Line {
  const [mark, style] = MARKS.get(type) ?? [];
  const line: Span[] = [styled(style, mark ? `${mark} ` : '  '), text];
  return notes.length > 0 ? [...line, styled('cyan', ` (${notes.join(', ')})`)] : line;
}

/** The diff of a template or script, which shows only the stretch of lines that differs. */
function textDiff(before: string, after: string): Block {
  const [old, next] = [before ? lines(before) : [], after ? lines(after) : []];
  const shared = Math.min(old.length, next.length);
  let head = 0;
  while (head < shared && old[head] === next[head]) head++;
  let tail = 0;
  while (head + tail < shared && old.at(-1 - tail) === next.at(-1 - tail)) tail++;
  return [
    ...old.slice(head, old.length - tail).map((line) => marked('Deleted', line)),
    ...next.slice(head, next.length - tail).map((line) => marked('Added', line)),
  ];
}

function fieldLines({ type, name, before, after, notes }: DiffRow): Block {
  const body = `${before}${after}`.includes('\n') ? textDiff(before, after) : [];
  if (body.length > 0) return [marked(type, `${name}:`, notes), ...indent(body)];
  const value = type === 'Edited' ? `"${before}" => "${after}"` : `"${type === 'Deleted' ? before : after}"`;
  return [marked(type, `${name}: ${value}`, notes)];
}

const TITLES = { job: 'Job', group: 'Task Group', task: 'Task' };

function linesOf(row: DiffRow): Block {
  const { kind, type, name, notes } = row;
  if (kind === 'field') return fieldLines(row);
  if (kind === 'end of block') return ['}'];
  return [marked(type, kind === 'block' ? `${name} {` : `${TITLES[kind]}: "${name}"`, notes)];
}

const indentBy = (depth: number, block: Block): Block => (depth === 0 ? block : indentBy(depth - 1, indent(block)));

export const diffView = (diff: JobDiff, verbose = false): Block =>
  diffRows(diff, verbose).flatMap((row) => indentBy(row.depth, linesOf(row)));
