import { appendFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import type { LogStream } from '../../protocol/relay.ts';
import type { LogTarget } from '../drivers/driver.ts';
import { readText } from '../shim/processes.ts';
import { newestLogFile } from './log-files.ts';

/**
 * A log holds a task's bytes and no times. So the agent notes every few seconds how far each log has grown, in
 * `STREAM.times`, and a line's time is known to lie between two such marks.
 */

/** By this time, the log had this size. */
export interface Mark {
  at: number;
  size: number;
}

/** A file of marks is thinned at this size. Those of a year, thinned, take less than half of it. */
const MAX_FILE_BYTES = 128 * 1024;
/** Thinning leaves a gap between two marks of at most this share of their age. */
const GAP_PER_AGE = 0.01;

const pathOf = (logs: LogTarget, stream: LogStream): string => `${logs.directory}/${stream}.times`;
const lineOf = ({ at, size }: Mark): string => `${at} ${size};\n`;

/** The log's size now, and when it was last written to. */
export function presentMark(logs: LogTarget, stream: LogStream): Mark {
  const { number, offset } = newestLogFile(logs, stream);
  const file = statSync(`${logs.directory}/${stream}.${number}`, { throwIfNoEntry: false });
  return { at: Math.floor(file?.mtimeMs ?? 0), size: offset + (file?.size ?? 0) };
}

/** Oldest first. A line that a full disk or a power cut has spoilt is passed over. */
export const readMarks = (logs: LogTarget, stream: LogStream): Mark[] =>
  [...readText(pathOf(logs, stream)).matchAll(/^(\d{1,13}) (\d+);$/gm)].map(([, at, size]) => ({
    at: Number(at),
    size: Number(size),
  }));

export function thinned(marks: readonly Mark[], now: number): Mark[] {
  let keptAt = Number.NEGATIVE_INFINITY;
  return marks.filter(({ at }, position) => {
    const next = marks[position + 1];
    if (next && next.at - keptAt <= (now - next.at) * GAP_PER_AGE) return false;
    keptAt = at;
    return true;
  });
}

/** Marks a log if it has grown past `known`, and gives its size. */
export function markLog(logs: LogTarget, stream: LogStream, known: number): number {
  const path = pathOf(logs, stream);
  try {
    const mark = presentMark(logs, stream);
    if (mark.size === known || mark.at === 0) return known;
    appendFileSync(path, lineOf(mark));
    if (statSync(path).size > MAX_FILE_BYTES) {
      writeFileSync(`${path}.new`, thinned(readMarks(logs, stream), mark.at).map(lineOf).join(''));
      renameSync(`${path}.new`, path);
    }
    return mark.size;
  } catch {
    // The disk is full, or the allocation has been collected. A missing mark only makes times coarser.
    return known;
  }
}

/** How much of a log is sure to have been written before a time. */
export function sizeBefore(logs: LogTarget, stream: LogStream, time: number): number {
  const present = presentMark(logs, stream);
  const marks = [...readMarks(logs, stream), ...(present.at > 0 ? [present] : [])];
  return Math.min(marks.findLast(({ at }) => at < time)?.size ?? 0, present.size);
}
