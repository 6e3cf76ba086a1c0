import * as z from 'zod/mini';

/**
 * The words in which the API's replies are described. A schema here is the one statement of a reply: the API's code is
 * checked against `Sent`, and the command and the console parse with it.
 */

type Field<Read, Written> = z.ZodMiniType<Read, Written>;

/** A reply's fields, with room for more: Nomad's own clients read some that Drover's do not. */
type Open<T> = T extends readonly (infer Item)[]
  ? readonly Open<Item>[]
  : T extends object
    ? { [Name in keyof T]: Open<T[Name]> } & Record<string, unknown>
    : T;

/** What the API must send for a schema. Leaving a field out, or renaming it on one side, does not compile. */
export type Sent<Schema extends z.ZodMiniType> = Open<z.input<Schema>>;

/** As `Sent`, for the fields that one schema has beyond another's. */
export type SentBeside<Schema extends z.ZodMiniType, Base extends z.ZodMiniType> = Open<
  Omit<z.input<Schema>, keyof z.input<Base>>
>;

/** Nomad's API writes `null` for, or leaves out, whatever is unset. Readers get the zero value instead. */
function orElse<Read, Written, Zero>(schema: Field<Read, Written>, zero: () => Zero) {
  const filled = z.transform((value: Read | null | undefined): Read | Zero => value ?? zero());
  return z.pipe(z.nullish(schema), filled) as Field<Read | Zero, Written | null | undefined>;
}

export const text = orElse(z.string(), () => '');
export const count = orElse(z.number(), () => 0);
export const flag = orElse(z.boolean(), () => false);
export const maybe = <Read, Written>(schema: Field<Read, Written>) => orElse(schema, () => undefined);
export const listOf = <Read, Written>(item: Field<Read, Written>) => orElse(z.array(item), (): Read[] => []);

/** An object keyed by users' names, as a sorted Map, where a name such as `__proto__` is just a key. */
export function mapOf<Read, Written>(value: Field<Read, Written>) {
  const entries = z.pipe(
    z.nullish(z.custom<Record<string, Written>>((input) => typeof input === 'object' && !Array.isArray(input))),
    z.transform((input): unknown => Object.entries(input ?? {})),
  );
  const sorted = z.pipe(
    z.pipe(entries, z.array(z.tuple([z.string(), value]))),
    z.transform((pairs) => new Map(pairs.sort(([a], [b]) => (a < b ? -1 : 1)))),
  );
  return sorted as Field<Map<string, Read>, Record<string, Written> | null | undefined>;
}

/** A duration or Unix time in nanoseconds, read as milliseconds. Times exceed 2^53, so this is not `z.int`. */
export const nanoseconds = z.pipe(
  count,
  z.transform((value) => value / 1e6),
);

/** An RFC 3339 time, read as Unix milliseconds. Go's zero time, the year 1, reads as 0. */
export const timestamp = z.pipe(
  text,
  z.transform((value) => Math.max(Date.parse(value) || 0, 0)),
);

export const Anything = z.unknown();

/** The reply to a write that may start an evaluation. */
export const Scheduled = z.object({ EvalID: text, Warnings: text });
