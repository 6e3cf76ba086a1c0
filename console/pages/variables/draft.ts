import { lockedOut } from '../../api/session.ts';
import { Cell, useCell } from '../../cell.ts';
import { differingKeys, type Items } from './changes.ts';

/** Edits to variables, by their page's address. They hold secrets, so they are in memory alone and end with the sign-in. */

export interface Row {
  id: number;
  key: string;
  value: string;
  /** The value is drawn, and can be typed in. */
  open: boolean;
}

export interface Draft {
  rows: Row[];
  /** The variable that the edits began from. An index of 0 is none. */
  base: { index: number; items: Items };
}

const drafts = new Cell<ReadonlyMap<string, Draft>>(new Map());
lockedOut.listen(() => drafts.set(new Map()));

let rowsMade = 0;
export const emptyRow = (): Row => ({ id: rowsMade++, key: '', value: '', open: true });

export const rowsOf = (items: Items): Row[] =>
  items.size > 0 ? [...items].map(([key, value]) => ({ id: rowsMade++, key, value, open: false })) : [emptyRow()];

const filled = ({ rows }: Draft): Row[] => rows.filter(({ key, value }) => key !== '' || value !== '');

export const itemsOf = (draft: Draft): Items => new Map(filled(draft).map(({ key, value }) => [key, value]));

export const isChanged = (draft: Draft): boolean => differingKeys(draft.base.items, itemsOf(draft)).length > 0;

/** What would lose a value without a word, were the rows saved as they are. */
export function problemOf(draft: Draft): string | undefined {
  const keys = filled(draft).map(({ key }) => key);
  if (keys.includes('')) return 'Each value needs a key.';
  const twice = keys.find((key, at) => keys.indexOf(key) !== at);
  return twice && `The key "${twice}" is there twice.`;
}

export function useDraft(address: string): [Draft | undefined, (draft: Draft | undefined) => void] {
  const set = (draft: Draft | undefined) => {
    const others = new Map([...drafts.value].filter(([each]) => each !== address));
    drafts.set(draft ? others.set(address, draft) : others);
  };
  return [useCell(drafts).get(address), set];
}

addEventListener('beforeunload', (event) => [...drafts.value.values()].some(isChanged) && event.preventDefault());
