import { isDeepStrictEqual } from 'node:util';
import { blocksIn, isObject, type Shape } from './job/field.ts';
import { job as jobShape } from './job/schema/job.ts';
import type { Job } from './job.ts';

/** What differs between two versions of a job. It follows the job's schema, so it misses no field. */

export type DiffType = 'Added' | 'Deleted' | 'Edited' | 'None';

export interface FieldDiff {
  /** The field's name, with its key for an entry of a map: `Env[PORT]`. */
  name: string;
  change: DiffType;
  before: string;
  after: string;
}

export interface BlockDiff {
  /** The field of the parent that holds this block. */
  field: string;
  /** The name of a group, a task or any other block that has one. */
  label: string | undefined;
  change: DiffType;
  /** The block's fields, with the unchanged ones as context. */
  fields: FieldDiff[];
  /** The blocks inside, with the unchanged ones too. */
  blocks: BlockDiff[];
}

type Block = Record<string, unknown> | undefined;
type Entries = [name: string, value: string][];

const asBlock = (value: unknown): Block => (isObject(value) ? value : undefined);

function changeOf(before: unknown, after: unknown): DiffType {
  if (isDeepStrictEqual(before, after)) return 'None';
  return before === undefined ? 'Added' : after === undefined ? 'Deleted' : 'Edited';
}

/** Every plain value inside, named by the way to it. */
function flatten(name: string, value: unknown): Entries {
  if (value === undefined || value === null) return [];
  if (typeof value !== 'object') return [[name, String(value)]];
  return Object.entries(value).flatMap(([key, inner]) => flatten(name ? `${name}[${key}]` : key, inner));
}

function diffEntries(before: Entries, after: Entries): FieldDiff[] {
  const [old, now] = [new Map(before), new Map(after)];
  return [...new Set([...old.keys(), ...now.keys()])].map((name) => ({
    name,
    change: changeOf(old.get(name), now.get(name)),
    before: old.get(name) ?? '',
    after: now.get(name) ?? '',
  }));
}

const labelOf = (of: Shape, block: Block): string | undefined => {
  const label = block?.[of.label ?? 'Name'];
  return typeof label === 'string' ? label : undefined;
};

/** Named blocks pair by name, and equal ones with each other. A lone pair that is left is an edit. */
function pairs(of: Shape, before: Block[], after: Block[]): [Block, Block][] {
  const identity = (block: Block) => labelOf(of, block) ?? JSON.stringify(block);
  const waiting = new Map<string, Block[]>();
  for (const block of before) waiting.set(identity(block), [...(waiting.get(identity(block)) ?? []), block]);
  const paired = after.map((block): [Block, Block] => [waiting.get(identity(block))?.shift(), block]);
  const gone = [...waiting.values()].flat();
  const added = paired.filter(([old]) => old === undefined);
  if (!of.label && gone.length === 1 && added.length === 1 && added[0]) added[0][0] = gone.pop();
  return [...paired, ...gone.map((block): [Block, Block] => [block, undefined])];
}

function diffBlock(field: string, of: Shape, before: Block, after: Block): BlockDiff {
  const change = changeOf(before, after);
  const diff: BlockDiff = { field, label: labelOf(of, after ?? before), change, fields: [], blocks: [] };
  for (const [name, { form }] of Object.entries(of.fields)) {
    const [old, now] = [before?.[name], after?.[name]];
    if ('shape' in form) {
      const paired = pairs(form.shape, blocksIn(form, old), blocksIn(form, now));
      diff.blocks.push(...paired.map(([from, to]) => diffBlock(name, form.shape, from, to)));
    } else if (form.is === 'freeform') {
      const fields = diffEntries(flatten('', old), flatten('', now));
      const inner = changeOf(asBlock(old), asBlock(now));
      diff.blocks.push({ field: name, label: undefined, change: inner, fields, blocks: [] });
    } else {
      const entries = (value: unknown) => flatten(name, value === '' ? undefined : value);
      diff.fields = diff.fields.concat(diffEntries(entries(old), entries(now)));
    }
  }
  return diff;
}

export const diffJobs = (before: Job | undefined, after: Job): BlockDiff => diffBlock('Job', jobShape, before, after);
