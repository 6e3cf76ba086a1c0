import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { TaskFiles } from '../deps.ts';
import type { TaskDirectories } from '../drivers/driver.ts';
import { codeOf } from '../log.ts';
import { openInside, writeInside } from './confine.ts';
import { loadRecord, trySaveRecord } from './records.ts';

async function readInside(root: string, path: string, maxBytes: number): ReturnType<TaskFiles['read']> {
  const opened = await openInside(root, path).catch((error: unknown) => {
    if (codeOf(error) !== 'ENOENT') throw error;
  });
  if (!opened) return 'missing';
  try {
    const stat = await opened.handle.stat();
    if (!stat.isFile()) return 'not a file';
    if (stat.size > maxBytes) return 'too large';
    const { buffer, bytesRead } = await opened.handle.read(Buffer.alloc(stat.size));
    return buffer.subarray(0, bytesRead);
  } finally {
    await opened.handle.close();
  }
}

export const taskFiles = ({ root, state }: TaskDirectories): TaskFiles => ({
  exists: existsSync,
  read: (path, maxBytes) => readInside(root, path, maxBytes),
  write: (path, data, as) => writeInside(root, path, data, as),
  loadRecord: (name, schema) => loadRecord(join(state, name), schema),
  saveRecord: (name, record) => trySaveRecord(join(state, name), record),
});
