import { useState } from 'preact/hooks';
import { Notice } from '../../parts/states.tsx';
import { toast } from '../../parts/toast.tsx';
import type { Items } from './changes.ts';
import { type Draft, emptyRow, problemOf, type Row } from './draft.ts';

/** A value is not in the page at all until it is asked for, and its mask does not tell its length. */
const Mask = () => (
  <span class="mask muted" role="img" aria-label="Hidden">
    ••••••••••••
  </span>
);

async function copy(key: string, value: string): Promise<void> {
  try {
    await navigator.clipboard.writeText(value);
    toast.set(`Copied ${key}`);
  } catch {
    toast.set('The browser did not allow copying. Show the value, and copy it from there.');
  }
}

function Item({ name, value }: { name: string; value: string }) {
  const [shown, show] = useState(false);
  const verb = shown ? 'Hide' : 'Show';
  return (
    <li>
      <span class="mono">{name}</span>
      {!shown ? <Mask /> : value === '' ? <span class="muted">empty</span> : <pre translate={false}>{value}</pre>}
      <span class="tools">
        <button type="button" class="quiet" aria-label={`${verb} ${name}`} onClick={() => show(!shown)}>
          {verb}
        </button>
        <button type="button" class="quiet" aria-label={`Copy ${name}`} onClick={() => copy(name, value)}>
          Copy
        </button>
      </span>
    </li>
  );
}

export const ItemList = ({ items }: { items: Items }) => (
  <ul class="items">
    {items.size === 0 && <li class="muted">It has no items that can be read.</li>}
    {[...items].map(([key, value]) => (
      <Item key={key} name={key} value={value} />
    ))}
  </ul>
);

/** A text area turns every line ending into a line feed, which is not an edit. */
const withEndingsOf = (before: string, typed: string): string =>
  before.includes('\r\n') && !/(?<!\r)\n/.test(before) ? typed.replaceAll('\n', '\r\n') : typed;

/** A browser may keep what is typed, to fill it in again, or send it away to be spelt. */
const UNREMEMBERED = { autocomplete: 'off', autocapitalize: 'off', spellcheck: false } as const;
const MAX_LINES = 8;

export function ItemFields({ draft, onChange }: { draft: Draft; onChange(draft: Draft): void }) {
  const setRows = (rows: Row[]) => onChange({ ...draft, rows });
  const change = (row: Row, patch: Partial<Row>) =>
    setRows(draft.rows.map((each) => (each === row ? { ...row, ...patch } : each)));
  const problem = problemOf(draft);
  return (
    <>
      <ul class="items">
        {draft.rows.map((row, at) => {
          const name = row.key || `item ${at + 1}`;
          const verb = row.open ? 'Hide' : 'Change';
          return (
            <li key={row.id}>
              <input
                {...UNREMEMBERED}
                class="mono"
                aria-label={`Key ${at + 1}`}
                placeholder="key"
                value={row.key}
                onInput={(event) => change(row, { key: event.currentTarget.value })}
              />
              {row.open ? (
                <textarea
                  {...UNREMEMBERED}
                  class="boxed"
                  aria-label={`Value of ${name}`}
                  placeholder="value"
                  rows={Math.min(MAX_LINES, row.value.split('\n').length)}
                  value={row.value}
                  onInput={(event) => change(row, { value: withEndingsOf(row.value, event.currentTarget.value) })}
                />
              ) : (
                <Mask />
              )}
              <span class="tools">
                <button
                  type="button"
                  class="quiet"
                  aria-label={`${verb} ${name}`}
                  onClick={() => change(row, { open: !row.open })}
                >
                  {verb}
                </button>
                <button
                  type="button"
                  class="quiet"
                  aria-label={`Remove ${name}`}
                  onClick={() => setRows(draft.rows.filter((each) => each !== row))}
                >
                  Remove
                </button>
              </span>
            </li>
          );
        })}
      </ul>
      {problem && <Notice tone="warn">{problem}</Notice>}
      <div class="padded">
        <button type="button" onClick={() => setRows([...draft.rows, emptyRow()])}>
          Add item
        </button>
      </div>
    </>
  );
}
