import { execFile } from 'node:child_process';
import { statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { lmdbOptions } from './lmdb-store.ts';

/** Reads every page that the store uses. The write, which is abandoned, reads the list of free pages. */
const READ_ALL = `
  const [library, options] = process.argv.slice(1);
  const { open, ABORT } = require(library);
  const database = open(JSON.parse(options));
  for (const _ of database.getRange());
  database.transactionSync(() => (database.putSync(Buffer.from('check'), Buffer.alloc(1)), ABORT));
`;

export const dataFileOf = (directory: string): string => join(directory, 'data.mdb');

export const holdsStore = (directory: string): boolean =>
  (statSync(dataFileOf(directory), { throwIfNoEntry: false })?.size ?? 0) > 0;

/**
 * Says why a store cannot be read whole, or nothing if it can. LMDB maps its file into memory, and reading a page that is
 * missing kills the process by a signal, so the reading is done by another.
 */
export function findDamage(directory: string): Promise<string | undefined> {
  const args = ['-e', READ_ALL, createRequire(import.meta.url).resolve('lmdb'), JSON.stringify(lmdbOptions(directory))];
  return new Promise((resolve) => {
    execFile(process.execPath, args, (error, _, stderr) => {
      if (!error) return resolve(undefined);
      const said = /^\w*Error: (.+)$/m.exec(stderr)?.[1];
      resolve(
        said ?? (error.signal ? `it is cut short or overwritten (${error.signal} on reading it)` : error.message),
      );
    });
  });
}
