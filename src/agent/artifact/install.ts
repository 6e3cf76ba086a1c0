import { randomUUID } from 'node:crypto';
import { constants } from 'node:fs';
import { lchown, open, readlink, realpath, rename, symlink, unlink, writeFile } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, resolve } from 'node:path';
import { matchesGlob } from '../../model/glob.ts';
import { toBytes } from '../../template/bytes.ts';
import { PermanentError } from '../drivers/driver.ts';
import { EscapeError, isWithin } from '../host/confine.ts';
import { type Bytes, type Entry, type Meter, meterFor } from './entry.ts';
import type { ArtifactSettings } from './settings.ts';
import { type Directory, namesOf, pinned, Tree, type TreePosition } from './tree.ts';

/** The kernel's limit on a path. A task could neither open nor remove a file with a longer one. */
const MAX_PATH_BYTES = 4095;

export interface Owner {
  uid: number;
  gid: number;
}

interface Target {
  /** The allocation's directory. */
  root: string;
  /** A real path. */
  destination: string;
  /** The destination names the one file, rather than a directory. */
  asFile: boolean;
  subdirectory: string;
  owner: Owner | undefined;
  settings: ArtifactSettings;
  signal: AbortSignal;
}

/** Writes entries under the destination, while other tasks of the allocation may be changing what is there. */
export async function install(entries: AsyncIterable<Entry>, target: Target): Promise<void> {
  const installer = new Installer({ ...target, root: await realpath(target.root) });
  try {
    for await (const entry of entries) await installer.add(entry);
  } finally {
    await installer.close();
  }
  installer.finish();
}

class Installer {
  private readonly files: Meter;
  private readonly bytes: Meter;
  /** The links that were made, by real path, since a later link can change where a name leads. */
  private readonly links = new Map<string, string>();
  private readonly tree: Tree;
  /** The directory that the present entry names, which has been counted as that entry. */
  private counted: string | undefined;
  private installed = 0;
  private escaped: string | undefined;

  constructor(private readonly target: Target) {
    this.files = meterFor(target.settings, 'decompression_file_count_limit');
    this.bytes = meterFor(target.settings, 'decompression_size_limit');
    this.tree = new Tree(target.root, (directory, isNew) => this.entered(directory, isNew));
  }

  async add(entry: Entry): Promise<void> {
    const { asFile, destination, signal } = this.target;
    signal.throwIfAborted();
    this.files.add(1);
    const place = this.placeOf(entry.path);
    if (place === undefined || (asFile && entry.kind === 'directory')) return;
    if (asFile && (this.installed > 0 || entry.kind !== 'file')) {
      throw new PermanentError('mode "file" needs exactly one file, and there is more');
    }
    if (!asFile && place === destination && entry.kind !== 'directory') {
      throw new PermanentError('its address gives no file name; set mode = "file" and a destination');
    }
    this.installed++;
    const path = asFile ? destination : place;
    this.counted = path;
    if (entry.kind === 'file') await this.write(path, entry.content, entry.mode);
    else if (entry.kind === 'directory') await this.tree.makeDirectory(path);
    else if (entry.kind === 'symlink') await this.link(path, entry.path, entry.target);
    else await this.copy(path, entry.target);
  }

  async close(): Promise<void> {
    await this.removeEscapingLinks().finally(() => this.tree.close());
  }

  /** Links can lead through each other, so each is judged again once all are there. */
  private async removeEscapingLinks(): Promise<void> {
    for (const [link, name] of this.links) {
      if (
        await this.tree.find(link).then(
          () => true,
          () => false,
        )
      )
        continue;
      this.escaped ??= name;
      await this.exactly(link)
        .then(async (place) => (await readlink(pinned(place))) && unlink(pinned(place)))
        .catch(() => undefined);
    }
  }

  finish(): void {
    const { subdirectory } = this.target;
    if (this.escaped !== undefined) throw new EscapeError(this.escaped);
    if (this.installed === 0)
      throw new PermanentError(subdirectory ? `it has no directory "${subdirectory}"` : 'it is empty');
  }

  /**
   * Where an entry goes. Undefined if it lies outside the chosen subdirectory, in which `*` stands for any part of a
   * name.
   */
  private placeOf(path: string): string | undefined {
    if (path.length > MAX_PATH_BYTES || toBytes(join(this.target.destination, path)).length > MAX_PATH_BYTES)
      throw new PermanentError(`the path "${path.slice(0, 40)}…" would be longer than ${MAX_PATH_BYTES} bytes`);
    const parts = namesOf(path);
    if (parts.includes('..')) throw new PermanentError(`"${path}" leads outside the destination`);
    const prefix = namesOf(this.target.subdirectory);
    if (!prefix.every((part, index) => index < parts.length && matchesGlob(part, parts[index] ?? ''))) return undefined;
    return join(this.target.destination, ...parts.slice(prefix.length));
  }

  /** Replaces a file in one step. */
  private async write(path: string, content: Bytes, mode: number): Promise<void> {
    const { owner } = this.target;
    const place = await this.tree.make(path);
    const partial = pinned({ ...place, name: `.${randomUUID()}` });
    const file = await open(partial, 'wx', 0o600);
    try {
      await writeFile(file, this.bytes.count(content));
      if (owner) await file.chown(owner.uid, owner.gid);
      // An archive never makes a set-user-ID file.
      await file.chmod(mode & 0o777);
    } catch (error) {
      await unlink(partial);
      throw error;
    } finally {
      await file.close();
    }
    await rename(partial, pinned(place)).catch((error: unknown) => unlink(partial).then(() => Promise.reject(error)));
  }

  private async copy(path: string, original: string): Promise<void> {
    const source = this.placeOf(original);
    const place = source && (await this.tree.find(source));
    if (!place) throw new PermanentError(`a hard link needs "${original}", which is not being unpacked`);
    const handle = await open(pinned(place), constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    try {
      await this.write(path, handle.createReadStream({ autoClose: false }), (await handle.stat()).mode);
    } finally {
      await handle.close();
    }
  }

  private async link(path: string, name: string, linkTarget: string): Promise<void> {
    const { root, owner } = this.target;
    if (linkTarget.length > MAX_PATH_BYTES) throw new PermanentError(`the link "${name}" has too long a target`);
    const place = await this.exactly(path);
    if (isAbsolute(linkTarget) || !isWithin(root, resolve(place.parent.real, linkTarget))) throw new EscapeError(name);
    // If anything is left in the way, making the link says so.
    await unlink(pinned(place)).catch(() => undefined);
    await symlink(toBytes(linkTarget), pinned(place));
    this.links.set(join(place.parent.real, place.name), name);
    if (owner) await lchown(pinned(place), owner.uid, owner.gid);
  }

  /** The place that a path names, even if a link is there. */
  private async exactly(path: string): Promise<TreePosition> {
    return { parent: await this.tree.makeDirectory(dirname(path)), name: basename(path) };
  }

  /** A directory that an entry only implies counts towards the limit too. */
  private async entered({ handle, real }: Directory, isNew: boolean): Promise<void> {
    const { root, destination, owner, asFile } = this.target;
    if (isNew && real !== this.counted && !isWithin(real, destination)) this.files.add(1);
    // Whoever owns a task's own directory could replace what the agent mounts from it.
    if (owner && !asFile && isWithin(destination, real) && dirname(real) !== root)
      await handle.chown(owner.uid, owner.gid);
  }
}
