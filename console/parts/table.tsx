import type { ComponentChildren } from 'preact';
import { useWindow } from './window.ts';

const ROW_HEIGHT = 32;
/** In pixels. A box narrower than this leaves out its minor columns. */
const NARROW = 480;

export interface Column<T> {
  title: string;
  /** Columns without one share what is left. */
  width?: number;
  numeric?: boolean;
  minor?: boolean;
  cell(row: T): ComponentChildren;
}

interface TableProps<T> {
  columns: Column<T>[];
  rows: readonly T[];
  keyOf(row: T): string;
  empty: ComponentChildren;
}

/** A cell that is cut short shows its whole text to the pointer. */
function titleIfCut({ currentTarget: cell }: { currentTarget: HTMLElement }): void {
  cell.title = cell.scrollWidth > cell.clientWidth ? (cell.textContent ?? '') : '';
}

export function Table<T>({ columns: all, rows, keyOf, empty }: TableProps<T>) {
  const { width: boxWidth, boxProps, rangeOf } = useWindow(ROW_HEIGHT);
  const columns = all.filter(({ minor }) => !minor || boxWidth >= NARROW);
  const { first, end, above, below } = rangeOf(rows.length);
  const classOf = ({ numeric }: Column<T>) => (numeric ? 'numeric' : undefined);
  return (
    <div class="scroller" {...boxProps}>
      {rows.length === 0 ? (
        empty
      ) : (
        <table
          aria-rowcount={rows.length + 1}
          style={{ minWidth: `${columns.reduce((sum, { width = 110 }) => sum + width, 0)}px` }}
        >
          <thead>
            <tr>
              {columns.map((column) => (
                <th key={column.title} class={classOf(column)} style={{ width: column.width && `${column.width}px` }}>
                  {column.title}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            <tr style={{ height: above }} />
            {rows.slice(first, end).map((row, at) => (
              <tr key={keyOf(row)} aria-rowindex={first + at + 2} style={{ height: `${ROW_HEIGHT}px` }}>
                {columns.map((column) => (
                  <td key={column.title} class={classOf(column)} onPointerEnter={titleIfCut}>
                    {column.cell(row)}
                  </td>
                ))}
              </tr>
            ))}
            <tr style={{ height: below }} />
          </tbody>
        </table>
      )}
    </div>
  );
}
