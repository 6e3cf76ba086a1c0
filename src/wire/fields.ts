import * as z from 'zod/mini';

/** Go writes `null` for, or leaves out, whatever is unset. Readers get the zero value instead. */
function orElse<T, Zero>(schema: z.ZodMiniType<T>, zero: () => Zero) {
  return z.pipe(
    z.nullish(schema),
    z.transform((value): T | Zero => value ?? zero()),
  );
}

export const text = orElse(z.string(), () => '');
export const count = orElse(z.number(), () => 0);
export const flag = orElse(z.boolean(), () => false);
export const maybe = <T>(schema: z.ZodMiniType<T>) => orElse(schema, () => undefined);
export const listOf = <T>(item: z.ZodMiniType<T>) => orElse(z.array(item), (): T[] => []);

/** An object keyed by users' names, as a sorted Map, where a name such as `__proto__` is just a key. */
export function mapOf<T>(value: z.ZodMiniType<T>) {
  const entries = z.pipe(
    z.nullish(z.custom<object>((input) => typeof input === 'object' && !Array.isArray(input))),
    z.transform((input): unknown => Object.entries(input ?? {})),
  );
  return z.pipe(
    z.pipe(entries, z.array(z.tuple([z.string(), value]))),
    z.transform((pairs) => new Map(pairs.sort(([a], [b]) => (a < b ? -1 : 1)))),
  );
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
