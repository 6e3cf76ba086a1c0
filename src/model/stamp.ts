export interface Indexes {
  createIndex: number;
  modifyIndex: number;
}

/** An index is a time in microseconds that never stands still, so records need no global counter. */
export const nextIndex = (previous: number, now: number): number => Math.max(previous + 1, Math.floor(now * 1000));

/** The time of an index, in milliseconds. */
export const timeOfIndex = (index: number): number => index / 1000;
