import type { LoggedAllocation } from '../../wire/job-logs.ts';

const NEWLINE = 0x0a;
/** A line that never ends must not fill the reader's memory. Past this, what there is of it is given as a line. */
const MAX_LINE_BYTES = 16 * 1024 * 1024;

export type LogStream = 'stdout' | 'stderr';

export interface Part {
  data: Uint8Array;
  /** The position just after the data, and how many more bytes there are now. */
  end: number;
  left: number;
  /** Nothing will be written after those. */
  final: boolean;
}

function joined(pieces: readonly Uint8Array[]): Uint8Array {
  if (pieces.length === 1 && pieces[0]) return pieces[0];
  const whole = new Uint8Array(pieces.reduce((sum, { length }) => sum + length, 0));
  pieces.reduce((at, piece) => {
    whole.set(piece, at);
    return at + piece.length;
  }, 0);
  return whole;
}

/** One stream of one task, and how far it has been read. Parts go in, and whole lines come out, each once. */
export class Log {
  /** The offset of the next byte. Undefined until a first read has said where to start. */
  offset: number | undefined;
  left = 0;
  isDone = false;
  /** The node cannot give this log with others, so it is read by Nomad's route, which also knows the archive. */
  isReadAlone = false;
  private unfinished: Uint8Array[] = [];
  private unfinishedBytes = 0;

  constructor(
    public allocation: LoggedAllocation,
    readonly task: string,
    readonly stream: LogStream,
    /** Whether it began after the first look, so that all of it is new. */
    readonly isNew: boolean,
  ) {}

  /** Gives the lines that a part finishes, without their newlines, and how many bytes rotation dropped before it. */
  take({ data, end, left, final }: Part): { lines: Uint8Array[]; dropped: number } {
    const start = end - data.length;
    const known = this.offset ?? start;
    const dropped = Math.max(0, start - known);
    const lines = dropped > 0 ? this.flush() : [];
    // An archive can be behind the node that was read before it.
    const fresh = data.subarray(Math.max(0, known - start));
    let from = 0;
    for (let at = fresh.indexOf(NEWLINE); at >= 0; at = fresh.indexOf(NEWLINE, from)) {
      this.unfinished.push(fresh.subarray(from, at));
      lines.push(...this.flush());
      from = at + 1;
    }
    if (from < fresh.length) this.unfinished.push(fresh.slice(from));
    this.unfinishedBytes += fresh.length - from;
    [this.offset, this.left, this.isDone] = [Math.max(known, end), left, final && left === 0];
    if (this.isDone || this.unfinishedBytes > MAX_LINE_BYTES) lines.push(...this.flush());
    return { lines, dropped };
  }

  /** Gives the last line, if it has no newline yet. */
  flush(): Uint8Array[] {
    const pieces = this.unfinished;
    [this.unfinished, this.unfinishedBytes] = [[], 0];
    return pieces.length > 0 ? [joined(pieces)] : [];
  }
}
