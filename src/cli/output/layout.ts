import { type Block, type Line, lines, type Span, spansOf, styled, width } from './text.ts';

export type Cell = Span | number | boolean;

/** A heading, and how to get the cell from a row. `false` leaves the column out. */
export type Column<Row> = [heading: string, cell: (row: Row) => Cell] | false | undefined;

const GAP = 2;
const spanOf = (cell: Cell): Span => (typeof cell === 'object' ? cell : String(cell));

function align(rows: Span[][], gap: number): Block {
  const widths: number[] = [];
  for (const row of rows) {
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, width(cell));
  }
  const padding = (cell: Span, column: number) => ' '.repeat((widths[column] ?? 0) - width(cell) + gap);
  return rows.map((row) =>
    row.flatMap((cell, column) => (column === row.length - 1 ? [cell] : [cell, padding(cell, column)])),
  );
}

/**
 * Lays rows out in columns, or gives the `empty` sentence. An empty cell shows a dash, so that `awk` counts columns
 * right.
 */
export function table<Row>(rows: Iterable<Row>, columns: Column<Row>[], whenEmpty?: string): Block {
  const shown = columns.filter((column) => !!column);
  const body = [...rows].map((row) => shown.map(([, cell]) => spanOf(cell(row)) || '-'));
  if (body.length === 0) return whenEmpty ? [whenEmpty] : [];
  return align([shown.map(([heading]) => styled('dim', heading)), ...body], GAP);
}

/** `Name = value` lines. A field that is `undefined` or empty is left out. */
export function fields(pairs: Iterable<readonly [name: string, value: Cell | undefined]>): Block {
  const rows = [...pairs].flatMap(([name, value]) =>
    value === undefined || value === '' ? [] : [[name, '=', spanOf(value)]],
  );
  return align(rows, 1);
}

/** Users' own keys and values, where an empty value is worth seeing. */
export function entries(pairs: Map<string, string | undefined>): Block {
  return fields([...pairs].map(([key, value]) => [key, value === undefined ? '(unset)' : value || '""']));
}

export function section(title: string, body: Block): Block {
  return body.length === 0 ? [] : [styled('bold', title), ...body];
}

export function indent(block: Block, depth = 1): Block {
  return block.map((line): Line => [' '.repeat(GAP * depth), ...spansOf(line)]);
}

export function bullets(items: string[]): Block {
  return items.flatMap((item) => lines(item).map((line, position) => `${position === 0 ? '*' : ' '} ${line}`));
}
