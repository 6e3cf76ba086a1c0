import { chown, opendir, stat } from 'node:fs/promises';
import { lookUpUser } from '../host/users.ts';
import type { VolumeOwner } from './mounter.ts';

async function idsOf({ user, isOfImage }: VolumeOwner): Promise<{ uid: number; gid: number } | undefined> {
  // A user that the host lacks is for the driver to refuse.
  if (!isOfImage) return lookUpUser(user).catch(() => undefined);
  const [, uid, gid = '0'] = /^(\d{1,9})(?::(?:(\d{1,9})|.*))?$/.exec(user) ?? [];
  return uid === undefined ? undefined : { uid: Number(uid), gid: Number(gid) };
}

/** Lets a task that is not root write to a new volume. One that has files or another owner stays as it is. */
export async function giveIfUnused(path: string, owner: VolumeOwner | undefined): Promise<void> {
  if (!owner || process.getuid?.() !== 0 || (await stat(path)).uid !== 0) return;
  for await (const { name } of await opendir(path)) if (name !== 'lost+found') return;
  const ids = await idsOf(owner);
  if (ids) await chown(path, ids.uid, ids.gid);
}
