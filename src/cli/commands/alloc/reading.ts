import { Cursor } from '../../../client/cursor.ts';
import { RETRY, sleep } from '../../../client/retry.ts';
import type { Source } from '../../../client/sources.ts';
import { MIB } from '../../output/format.ts';

export interface Extent {
  follow?: boolean | undefined;
  tail?: boolean | undefined;
  n?: number | undefined;
  c?: number | undefined;
}

const DEFAULT_TAIL_LINES = 10;
const FIRST_TAIL_BYTES = 16 * 1024;
const MAX_TAIL_BYTES = 64 * MIB;
/** Keeps a follower from spinning on a server that ends each stream at once. */
const RECONNECT_PAUSE_MS = 250;
const NEWLINE = 0x0a;

/** The bytes that the options ask for, each exactly once however often the connection ends. */
export async function* read(source: Source, extent: Extent, signal?: AbortSignal): AsyncGenerator<Uint8Array> {
  const cursor = new Cursor();
  if (extent.tail || extent.n !== undefined || extent.c !== undefined) {
    yield await tail(extent, async (size) =>
      Buffer.concat(await cursor.skipToLast(source, size, RETRY.repeatable, signal)),
    );
    if (!extent.follow) return;
  }
  while (extent.follow && !(await source.ended())) {
    yield* cursor.read(source.follow, RETRY.patient, signal);
    await sleep(RECONNECT_PAUSE_MS, signal);
  }
  yield* cursor.read(source.from, RETRY.repeatable, signal);
}

async function tail({ n, c }: Extent, last: (bytes: number) => Promise<Uint8Array>): Promise<Uint8Array> {
  if (n !== undefined && c !== undefined) throw new Error('Give -n or -c, not both');
  if (c !== undefined) {
    // At least one byte is read, to learn where the end is.
    const end = await last(Math.max(c, 1));
    return end.subarray(Math.max(end.length - c, 0));
  }
  for (let size = FIRST_TAIL_BYTES; ; size *= 4) {
    const end = await last(size);
    const start = startOfLastLines(end, n ?? DEFAULT_TAIL_LINES);
    if (start > 0 || end.length < size || size >= MAX_TAIL_BYTES) return end.subarray(start);
  }
}

/** The offset at which the last lines start, which is 0 if the data holds no more than that many. */
function startOfLastLines(data: Uint8Array, count: number): number {
  let start = data.length;
  for (let line = 0; line < count && start > 0; line++) {
    start = start < 2 ? 0 : data.lastIndexOf(NEWLINE, start - 2) + 1;
  }
  return start;
}
