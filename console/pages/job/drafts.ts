import * as z from 'zod/mini';
import { Cell } from '../../cell.ts';

/** Edits that have not been run, by the editor's address. They may hold secrets, so they end with the tab. */

const DRAFTS_KEY = 'drover.drafts';

/** `source` is HCL or JSON, and `variables` is as in a variable file. */
const Edit = z.object({ source: z.string(), variables: z.string() });
export type Edit = z.infer<typeof Edit>;

/** `base` is the text that the edits began from, and `version` the job's version at that time. */
const Draft = z.object({ text: Edit, base: Edit, version: z.optional(z.number()) });
export type Draft = z.infer<typeof Draft>;

/** A text area turns every line ending into a line feed, which is not an edit. */
const plain = (text: string): string => text.replace(/\r\n?/g, '\n');

export const isSameText = (a: Edit, b: Edit): boolean =>
  plain(a.source) === plain(b.source) && plain(a.variables) === plain(b.variables);

function restore(): [string, Draft][] {
  const stored = z
    .array(z.tuple([z.string(), Draft]))
    .safeParse(JSON.parse(sessionStorage.getItem(DRAFTS_KEY) ?? '[]'));
  return stored.data ?? [];
}

export const drafts = new Cell<ReadonlyMap<string, Draft>>(new Map(restore()));

drafts.listen((all) => {
  try {
    sessionStorage.setItem(DRAFTS_KEY, JSON.stringify([...all]));
  } catch {
    // Storage is full. The drafts stay in memory, and an older copy must not come back in their place.
    sessionStorage.removeItem(DRAFTS_KEY);
  }
});

// A page cannot tell a reload from the closing of its tab, so the browser asks before both.
addEventListener('beforeunload', (event) => drafts.value.size > 0 && event.preventDefault());

export const dropDraft = (address: string): void =>
  drafts.set(new Map([...drafts.value].filter(([each]) => each !== address)));

export function saveDraft(address: string, draft: Draft): void {
  if (isSameText(draft.text, draft.base)) dropDraft(address);
  else drafts.set(new Map(drafts.value).set(address, draft));
}
