import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { formatDiagnostics } from '../jobspec/diagnostics.ts';
import { blocksIn, labelledBlocksIn, readDocument, textOf } from '../jobspec/document.ts';
import type { Json, JsonObject } from '../model/job/field.ts';
import { isNomadsIndex } from '../model/stamp.ts';
import { inputName, readInput } from './input.ts';
import { withQuotedKeys } from './printed-variable.ts';
import type { Session } from './session.ts';

/** Keys of the API's replies that are passed over, so that a reply can be edited and applied again. */
const BOOKKEEPING = /^(Hash|(Create|Modify)_?(Index|Time))$/i;

const entriesOf = (value: Json) => blocksIn(value)?.flatMap((body) => Object.entries(body));

/** A block whose keys are the API's, or their HCL spellings: `SchedulerAlgorithm` or `scheduler_algorithm`. */
export function block<Shape extends z.ZodRawShape>(shape: Shape, aliases: Record<string, string> = {}) {
  const simple = (key: string) => key.replaceAll('_', '').toLowerCase();
  const names = new Map([...Object.keys(shape).map((key) => [simple(key), key] as const), ...Object.entries(aliases)]);
  const rename = (value: Json, context: z.RefinementCtx) => {
    const entries = entriesOf(value)
      ?.filter(([key, item]) => item !== null && (names.has(simple(key)) || !(item === '' || BOOKKEEPING.test(key))))
      .map(([written, item]) => ({ written, name: names.get(simple(written)) ?? written, item }));
    if (!entries) return value;
    const last = new Map(entries.map(({ name, item }) => [name, item]));
    for (const { written, name, item } of entries) {
      if (!isDeepStrictEqual(item, last.get(name)))
        context.addIssue({ code: 'custom', message: `${written} is given twice, with different values` });
    }
    return Object.fromEntries(last);
  };
  return z.preprocess(rename, z.strictObject(shape));
}

/** Through pairs, since a zod record would drop a key named `__proto__`. */
const Strings = z
  .preprocess(
    (value: Json) => entriesOf(value) ?? value,
    z.array(
      z.tuple([z.string(), z.string('every value must be a quoted string')]),
      'must be a block of keys and values',
    ),
  )
  .transform((pairs): Record<string, string> => Object.fromEntries(pairs));

const described = { Name: z.string().min(1), Description: z.string().optional(), Meta: Strings.optional() };

const names = z.array(z.string()).optional();
const Capabilities = block({
  EnabledTaskDrivers: names,
  DisabledTaskDrivers: names,
  EnabledNetworkModes: names,
  DisabledNetworkModes: names,
});

const NodePoolConfiguration = block({ Default: z.string().optional(), Allowed: names, Denied: names });

const Namespace = block(
  {
    ...described,
    Quota: z.string().optional(),
    Capabilities: Capabilities.optional(),
    NodePoolConfiguration: NodePoolConfiguration.optional(),
  },
  { nodepoolconfig: 'NodePoolConfiguration' },
);

const SchedulerConfiguration = block({
  SchedulerAlgorithm: z.string().optional(),
  MemoryOversubscriptionEnabled: z.boolean().optional(),
});

const NodePool = block(
  {
    ...described,
    SchedulerConfiguration: SchedulerConfiguration.optional(),
    NodeIdentityTTL: z.union([z.string().transform((text) => text || undefined), z.number()]).optional(),
  },
  { schedulerconfig: 'SchedulerConfiguration' },
);

const Variable = block({
  Path: z.string().optional(),
  Namespace: z.string().optional(),
  ModifyIndex: z.number().optional(),
  /** A lock belongs to whoever held it when the variable was printed, and is not stored again. */
  Lock: z.unknown().optional(),
  Items: Strings,
});

export async function read<T>(
  session: Session,
  path: string,
  schema: z.ZodType<T>,
  unwrap?: (data: JsonObject) => JsonObject,
) {
  return parse(await readInput(session, path), path, schema, unwrap);
}

function parse<T>(
  content: Uint8Array | string,
  path: string,
  schema: z.ZodType<T>,
  unwrap = (data: JsonObject) => data,
) {
  const document = readDocument(content, inputName(path));
  if (!document.ok) throw new Error(formatDiagnostics(document.errors));
  const result = schema.safeParse(unwrap(document.data));
  if (result.success) return result.data;
  const problems = result.error.issues.map(({ path: [key], message }) =>
    key ? `${String(key)}: ${message}` : message,
  );
  throw new Error([`${inputName(path)} is not valid:`, ...new Set(problems)].join('\n  '));
}

export const readNamespace = (session: Session, path: string) => read(session, path, Namespace);

export async function readVariable(session: Session, path: string) {
  const text = await readSource(session, path);
  const { ModifyIndex, ...variable } = parse(withQuotedKeys(text), path, Variable);
  return { ...variable, ModifyIndex: ModifyIndex !== undefined && isNomadsIndex(ModifyIndex) ? 0 : ModifyIndex };
}

export const readNodePool = (session: Session, path: string) =>
  read(session, path, NodePool, ({ node_pool, ...rest }) => {
    if (node_pool === undefined) return rest;
    const [pool, ...others] = labelledBlocksIn(node_pool) ?? [];
    if (pool && others.length === 0) return { ...rest, ...pool[1], Name: pool[0] };
    throw new Error(`${inputName(path)} must hold one node_pool "name" { … } block`);
  });

/** The text of a file that the server parses, however it was saved. */
export async function readSource(session: Session, path: string): Promise<string> {
  return textOf(await readInput(session, path), inputName(path));
}
