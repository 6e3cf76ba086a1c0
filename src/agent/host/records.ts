import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import type { z } from 'zod';

/** Reads a record. Undefined if it is absent, cut short or of another version. */
export function loadRecord<T>(path: string, schema: z.ZodType<T>): T | undefined {
  try {
    return schema.parse(JSON.parse(readFileSync(path, 'utf8')));
  } catch {
    return undefined;
  }
}

/** Writes a record that only saves work, so that a full disk must not fail the task. */
export function trySaveRecord<T extends { version: number }>(path: string, record: T): void {
  try {
    writeFileSync(`${path}.new`, JSON.stringify(record), { mode: 0o600 });
    renameSync(`${path}.new`, path);
  } catch {
    // The write failed, and the last record stands.
  }
}
