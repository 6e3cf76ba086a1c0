import { createHash } from 'node:crypto';
import { chmodSync, chownSync, lstatSync, statSync } from 'node:fs';
import { basename } from 'node:path';
import type { TaskDirectories } from '../drivers/driver.ts';
import { checkOwnDirectories } from '../drivers/own-directories.ts';
import { codeOf } from '../log.ts';
import { setAccess } from './directories.ts';
import type { User } from './users.ts';

/**
 * Who may reach a task's files. An allocation's directory is closed to all but the agent's user. A sandbox or a container
 * needs no more, since root mounts its directories into it.
 */

/** Allocations' groups come from a range that systemd's plan of IDs leaves unused. */
const FIRST_GROUP = 0x7000_0000;
const GROUPS = 0x0800_0000;

/** The group of the allocation after which a directory is named. */
export const groupOf = (root: string): number =>
  FIRST_GROUP + (createHash('sha256').update(basename(root)).digest().readUInt32BE() % GROUPS);

/**
 * Lets a task that runs on the host as another user into its allocation's directory, and gives the group that it needs
 * for that. The group is the allocation's own, so other processes of the same user stay out.
 */
export function admit({ root }: TaskDirectories, user: User): number | undefined {
  const before = statSync(root);
  if (user.uid === before.uid) return undefined;
  try {
    chownSync(root, -1, groupOf(root));
    chmodSync(root, before.mode | 0o050);
    return groupOf(root);
  } catch (error) {
    // A user namespace may have no such group. The user's own is the next best, unless another user has the directory.
    if (codeOf(error) !== 'EINVAL') throw error;
    const isTaken = (before.mode & 0o050) !== 0 && before.gid !== user.gid;
    if (!isTaken) chownSync(root, -1, user.gid);
    chmodSync(root, before.mode | (isTaken ? 0o055 : 0o050));
    return undefined;
  }
}

/** Makes `secrets/` the user's alone. */
export function giveSecrets(directories: TaskDirectories, { uid, gid }: User): void {
  checkOwnDirectories(directories);
  if (process.getuid?.() === 0) setAccess(directories.secrets, { uid, gid, mode: 0o700 });
}

/**
 * Closes a `secrets/` that an agent of the first release left open to all. `user` is the task's, if it is not the agent's.
 * It never fails, since the task has to be found whatever it has done to its directories.
 */
export function closeOldSecrets({ secrets }: TaskDirectories, user: User | undefined): void {
  try {
    if (lstatSync(secrets).mode & 0o002)
      setAccess(secrets, { uid: user?.uid ?? -1, gid: user?.gid ?? -1, mode: 0o700 });
  } catch {
    // The task has removed the directory, or put a link in its place.
  }
}

/**
 * A container may run as any user, and change it. So its `secrets/` is open to all but the allocation's group, which is
 * everyone else who can get this far.
 */
export function openSecrets(directories: TaskDirectories): void {
  checkOwnDirectories(directories);
  try {
    setAccess(directories.secrets, { gid: groupOf(directories.root), mode: 0o707 });
  } catch (error) {
    if (codeOf(error) !== 'EINVAL' && codeOf(error) !== 'EPERM') throw error;
    setAccess(directories.secrets, { mode: 0o777 });
  }
}
