import type { Client } from '../../../client/client.ts';
import { unlessMissing } from '../../../client/errors.ts';
import type { Chunk } from '../../../client/frames.ts';
import { backOff, RETRY, sleep } from '../../../client/retry.ts';
import { route } from '../../../client/route.ts';
import { Allocation, isLive } from '../../../wire/allocation.ts';
import { MIB } from '../../output/format.ts';

/** A log or a file, which may still be growing. */
export interface Source {
  /** From an offset to the present end. */
  from(offset: number): AsyncIterable<Chunk>;
  /** At most this many of the last bytes. */
  last(bytes: number): AsyncIterable<Chunk>;
  /** From an offset, for as long as the server keeps the reply open. */
  follow(offset: number): AsyncIterable<Chunk>;
  /** Whether nothing more will be written. */
  ended(): Promise<boolean>;
}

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

export async function hasEnded(client: Client, id: string, task?: string): Promise<boolean> {
  const now = await client.read(route`/v1/allocation/${id}`, Allocation, { retry: RETRY.patient }).catch(unlessMissing);
  if (!now || !(isLive(now) || now.ClientStatus === 'unknown')) return true;
  return task !== undefined && now.TaskStates.get(task)?.State === 'dead';
}

/** The bytes that the options ask for, each exactly once however often the connection ends. */
export async function* read(source: Source, extent: Extent, signal?: AbortSignal): AsyncGenerator<Uint8Array> {
  let offset = 0;

  async function* resuming(open: (offset: number) => AsyncIterable<Chunk>, policy = RETRY.repeatable) {
    for (let attempt = 1; ; attempt++) {
      try {
        for await (const chunk of open(offset)) {
          attempt = 1;
          if (chunk.data.length === 0) continue;
          offset = chunk.offset;
          yield chunk.data;
        }
        return;
      } catch (error) {
        await backOff(policy, attempt, error, signal);
      }
    }
  }

  if (extent.tail || extent.n !== undefined || extent.c !== undefined) {
    const end = await tail(source, extent, signal);
    offset = end.offset;
    yield end.data;
    if (!extent.follow) return;
  }
  while (extent.follow && !(await source.ended())) {
    yield* resuming(source.follow, RETRY.patient);
    await sleep(RECONNECT_PAUSE_MS, signal);
  }
  yield* resuming(source.from);
}

async function tail(source: Source, { n, c }: Extent, signal: AbortSignal | undefined): Promise<Chunk> {
  if (n !== undefined && c !== undefined) throw new Error('Give -n or -c, not both');
  if (c !== undefined) {
    // At least one byte, to learn where the end is.
    const end = await lastBytes(source, Math.max(c, 1), signal);
    return { ...end, data: end.data.subarray(Math.max(end.data.length - c, 0)) };
  }
  for (let size = FIRST_TAIL_BYTES; ; size *= 4) {
    const end = await lastBytes(source, size, signal);
    const start = startOfLastLines(end.data, n ?? DEFAULT_TAIL_LINES);
    if (start > 0 || end.data.length < size || size >= MAX_TAIL_BYTES)
      return { ...end, data: end.data.subarray(start) };
  }
}

async function lastBytes(source: Source, size: number, signal: AbortSignal | undefined): Promise<Chunk> {
  for (let attempt = 1; ; attempt++) {
    try {
      const chunks: Chunk[] = [];
      for await (const chunk of source.last(size)) if (chunk.data.length > 0) chunks.push(chunk);
      return { data: Buffer.concat(chunks.map((chunk) => chunk.data)), offset: chunks.at(-1)?.offset ?? 0 };
    } catch (error) {
      await backOff(RETRY.repeatable, attempt, error, signal);
    }
  }
}

/** 0 if the data holds no more than that many lines. */
function startOfLastLines(data: Uint8Array, count: number): number {
  let start = data.length;
  for (let line = 0; line < count && start > 0; line++) {
    start = start < 2 ? 0 : data.lastIndexOf(NEWLINE, start - 2) + 1;
  }
  return start;
}
