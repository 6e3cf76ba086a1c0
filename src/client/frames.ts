import { Frame } from '../wire/frame.ts';
import { decode } from './client.ts';

export interface Chunk {
  data: Uint8Array;
  /** The position just after the data. */
  offset: number;
  /** Set when the chunk is a whole reply, and not one frame of a stream. */
  part?: { left: number; crowded: boolean };
  /** The file has become shorter, and is read again from its start. */
  truncated?: boolean;
}

/** One whole frame. Frames are flat objects, so only a string can hold a brace. */
const WHOLE_FRAME = /\s*\{[^"}]*(?:"[^"\\]*(?:\\.[^"\\]*)*"[^"}]*)*\}/y;
/** Above the largest reply that a buffering gateway passes. */
const MAX_FRAME_LENGTH = 16 * 1024 * 1024;

/** Reads a log or file stream: JSON objects one after another. A keep-alive is a chunk with no data. */
export async function* readFrames(bytes: AsyncIterable<Uint8Array>): AsyncGenerator<Chunk> {
  const decoder = new TextDecoder();
  let pending = '';
  for await (const part of bytes) {
    const arrived = decoder.decode(part, { stream: true });
    pending += arrived;
    if (pending.length > MAX_FRAME_LENGTH) throw new Error('The stream sent a frame that is too large');
    if (!arrived.includes('}')) continue;
    for (let json = firstFrame(pending); json; json = firstFrame(pending)) {
      pending = pending.slice(json.length);
      const { Data, Offset, Left, Crowded } = decode(json, Frame, 'the stream');
      yield {
        data: fromBase64(Data),
        offset: Offset,
        part: Left === undefined ? undefined : { left: Left, crowded: Crowded },
      };
    }
  }
  if (pending.trim()) throw new Error('The stream ended in the middle of a frame');
}

function firstFrame(pending: string): string | undefined {
  WHOLE_FRAME.lastIndex = 0;
  return WHOLE_FRAME.exec(pending)?.[0];
}

export function fromBase64(encoded: string): Uint8Array {
  const binary = atob(encoded);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}
