import { z } from 'zod';
import { MILLISECOND, parseDuration } from '../job/duration.ts';
import { didYouMean } from '../job/suggest.ts';

// HCL converts freely between strings, numbers and bools, and a block arrives as a list of objects.

const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

const asText = (value: unknown) => (typeof value === 'number' || typeof value === 'boolean' ? String(value) : value);

export const text = z.preprocess(asText, z.string());
export const texts = z.array(text).default([]);
export const flag = z.preprocess((value) => (value === 'true' ? true : value === 'false' ? false : value), z.boolean());

export const textLike = (pattern: RegExp, example: string) =>
  z.preprocess(asText, z.string().regex(pattern, `must look like ${example}`));

export const integer = (min = 0, max = Number.MAX_SAFE_INTEGER) =>
  z.preprocess(
    (value) => (typeof value === 'string' && /^-?\d+$/.test(value) ? Number(value) : value),
    z.int().min(min).max(max),
  );

/** A timer cannot wait longer. */
const MAX_DURATION_MS = 2 ** 31 - 1;

/** A duration such as `5m`, read as milliseconds. */
export const duration = text
  .refine((value) => (parseDuration(value) ?? -1) >= 0, 'must be a duration such as "5m"')
  .transform((value) => Math.min(Math.ceil((parseDuration(value) ?? 0) / MILLISECOND), MAX_DURATION_MS));

const withoutNulls = (value: unknown) =>
  isRecord(value) ? Object.fromEntries(Object.entries(value).filter(([, item]) => item !== null)) : value;

/** A block that may appear once. */
export const block = <S extends z.ZodRawShape>(shape: S) =>
  z.preprocess(
    (value) => withoutNulls(Array.isArray(value) && value.length <= 1 ? (value[0] ?? {}) : value),
    z.strictObject(shape),
  );

export const blocks = <T extends z.ZodType>(item: T) =>
  z.preprocess((value) => (isRecord(value) ? [value] : value), z.array(item)).default([]);

/** A map, or blocks that add up to one. Its keys are the user's, so it is read as a `Map`. */
export const mapOf = <T extends z.ZodType>(item: T) =>
  z
    .preprocess(
      (value) => {
        const parts: unknown[] = [value].flat();
        return parts.every(isRecord) ? new Map(parts.flatMap((part) => Object.entries(part))) : value;
      },
      z.map(z.string(), item),
    )
    .default(() => new Map());

/** A key that Nomad knows and Drover cannot honour. */
export const refused = (reason: string) => z.never({ error: reason }).optional();

export interface ConfigProblem {
  path: (string | number)[];
  text: string;
  /** The value at fault. */
  input: unknown;
}

function explain(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === 'invalid_type' && issue.input === undefined) return 'is required';
  if (issue.code !== 'unrecognized_keys') return undefined;
  const known = issue.inst instanceof z.ZodObject ? Object.keys(issue.inst.shape) : [];
  return issue.keys.map((key) => `unknown key ${JSON.stringify(key)}${didYouMean(key, known)}`).join(', ');
}

export function parseConfig<T>(schema: z.ZodType<T>, config: unknown): { data?: T; problems: ConfigProblem[] } {
  const { data, error } = schema.safeParse(withoutNulls(config), { error: explain, reportInput: true });
  const problems = (error?.issues ?? []).map(({ path, message, input }) => ({
    path: path.map((step) => (typeof step === 'number' ? step : String(step))),
    text: message,
    input,
  }));
  return { data, problems };
}

/** Reads a driver's config. Throws `Failure`, with every problem in its message. */
export function readConfig<T>(
  what: string,
  schema: z.ZodType<T>,
  config: unknown,
  Failure: new (message: string) => Error = Error,
): T {
  const { data, problems } = parseConfig(schema, config);
  if (data !== undefined) return data;
  const lines = problems.map(({ path, text }) => (path.length > 0 ? `${path.join('.')}: ${text}` : text));
  throw new Failure(`bad ${what}: ${lines.join('; ')}`);
}
