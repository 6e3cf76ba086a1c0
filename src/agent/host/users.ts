import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { PermanentError } from '../drivers/driver.ts';

export interface User {
  name: string;
  uid: number;
  gid: number;
  home: string;
}

/** Finds a user by name or number, wherever the host keeps them. */
export async function lookUpUser(user: string): Promise<User> {
  const { stdout } = await promisify(execFile)('getent', ['passwd', '--', user]).catch(() => ({ stdout: '' }));
  const [name, , uid, gid, , home] = stdout.split(':');
  if (!name || home === undefined) throw new PermanentError(`this host has no user "${user}"`);
  return { name, uid: Number(uid), gid: Number(gid), home };
}

/** A wrapper for the shim that drops to the user. `extraGroup` is asked only once that is known to be possible. */
export async function becomeUser({ name, uid, gid }: User, extraGroup: () => number | undefined): Promise<string[]> {
  if (process.getuid?.() === uid) return [];
  if (process.getuid?.() !== 0) throw new PermanentError(`the agent must run as root to start a task as "${name}"`);
  const { stdout } = await promisify(execFile)('id', ['-G', '--', name]);
  const groups = [...stdout.trim().split(' '), extraGroup() ?? []].flat();
  return ['setpriv', `--reuid=${uid}`, `--regid=${gid}`, `--groups=${groups.join(',')}`, '--'];
}
