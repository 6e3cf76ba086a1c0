export interface Indexes {
  createIndex: number;
  modifyIndex: number;
}

/** An index is a time in microseconds that never stands still, so records need no global counter. */
export const nextIndex = (previous: number, now: number): number => Math.max(previous + 1, Math.floor(now * 1000));

/** The time of an index, in milliseconds. */
export const timeOfIndex = (index: number): number => index / 1000;

/** The year 2001, as an index. Nomad counts its writes one by one, and never gets so far. */
const FIRST_OWN_INDEX = 1e15;

/** Whether an index comes from something that Nomad printed, and so says nothing of a record here. */
export const isNomadsIndex = (index: number): boolean => index > 0 && index < FIRST_OWN_INDEX;
