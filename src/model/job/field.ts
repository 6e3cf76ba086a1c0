import { z } from 'zod';
import type { Capability } from '../capabilities.ts';

/** The words in which the job's schema is written. One field serves HCL, JSON, defaults, checks and types. */

export type Json = string | number | boolean | null | Json[] | { [key: string]: Json };
export type JsonObject = { [key: string]: Json };

/** Values that Nomad takes and Drover does not, and what to say of them. */
type Unsupported = readonly [RegExp, string];

export type Form =
  | { is: 'text'; oneOf?: readonly string[]; unsupported?: Unsupported }
  | { is: 'integer' | 'duration'; min: number; max: number }
  | { is: 'flag' | 'integers' | 'texts' | 'textMap' | 'textsMap' | 'freeform' | 'anything' }
  | { is: 'block'; shape: Shape; always: boolean }
  | { is: 'blocks' | 'blockMap'; shape: Shape };

export interface Field<Stored = unknown, Written = unknown> {
  /** The field's name in a job file; null where only JSON can set it, or a block's label does. */
  hcl: string | null;
  form: Form;
  /** What a scalar is when left out. An extra that has this value draws no notice. */
  fallback?: Json;
  isRequired?: boolean;
  /** What an agent must declare to run a job that sets this field. */
  capability?: Capability;
  /** The key of `meta` that sets this field. */
  metaKey?: string;
  stored: z.ZodType<Stored>;
  /** Never set: carries the type of the field as submitted. */
  written?: Written;
}

/** A field that is read but never stored. With no notice it is folded into another, or is the server's own state. */
export interface Extra<Written = unknown> extends Field<unknown, Written> {
  notice?: { level: 'warning' | 'problem'; text: string };
}

type Fields = Record<string, Field>;
type Extras = Record<string, Extra>;

export interface Shape<F extends Fields = Fields, E extends Extras = Extras> {
  fields: F;
  extras: E;
  /** The field that a block's label fills. */
  label: string | undefined;
}

type Flat<T> = { [K in keyof T]: T[K] } & {};
/** A block as stored: every default filled in. */
export type Stored<S extends Shape> = Flat<{ [K in keyof S['fields']]: z.infer<S['fields'][K]['stored']> }>;
/** A block as submitted: anything may be absent. */
export type Draft<S extends Shape> = Flat<
  { [K in keyof S['fields']]?: S['fields'][K]['written'] } & { [K in keyof S['extras']]?: S['extras'][K]['written'] }
>;

export function shape<F extends Fields, E extends Extras = Record<never, Extra>>(
  fields: F,
  more: { label?: keyof F & string; extras?: E } = {},
): Shape<F, E> {
  return { fields, extras: more.extras ?? ({} as E), label: more.label };
}

export const membersOf = (of: Shape): [string, Extra][] => [...Object.entries(of.fields), ...Object.entries(of.extras)];

/** What a field holds when a job leaves it out. */
export function defaultOf({ form, fallback }: Field): unknown {
  if (form.is === 'block') return form.always ? storedSchema(form.shape).parse({}) : null;
  if (fallback !== undefined) return fallback;
  return form.is === 'integers' || form.is === 'texts' || form.is === 'blocks' ? [] : {};
}

/**
 * Reads a stored block in normal form: the schema's fields, in its order. A field that was added since the block was
 * stored takes its default, so that default must mean what jobs did before, whatever their other fields say.
 */
export function storedSchema<S extends Shape>(of: S): z.ZodType<Stored<S>> {
  const members = Object.entries(of.fields).map(
    ([name, field]) => [name, field.stored.default(() => defaultOf(field))] as const,
  );
  return z.object(Object.fromEntries(members)) as z.ZodType<Stored<S>>;
}

/** The blocks that a field of any of the three block forms holds. */
export const blocksIn = (form: Form, value: unknown): Record<string, unknown>[] =>
  (form.is === 'block' ? [value] : Object.values(value ?? [])).filter(isObject);

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** A map that, unlike `z.record`, keeps a key named `__proto__`. */
const mapOf = <T>(value: z.ZodType<T>) =>
  z
    .custom<Record<string, unknown>>(isObject)
    .transform((map): unknown => Object.entries(map))
    .pipe(z.array(z.tuple([z.string(), value])))
    .transform((entries): Record<string, T> => Object.fromEntries(entries));

type Name = string | null;
type Plain<T> = Field<T, T>;
interface Bounds {
  min?: number;
  max?: number;
}

export const text = (hcl: Name, fallback = ''): Plain<string> => ({
  hcl,
  form: { is: 'text' },
  fallback,
  stored: z.string(),
});

/** One of several words, of which the first is the default. */
export const choice = <const T extends readonly [string, ...string[]]>(
  hcl: Name,
  oneOf: T,
  unsupported?: Unsupported,
): Field<T[number], string> => ({
  hcl,
  form: { is: 'text', oneOf, unsupported },
  fallback: oneOf[0],
  stored: z.enum(oneOf),
});

export const integer = (hcl: Name, fallback = 0, { min = 0, max = 2 ** 31 - 1 }: Bounds = {}): Plain<number> => ({
  hcl,
  form: { is: 'integer', min, max },
  fallback,
  stored: z.number(),
});

/** A duration, in nanoseconds. */
export const duration = (hcl: Name, fallback = 0, { min = 0, max = 2 ** 63 }: Bounds = {}): Plain<number> => ({
  hcl,
  form: { is: 'duration', min, max },
  fallback,
  stored: z.number(),
});

export const flag = (hcl: Name, fallback = false): Plain<boolean> => ({
  hcl,
  form: { is: 'flag' },
  fallback,
  stored: z.boolean(),
});

export const required = <F extends Field>(field: F): F => ({ ...field, isRequired: true });

/** An agent that does not know a field would drop it in silence, so a job that sets this one is kept off such agents. */
export const withCapability = <F extends Field>(capability: Capability, field: F): F => ({ ...field, capability });

/**
 * A scalar or a list of names that is Drover's own. Nomad's parser would refuse a new word, so a job file sets it by a key
 * in the `meta` of its block, or of a block around that which has no such field itself.
 */
export const fromMeta = <F extends Field>(metaKey: `drover_${string}`, field: F): F => ({ ...field, metaKey });

/** A scalar that stays null when left out. */
export const nullable = <T>(field: Plain<T>): Field<T | null, T> => ({
  ...field,
  fallback: null,
  stored: field.stored.nullable(),
});

const plain =
  <T>(is: 'integers' | 'texts' | 'textMap' | 'textsMap' | 'freeform' | 'anything', stored: z.ZodType<T>) =>
  (hcl: Name): Plain<T> => ({ hcl, form: { is }, stored });

export const integers = plain('integers', z.array(z.number()));
export const texts = plain('texts', z.array(z.string()));
export const textMap = plain('textMap', mapOf(z.string()));
export const textsMap = plain('textsMap', mapOf(z.array(z.string())));
/** A body with no schema of ours, such as a driver's `config`. */
export const freeform = plain('freeform', z.custom<JsonObject>(isObject));
export const anything = plain('anything', z.unknown());

/** A block that is stored, with its defaults, even when left out. */
export const block = <S extends Shape>(hcl: Name, of: S): Field<Stored<S>, Draft<S>> => ({
  hcl,
  form: { is: 'block', shape: of, always: true },
  stored: storedSchema(of),
});

export const optionalBlock = <S extends Shape>(hcl: Name, of: S): Field<Stored<S> | null, Draft<S>> => ({
  hcl,
  form: { is: 'block', shape: of, always: false },
  stored: storedSchema(of).nullable(),
});

export const blocks = <S extends Shape>(hcl: Name, of: S): Field<Stored<S>[], Draft<S>[]> => ({
  hcl,
  form: { is: 'blocks', shape: of },
  stored: z.array(storedSchema(of)),
});

/** Labelled blocks, kept by label. */
export const blockMap = <S extends Shape>(
  hcl: Name,
  of: S,
): Field<Record<string, Stored<S>>, Record<string, Draft<S>>> => ({
  hcl,
  form: { is: 'blockMap', shape: of },
  stored: mapOf(storedSchema(of)),
});

/**
 * A field whose use is refused, as the job could not run as its author meant. `text` names the feature and the
 * alternative.
 */
export const refused = <W>(field: Field<unknown, W>, text: string): Extra<W> => ({
  ...field,
  notice: { level: 'problem', text },
});

/** A field whose use draws a warning, as the job still runs as meant, or nearly so. */
export const warned = <W>(field: Field<unknown, W>, text: string): Extra<W> => ({
  ...field,
  notice: { level: 'warning', text },
});
