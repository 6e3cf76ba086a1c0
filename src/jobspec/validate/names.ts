import { posix } from 'node:path';
import { type JobLocation, quote } from '../../model/job/findings.ts';
import { JOB_LIMITS } from '../../model/job/limits.ts';

/** Control characters, and halves of surrogate pairs, which no key or path can hold. */
export const isPrintable = (text: string): boolean => !/[\p{Cc}\p{Cs}]/u.test(text);

/** Whether the node fills in part of a value, so that only the node can judge it. */
export const isInterpolated = (text: string): boolean => text.includes('${');

export function checkName(name: string, place: JobLocation): void {
  if (!isPrintable(name)) place.problem('cannot hold control characters');
  if (Buffer.byteLength(name) > JOB_LIMITS.nameBytes)
    place.problem(`is over the limit of ${JOB_LIMITS.nameBytes} bytes`);
}

export type Uniqueness = (name: string, place: JobLocation) => void;

/** Gives a check that refuses a name that it has been given before. */
export function uniqueNames(noun: string, taken: readonly string[] = []): Uniqueness {
  const seen = new Set(taken);
  return (name, place) => {
    if (name !== '' && seen.has(name)) place.problem(`there is already a ${noun} ${quote(name)}`);
    seen.add(name);
  };
}

/** A path from a task's directory may go up to its allocation's, and no further. The node checks again, with links. */
export function checkInsideAllocation(path: string, place: JobLocation): void {
  if (path.includes('\0') || /^\.\.(\/|$)/.test(posix.join('task', path))) {
    place.problem(`${quote(path)} is outside the allocation's directory`);
  }
}

/** What ends up in a task's environment or arguments cannot hold a NUL, which would end it there. */
export function checkNoNul(value: unknown, place: JobLocation): void {
  if (typeof value === 'string' && value.includes('\0')) place.problem('cannot hold a NUL character');
  if (typeof value !== 'object' || value === null) return;
  for (const [key, inner] of Object.entries(value)) {
    if (key.includes('\0')) place.problem(`the key ${quote(key)} cannot hold a NUL character`);
    else checkNoNul(inner, place.at(Array.isArray(value) ? Number(key) : key));
  }
}
