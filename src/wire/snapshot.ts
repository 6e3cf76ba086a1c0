import * as z from 'zod/mini';
import { listOf, maybe } from './fields.ts';

/** One thing that people made, as a snapshot holds it or as an import has read it from Nomad. */
export const Entry = z.object({
  Kind: z.string(),
  /** It starts with the namespace and a slash, if the thing has one. */
  Name: z.string(),
  /** Entries that must be there first, each as `refOf` names it. */
  Needs: z.optional(z.array(z.string())),
  /** Entries that it can wait for, and that come along when it is loaded alone. A last `*` matches any ending. */
  Uses: z.optional(z.array(z.string())),
  /** The job or namespace that it comes along with. */
  Of: z.optional(z.string()),
  Value: z.optional(z.unknown()),
  /** In place of a large value: its JSON, in gzip and base64. */
  Packed: z.optional(z.string()),
  /** In place of a value that could not be read: why not. */
  Unreadable: z.optional(z.string()),
});
export type Entry = z.infer<typeof Entry>;

export const refOf = ({ Kind, Name }: Pick<Entry, 'Kind' | 'Name'>): string => `${Kind} ${Name}`;

export const SnapshotPage = z.object({ Entries: listOf(Entry), Next: maybe(z.string()) });

/** `keep` is for what is the same here. `hold` leaves out what could be loaded, and `refuse` what could not. */
export const ACTIONS = ['create', 'replace', 'start', 'keep', 'hold', 'refuse'] as const;
export type Action = (typeof ACTIONS)[number];

/** What loading an entry would do, or has done. */
export const Verdict = z.object({
  Action: z.enum(ACTIONS),
  Notes: listOf(z.string()),
  /** The modify index of what is here, or 0. A load is refused unless it is still that. */
  Index: z.number(),
  /** Those of its needs that are not here. */
  Missing: listOf(z.string()),
});
export type Verdict = z.infer<typeof Verdict>;

/** A verdict for each of a request's first entries. There are fewer than entries if time ran short. */
export const Verdicts = z.array(Verdict).check(z.minLength(1));

/** `services` is every job that is neither of the others. */
export const WORK = ['services', 'periodic', 'batch'] as const;
export type Work = (typeof WORK)[number];

export const MAX_ENTRIES_AT_ONCE = 100;

/** What a request to plan or load says besides its entries. */
export interface Terms {
  Source: 'snapshot' | 'nomad';
  /** The jobs that may start. Others arrive stopped. */
  Start: Work[];
  ReviveTokens?: boolean | undefined;
}
