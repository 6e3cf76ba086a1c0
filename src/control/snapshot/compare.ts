import { isDeepStrictEqual } from 'node:util';
import type { z } from 'zod';
import { Undecryptable } from '../encryption/data-keys.ts';
import type { Found, Judgement } from './kind.ts';

/** What most kinds share: a record that is listed by name, compared whole and written whole. */

export const WITHOUT_INDEXES = { createIndex: true, modifyIndex: true } as const;

/** Lists records whose saved form needs no further read. The kind's schema drops their indexes. */
export async function* each<R, T>(
  records: AsyncIterable<R> | Iterable<R>,
  at: (record: R) => string,
  read: (record: R) => ReturnType<Found<T>['read']>,
): AsyncGenerator<Found<T>> {
  for await (const record of records) yield { at: at(record), read: () => read(record) };
}

/** The keys whose values differ. Only keys are ever shown, since values may be secrets. */
export function differingKeys(here: Iterable<[string, unknown]>, given: Iterable<[string, unknown]>): string[] {
  const [a, b] = [new Map(here), new Map(given)];
  return [...new Set([...a.keys(), ...b.keys()])].filter((key) => !isDeepStrictEqual(a.get(key), b.get(key)));
}

const inWords = (field: string): string => field.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);

/** Creates what is not here, keeps what is the same, and replaces the rest. */
export function compare<T extends object>(
  schema: z.ZodType<T>,
  here: (NoInfer<T> & { modifyIndex: number }) | undefined,
  value: NoInfer<T>,
  write: () => Promise<unknown>,
): Judgement {
  if (!here) return { action: 'create', index: 0, write };
  const fieldsOf = (record: T) => Object.entries<unknown>(JSON.parse(JSON.stringify(schema.parse(record))));
  const differing = differingKeys(fieldsOf(here), fieldsOf(value));
  if (differing.length === 0) return { action: 'keep' };
  const notes = [`differs in ${differing.map(inWords).join(', ')}`];
  return { action: 'replace', index: here.modifyIndex, write, notes };
}

export const noting = (judgement: Judgement, ...notes: (string | false | undefined)[]): Judgement => ({
  ...judgement,
  notes: [...(judgement.notes ?? []), ...notes.flatMap((note) => note || [])],
});

/** For `.catch`: a secret that no longer decrypts here stands as `blank`, which differs from any that was saved. */
export const ifLost =
  <T>(blank: T) =>
  (error: unknown): T => {
    if (error instanceof Undecryptable) return blank;
    throw error;
  };
