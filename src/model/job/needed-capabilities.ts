import { isDeepStrictEqual } from 'node:util';
import type { Capability } from '../capabilities.ts';
import { borrowedBridge } from '../drivers/of-group.ts';
import type { Job, TaskGroup } from '../job.ts';
import { blocksIn, defaultOf, type Field, type Shape } from './field.ts';
import { job as jobShape } from './schema/job.ts';
import { readsKeys, readsOffers } from './template-calls.ts';

/** What a group asks of its agent: by the fields that the schema marks with `withCapability`, its network and its templates. */
export function capabilitiesFor(job: Job, group: TaskGroup): Capability[] {
  const found = new Set(group.Tasks.flatMap((task) => borrowedBridge(group, task)?.capability ?? []));
  gather(jobShape, { ...job, TaskGroups: [group] }, found);
  if (group.Tasks.some((task) => task.Templates.some(readsKeys))) found.add('consul-keys');
  if (group.Tasks.some((task) => task.Templates.some(readsOffers))) found.add('offers');
  return [...found];
}

function gather(of: Shape, block: Record<string, unknown>, found: Set<Capability>): void {
  for (const [name, field] of markedFields(of)) {
    const value = block[name];
    if (field.capability && !isDeepStrictEqual(value, defaultOf(field))) found.add(field.capability);
    if ('shape' in field.form) for (const inner of blocksIn(field.form, value)) gather(field.form.shape, inner, found);
  }
}

const marked = new WeakMap<Shape, [string, Field][]>();

/** The fields that need a capability or hold one that does, so that a walk passes over all else, such as constraints. */
function markedFields(of: Shape): [string, Field][] {
  const matters = ({ capability, form }: Field) =>
    capability || ('shape' in form && markedFields(form.shape).length > 0);
  const fields = marked.get(of) ?? Object.entries(of.fields).filter(([, field]) => matters(field));
  marked.set(of, fields);
  return fields;
}
