import { existsSync, readdirSync, statSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import type { LogStream } from '../../protocol/relay.ts';
import type { LogTarget } from '../drivers/driver.ts';
import { codeOf } from '../log.ts';
import { readText } from '../shim/processes.ts';

/** Rotation can remove a file between the listing and the read. */
const MAX_READ_ATTEMPTS = 5;

export interface Position {
  origin: 'start' | 'end';
  offset: number;
}

/** A stretch of a log. Offsets count every byte ever written to the log. */
export interface LogSlice {
  data: Buffer;
  offset: number;
  size: number;
  /** The number of the file in which the stretch starts. */
  file: number;
}

interface LogFile {
  number: number;
  path: string;
  offset: number;
  size: number;
}

/** The number of the file being written, and the offset at which it starts. */
export function newestLogFile(logs: LogTarget, stream: LogStream): { number: number; offset: number } {
  const path = join(logs.directory, `${stream}.at`);
  const [, number, offset] = /^(\d+) (\d+)\n/.exec(readText(path)) ?? [];
  if (number !== undefined) return { number: Number(number), offset: Number(offset) };
  // Before the first rotation there is no such file. If it is damaged, offsets start again, as they do in the shim.
  const names = existsSync(path) ? readdirSync(logs.directory).filter((name) => name.startsWith(`${stream}.`)) : [];
  return { number: Math.max(0, ...names.map((name) => Number(name.split('.')[1]) || 0)), offset: 0 };
}

/** The files that rotation has kept, oldest first. */
function listLogFiles(logs: LogTarget, stream: LogStream): LogFile[] {
  const newest = newestLogFile(logs, stream);
  const files: LogFile[] = [];
  for (let { number, offset } = newest; number >= 0; number--) {
    const path = join(logs.directory, `${stream}.${number}`);
    const size = statSync(path, { throwIfNoEntry: false })?.size;
    if (number < newest.number) {
      if (size === undefined || size > offset) break;
      offset -= size;
    }
    files.unshift({ number, path, offset, size: size ?? 0 });
  }
  return files;
}

export async function readLog(logs: LogTarget, stream: LogStream, from: Position, maxBytes: number): Promise<LogSlice> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await readSlice(listLogFiles(logs, stream), from, maxBytes);
    } catch (error) {
      if (codeOf(error) !== 'ENOENT' || attempt === MAX_READ_ATTEMPTS) throw error;
    }
  }
}

async function readSlice(files: LogFile[], from: Position, maxBytes: number): Promise<LogSlice> {
  const size = (files.at(-1)?.offset ?? 0) + (files.at(-1)?.size ?? 0);
  const asked = from.origin === 'start' ? from.offset : size - from.offset;
  const offset = Math.min(size, Math.max(asked, files[0]?.offset ?? 0));
  const data = Buffer.alloc(Math.min(maxBytes, size - offset));
  for (const file of files) {
    const start = Math.max(offset, file.offset);
    const length = Math.min(offset + data.length, file.offset + file.size) - start;
    if (length <= 0) continue;
    const handle = await open(file.path);
    await handle.read(data, start - offset, length, start - file.offset).finally(() => handle.close());
  }
  return { data, offset, size, file: files.findLast((file) => file.offset <= offset)?.number ?? 0 };
}
