import { parseDuration } from '../../model/job/duration.ts';
import { type Draft, type Form, isObject, type Json, membersOf, type Shape } from '../../model/job/field.ts';
import { type JobLocation, quote } from '../../model/job/findings.ts';
import { JOB_LIMITS } from '../../model/job/limits.ts';
import { didYouMean } from '../../model/job/suggest.ts';

/** Reads one block of Nomad's JSON form, with keys in any letter case. Null counts as absent. */
export function decodeJson<S extends Shape>(of: S, input: unknown, place: JobLocation): Draft<S> {
  const draft: Record<string, unknown> = {};
  if (!isObject(input)) place.problem(`must be an object, not ${quote(input)}`);
  const members = membersByLowerCase(of);
  for (const [key, value] of isObject(input) ? Object.entries(input) : []) {
    if (value === null || value === undefined || place.isFull) continue;
    const member = members.get(key.toLowerCase());
    if (!member) {
      // Clients built for other versions of Nomad send the fields that they know, unset.
      if (!isZero(value)) place.at(key).problem(`unknown field${suggestField(of, key)}`);
    } else if (member.name in draft) {
      place.at(member.name).problem('is given twice, in different letter cases');
    } else {
      const decoded = decodeValue(member.form, value, place.at(member.name));
      if (decoded !== undefined) draft[member.name] = decoded;
    }
  }
  return draft as Draft<S>;
}

const indexes = new WeakMap<Shape, Map<string, { name: string; form: Form }>>();

function membersByLowerCase(of: Shape) {
  const index =
    indexes.get(of) ?? new Map(membersOf(of).map(([name, { form }]) => [name.toLowerCase(), { name, form }]));
  indexes.set(of, index);
  return index;
}

function suggestField(of: Shape, key: string): string {
  const members = membersOf(of);
  const byHclName = members.find(([, { hcl }]) => hcl === key);
  return didYouMean(
    byHclName?.[0] ?? key,
    members.map(([name]) => name),
  );
}

export const isZero = (value: unknown): boolean =>
  !value || (typeof value === 'object' && Object.keys(value).length === 0);

function decodeValue(form: Form, value: unknown, place: JobLocation): unknown {
  const wrong = (wanted: string) => place.problem(`must be ${wanted}, not ${quote(value)}`);
  const list = (item: (value: unknown, place: JobLocation) => unknown) =>
    Array.isArray(value) ? value.map((child, index) => item(child, place.at(index))) : wrong('a list');
  const map = (item: (value: unknown, place: JobLocation) => unknown) =>
    isObject(value)
      ? Object.fromEntries(Object.entries(value).map(([key, child]) => [key, item(child, place.at(key))]))
      : wrong('an object');

  switch (form.is) {
    case 'text':
      return typeof value === 'string' ? value : wrong('a string');
    case 'flag':
      return typeof value === 'boolean' ? value : wrong('true or false');
    case 'integer':
      return Number.isInteger(value) ? value : wrong('a whole number');
    case 'duration':
      if (Number.isInteger(value)) return value;
      return (typeof value === 'string' ? parseDuration(value) : undefined) ?? wrong('nanoseconds, or such as "30s"');
    case 'integers':
      return list((child, at) => (Number.isInteger(child) ? child : at.problem('must be a whole number')));
    case 'texts':
      return list(decodeText);
    case 'textMap':
      return map(decodeText);
    case 'textsMap':
      return map((child, at) => decodeValue({ is: 'texts' }, child ?? [], at) ?? []);
    case 'freeform':
      return isObject(value) ? decodeFreeform(value, place, 0) : wrong('an object');
    case 'anything':
      return decodeFreeform(value, place, 0);
    case 'block':
      return decodeJson(form.shape, value, place);
    case 'blocks':
      return list((child, at) => decodeJson(form.shape, child, at));
    case 'blockMap':
      return map((child, at) => decodeJson(form.shape, child, at));
  }
}

const decodeText = (value: unknown, place: JobLocation) => decodeValue({ is: 'text' }, value ?? '', place) ?? '';

function decodeFreeform(value: unknown, place: JobLocation, depth: number): Json {
  if (typeof value === 'string' || typeof value === 'boolean') return value;
  if (typeof value === 'number') return Number.isFinite(value) ? value : (place.problem('holds an infinity') ?? null);
  if (typeof value !== 'object' || value === null) return null;
  if (depth >= JOB_LIMITS.freeformDepth) {
    return place.problem(`is nested more than ${JOB_LIMITS.freeformDepth} deep`) ?? null;
  }
  const inner = (child: unknown) => decodeFreeform(child, place, depth + 1);
  if (Array.isArray(value)) return value.map(inner);
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, inner(child)]));
}
