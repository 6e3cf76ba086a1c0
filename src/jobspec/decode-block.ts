import { parseDuration } from '../model/job/duration.ts';
import { type Draft, type Form, membersOf, type Shape } from '../model/job/field.ts';
import { quote } from '../model/job/findings.ts';
import { group } from '../model/job/schema/group.ts';
import { job } from '../model/job/schema/job.ts';
import { task } from '../model/job/schema/task.ts';
import { didYouMean } from '../model/job/suggest.ts';
import { lineNumber } from './diagnostics.ts';
import { decodeFreeform } from './freeform.ts';
import { evaluateAs } from './hcl/evaluate.ts';
import { asBlocks, expandBlocks, type ScopedBlock } from './hcl/expand.ts';
import type { Scope } from './hcl/scope.ts';
import { Fault, type Span } from './hcl/source.ts';
import type { Attribute } from './hcl/syntax.ts';
import { isNumber, mismatch, toDictionary, toFlag, toInteger, toSequence, toText, type Value } from './hcl/value.ts';
import type { Reading } from './reading.ts';
import { spellingOf } from './spellings.ts';

interface Member {
  key: string;
  form: Form;
}

const indexes = new WeakMap<Shape, Map<string, Member>>();

/** A block's fields by their names in a job file, with those that only a job file has. */
function membersByName(of: Shape): Map<string, Member> {
  const known = indexes.get(of);
  if (known) return known;
  const fields = [...membersOf(of), ...Object.entries(spellingOf(of)?.more ?? {})];
  const index = new Map(fields.flatMap(([key, { hcl, form }]) => (hcl ? [[hcl, { key, form }] as const] : [])));
  indexes.set(of, index);
  return index;
}

const MAIN_BLOCKS = Object.entries({ job, group, task });

/** A right name at the wrong level is as common as a misspelt one. */
function whereItBelongs(name: string): string {
  const homes = MAIN_BLOCKS.filter(([, of]) => membersByName(of).has(name)).map(([home]) => home);
  return homes.length > 0 ? `; it belongs in the ${homes.join(' or the ')}` : '';
}

/** Reads a block of a job file into Nomad's JSON form. What is wrong goes to the report, and is left out. */
export function decodeBlock<S extends Shape>(of: S, block: ScopedBlock, reading: Reading): Draft<S> {
  const decoder = new BlockDecoder(of, block, reading);
  const { report } = reading;
  for (const attribute of block.body.attributes) report.attempt(attribute.span, () => decoder.attribute(attribute));
  for (const inner of expandBlocks(block.body, block.scope, report))
    report.attempt(inner.span, () => decoder.block(inner));
  report.attempt(block.span, () => spellingOf(of)?.finish(decoder.draft, block));
  return decoder.draft as Draft<S>;
}

class BlockDecoder {
  readonly draft: Record<string, unknown> = {};
  private readonly written = new Map<string, Span>();

  constructor(
    private readonly shape: Shape,
    private readonly owner: ScopedBlock,
    private readonly reading: Reading,
  ) {
    const { name, labels, span } = owner;
    reading.origins.note(this.draft, undefined, span);
    if (labels.length !== (shape.label ? 1 : 0)) {
      const wanted = shape.label ? `one label, as in ${name} "name" { … }` : 'no label';
      reading.report.error(`a ${name} block takes ${wanted}`, span);
    }
    if (shape.label) this.draft[shape.label] = labels[0] ?? '';
  }

  attribute(attribute: Attribute): void {
    const { name, value, span } = attribute;
    const { key, form } = this.member(attribute);
    const { scope } = this.owner;
    if ('shape' in form || form.is === 'freeform') {
      const blocks = asBlocks(attribute, 'shape' in form && form.shape.label ? 1 : 0);
      if (!blocks) throw new Fault(`${name} is a block: write ${name} { … }, with no "="`);
      if (!this.reading.isJson) this.reading.report.warn(`this is HCL1 syntax; write ${name} { … }, with no "="`, span);
      for (const block of blocks) this.block({ ...block, scope });
      return;
    }
    this.claim(key, attribute);
    const decoded = evaluateAs((given) => decodeValue(form, scope.budget.spendOn(given)), value, scope);
    if (decoded !== undefined) this.draft[key] = decoded;
  }

  block(block: ScopedBlock): void {
    const { key, form } = this.member(block);
    if (form.is === 'blocks' || form.is === 'blockMap') {
      this.add(key, form, block);
      return;
    }
    if (!['block', 'freeform', 'textMap', 'textsMap'].includes(form.is)) {
      throw new Fault(`${block.name} is a setting, not a block: write ${block.name} = …`);
    }
    this.claim(key, block);
    if (form.is !== 'block' && block.labels.length > 0) throw new Fault(`a ${block.name} block takes no label`);
    if (form.is === 'block') this.draft[key] = decodeBlock(form.shape, block, this.reading);
    else if (form.is === 'freeform') this.draft[key] = decodeFreeform(block.body, block.scope, this.reading);
    else this.draft[key] = decodeMapBlock(form, block, this.reading);
  }

  private add(key: string, form: Extract<Form, { is: 'blocks' | 'blockMap' }>, block: ScopedBlock): void {
    const item = decodeBlock(form.shape, block, this.reading);
    if (!this.draft[key]) this.reading.origins.note(this.draft, key, block.span);
    this.draft[key] ??= form.is === 'blocks' ? [] : {};
    const [all, label = ''] = [this.draft[key], block.labels[0]];
    if (Array.isArray(all)) {
      all.push(item);
      return;
    }
    if (Object.hasOwn(Object(all), label)) throw new Fault(`there is already a ${block.name} named ${quote(label)}`);
    Object.defineProperty(all, label, { value: item, enumerable: true });
  }

  private member({ name }: { name: string }): Member {
    const members = membersByName(this.shape);
    const found = members.get(name);
    if (found) return found;
    const advice = didYouMean(name, members.keys()) || whereItBelongs(name);
    throw new Fault(`${quote(name)} is not expected in this ${this.owner.name} block${advice}`);
  }

  private claim(key: string, { name, span }: { name: string; span: Span }): void {
    const earlier = this.written.get(key);
    if (earlier) throw new Fault(`${name} is already given on line ${lineNumber(earlier)}`);
    this.written.set(key, span);
    this.reading.origins.note(this.draft, key, span);
  }
}

function decodeMapBlock(form: Form, { name, body, scope }: ScopedBlock, { report }: Reading): object {
  const entries = new Map<string, unknown>();
  for (const inner of body.blocks) {
    report.error(`a ${name} block holds only name = value lines; to compute it, write ${name} = { for … }`, inner.span);
  }
  for (const attribute of body.attributes) {
    if (entries.has(attribute.name)) report.error(`${quote(attribute.name)} is set twice`, attribute.span);
    entries.set(
      attribute.name,
      report.attempt(attribute.span, () => decodeEntry(form, attribute, scope)),
    );
  }
  return Object.fromEntries(entries);
}

const decodeEntry = (form: Form, { value }: Attribute, scope: Scope) =>
  evaluateAs((given) => entryOf(form, scope.budget.spendOn(given)), value, scope);

const toTexts = (value: Value) => toSequence(value).items.map(toText);
const entryOf = (form: Form, value: Value) => (form.is === 'textsMap' ? toTexts(value) : toText(value));

/** Decodes one attribute's value. Null leaves a setting out. */
function decodeValue(form: Form, value: Value): unknown {
  if (value === null) return undefined;
  if (form.is === 'text') return toText(value);
  if (form.is === 'integer') return toInteger(value);
  if (form.is === 'flag') return toFlag(value);
  if (form.is === 'integers') return toSequence(value).items.map(toInteger);
  if (form.is === 'texts') return toTexts(value);
  if (form.is !== 'duration') {
    return Object.fromEntries([...toDictionary(value).entries].map(([key, entry]) => [key, entryOf(form, entry)]));
  }
  const nanoseconds = isNumber(value) ? toInteger(value) : typeof value === 'string' ? parseDuration(value) : undefined;
  if (nanoseconds === undefined) throw mismatch('a duration with a unit, such as "30s" or "1h30m"', value);
  return nanoseconds;
}
