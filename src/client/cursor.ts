import type { Chunk } from './frames.ts';
import { backOff, type RetryPolicy } from './retry.ts';
import type { Source } from './sources.ts';
/** A place in a log or a file. Each read goes on from the last byte that was given out, however the one before it ended. */
export class Cursor {
  /** The offset of the next byte. Undefined until something has been read. */
  offset: number | undefined;

  /** Yields what a source has from here on, and opens it again after a failure that the policy allows. */
  async *read(
    open: (offset: number) => AsyncIterable<Chunk>,
    policy: RetryPolicy,
    signal?: AbortSignal,
  ): AsyncGenerator<Uint8Array> {
    for (let attempt = 1; ; attempt++) {
      try {
        for await (const chunk of open(this.offset ?? 0)) {
          attempt = 1;
          // A read that was given up may still arrive, and its successor has the same bytes.
          signal?.throwIfAborted();
          if (chunk.data.length === 0) continue;
          this.offset = chunk.offset;
          yield chunk.data;
        }
        return;
      } catch (error) {
        await backOff(policy, attempt, error, signal);
      }
    }
  }

  /** Gives at most this many of a source's last bytes, and moves to its end. */
  async skipToLast(source: Source, bytes: number, policy: RetryPolicy, signal?: AbortSignal): Promise<Uint8Array[]> {
    for (let attempt = 1; ; attempt++) {
      try {
        const chunks: Chunk[] = [];
        for await (const chunk of source.last(bytes)) if (chunk.data.length > 0) chunks.push(chunk);
        signal?.throwIfAborted();
        this.offset = chunks.at(-1)?.offset ?? 0;
        return chunks.map(({ data }) => data);
      } catch (error) {
        await backOff(policy, attempt, error, signal);
      }
    }
  }
}
