import type { Mark } from '../host/log-times.ts';

/** Cuts a stretch of a log into events that one call of PutLogEvents takes. */

export const PUT_LIMITS = {
  events: 10_000,
  /** The bytes of all messages in UTF-8, and `perEvent` for each. */
  bytes: 1_048_576,
  perEvent: 26,
  spanMs: 24 * 3_600_000,
} as const;

/** A longer line goes in several events. A byte that is not UTF-8 becomes three, and even then a part fits a call. */
export const MAX_LINE_BYTES = 256 * 1024 - PUT_LIMITS.perEvent;
const NEWLINE = 0x0a;

export interface LogEvent {
  timestamp: number;
  message: string;
}

const continuesCharacter = (byte = 0): boolean => (byte & 0xc0) === 0x80;

/** Where the event that starts at `from` ends. Undefined if its line is not finished, and may yet grow. */
function endOfEvent(data: Buffer, from: number, isFinal: boolean): number | undefined {
  const newline = data.indexOf(NEWLINE, from);
  if (newline >= 0 && newline - from <= MAX_LINE_BYTES) return newline + 1;
  if (data.length - from <= MAX_LINE_BYTES) return isFinal ? data.length : undefined;
  let end = from + MAX_LINE_BYTES;
  for (let back = 0; back < 3 && continuesCharacter(data[end]); back++) end--;
  return end;
}

/**
 * `end` is the offset at which the next batch starts. An event's time is that of the first mark that covers it, and the
 * last of `marks` covers all. `isFinal` says that nothing will ever follow the data.
 */
export function batchOf(slice: { data: Buffer; offset: number }, marks: readonly Mark[], isFinal: boolean) {
  const { data, offset } = slice;
  const events: LogEvent[] = [];
  let [from, bytes, mark] = [0, 0, 0];
  while (from < data.length && events.length < PUT_LIMITS.events) {
    const end = endOfEvent(data, from, isFinal);
    if (end === undefined) break;
    const message = data.toString('utf8', from, end).replace(/\r?\n$/, '');
    while (mark < marks.length - 1 && (marks[mark]?.size ?? 0) < offset + end) mark++;
    // A batch must be in order of time, even if the clock has been set back.
    const timestamp = Math.max(marks[mark]?.at ?? 0, events.at(-1)?.timestamp ?? 0);
    const size = Buffer.byteLength(message) + PUT_LIMITS.perEvent;
    if (bytes + size > PUT_LIMITS.bytes || timestamp - (events[0]?.timestamp ?? timestamp) >= PUT_LIMITS.spanMs) break;
    from = end;
    // CloudWatch takes no empty message.
    if (message === '') continue;
    events.push({ timestamp, message });
    bytes += size;
  }
  return { events, end: offset + from };
}
