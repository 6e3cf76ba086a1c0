import type { Stats } from 'node:fs';
import { lstat, readdir } from 'node:fs/promises';
import { basename, relative } from 'node:path';
import { type Chunk, MAX_CHUNK_BYTES, type Result } from '../../protocol/relay.ts';
import { type Opened, openInside } from '../host/confine.ts';
import type { Position } from '../host/log-files.ts';
import { Declined } from './declined.ts';

/** Keeps a listing within one answer. */
const MAX_ENTRIES = 2000;

/** A path from a user is relative to the allocation's directory, with or without a leading slash. */
async function withFile<T>(root: string, path: string, use: (file: Opened, stats: Stats) => Promise<T>): Promise<T> {
  if (path.includes('\0')) throw new Declined('invalid', 'a path cannot hold a NUL');
  const file = await openInside(root, path.replace(/^\/+/, ''));
  try {
    return await use(file, await file.handle.stat());
  } finally {
    await file.handle.close();
  }
}

function describe(name: string, stats: Stats): Result<'stat'> {
  const kind = stats.isDirectory()
    ? 'd'
    : stats.isSymbolicLink()
      ? 'L'
      : stats.isFIFO()
        ? 'p'
        : stats.isSocket()
          ? 'S'
          : '-';
  const permissions = [...'rwxrwxrwx'].map((letter, index) => (stats.mode & (0o400 >> index) ? letter : '-'));
  return {
    name,
    isDirectory: stats.isDirectory(),
    size: stats.size,
    mode: kind + permissions.join(''),
    modifiedAt: stats.mtimeMs,
  };
}

export const statFile = (root: string, path: string): Promise<Result<'stat'>> =>
  withFile(root, path, async ({ real }, stats) => describe(basename(real), stats));

export function listFiles(root: string, path: string): Promise<Result<'list'>> {
  return withFile(root, path, async ({ pinned }, stats) => {
    if (!stats.isDirectory()) throw new Declined('invalid', `"${path}" is not a directory`);
    const names = await readdir(pinned, 'buffer');
    if (names.length > MAX_ENTRIES)
      throw new Declined('invalid', `"${path}" has ${names.length} entries, and at most ${MAX_ENTRIES} can be listed`);
    const entries = names.sort(Buffer.compare).map((name) =>
      lstat(Buffer.concat([Buffer.from(`${pinned}/`), name])).then(
        (each) => [describe(name.toString(), each)],
        () => [],
      ),
    );
    return (await Promise.all(entries)).flat();
  });
}

export function readFileChunk(root: string, path: string, from: Position): Promise<Chunk> {
  return withFile(root, path, async ({ handle, real }, stats) => {
    const [top, second] = relative(root, real).split('/');
    if (top !== 'alloc' && second === 'secrets')
      throw new Declined('denied', `reading a task's secrets is not allowed: "${path}"`);
    if (!stats.isFile())
      throw new Declined('invalid', `"${path}" is ${stats.isDirectory() ? 'a directory' : 'not a regular file'}`);
    const { size } = stats;
    const offset = from.origin === 'start' ? Math.min(from.offset, size) : Math.max(0, size - from.offset);
    const { buffer, bytesRead } = await handle.read({
      buffer: Buffer.alloc(Math.min(MAX_CHUNK_BYTES, size - offset)),
      position: offset,
    });
    return { data: buffer.toString('base64', 0, bytesRead), offset, size, file: path };
  });
}
