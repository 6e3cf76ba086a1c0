import { createReadStream } from 'node:fs';
import { PermanentError } from '../drivers/driver.ts';
import type { ArtifactSettings } from './settings.ts';

export type Bytes = AsyncIterable<Uint8Array>;

/**
 * One thing in an archive, a repository or a bucket. Its path and target are as found, and not to be trusted. Bytes that
 * are not UTF-8 are held as `fromBytes` writes them.
 */
export type Entry = { path: string } & (
  | { kind: 'file'; mode: number; content: Bytes }
  | { kind: 'directory' }
  | { kind: 'symlink' | 'hardlink'; target: string }
);

export const PLAIN_MODE = 0o644;

/** Opens the file only if its content is wanted. */
export async function* readLazily(file: string | Buffer): Bytes {
  yield* createReadStream(file);
}

/** Yields the same items, with any error put in better words. */
export async function* rewording<T>(
  items: AsyncIterable<T> | Iterable<T>,
  reword: (error: unknown) => unknown,
): AsyncIterable<T> {
  try {
    yield* items;
  } catch (error) {
    throw reword(error);
  }
}

/** What a getter is given. */
export interface Fetching {
  settings: ArtifactSettings;
  /** A scratch directory: empty at first, closed to tasks, and removed afterwards. */
  staging: string;
  signal: AbortSignal;
}

/** Counts bytes or files towards a limit. */
export class Meter {
  private used = 0;

  constructor(
    private readonly most: number,
    private readonly what: string,
  ) {}

  /** Throws unless there is room for this much more. */
  expect(amount: number): void {
    if (this.used + amount > this.most) throw new PermanentError(`it has more than ${this.most} ${this.what}`);
  }

  add(amount: number): void {
    this.expect(amount);
    this.used += amount;
  }

  async *count(bytes: Bytes): Bytes {
    for await (const chunk of bytes) {
      this.add(chunk.length);
      yield chunk;
    }
  }
}

export const meterFor = (
  settings: ArtifactSettings,
  limit: Extract<keyof ArtifactSettings, `${string}_${'size' | 'limit'}`>,
): Meter => new Meter(settings[limit], `${limit.includes('size') ? 'bytes' : 'files'}, this node's ${limit}`);
