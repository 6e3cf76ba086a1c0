import { lchown, readlink, rm, symlink } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, resolve } from 'node:path';
import { matchesGlob } from '../../model/glob.ts';
import { PermanentError } from '../drivers/driver.ts';
import { EscapeError, isWithin, makeDirectoryInside, openInside, resolveInside, writeInside } from '../host/confine.ts';
import { type Bytes, type Entry, type Meter, meterFor } from './entry.ts';
import type { ArtifactSettings } from './settings.ts';

export interface Owner {
  uid: number;
  gid: number;
}

interface Target {
  /** The allocation's directory. */
  root: string;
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
  const installer = new Installer(target);
  try {
    for await (const entry of entries) await installer.add(entry);
  } finally {
    await installer.removeEscapingLinks();
  }
  installer.finish();
}

class Installer {
  private readonly files: Meter;
  private readonly bytes: Meter;
  /** The links that were made, by real path, since a later link can change where a name leads. */
  private readonly links = new Map<string, string>();
  private readonly owned = new Set<string>();
  private installed = 0;
  private escaped: string | undefined;

  constructor(private readonly target: Target) {
    this.files = meterFor(target.settings, 'decompression_file_count_limit');
    this.bytes = meterFor(target.settings, 'decompression_size_limit');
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
    if (entry.kind === 'file') await this.write(path, entry.content, entry.mode);
    else if (entry.kind === 'directory') await (await makeDirectoryInside(this.target.root, path)).handle.close();
    else if (entry.kind === 'symlink') await this.link(path, entry.path, entry.target);
    else await this.copy(path, entry.target);
    if (!asFile) await this.ownDirectories(entry.kind === 'directory' ? path : dirname(path));
  }

  /** Links can lead through each other, so each is judged again once all are there. */
  async removeEscapingLinks(): Promise<void> {
    for (const [link, name] of this.links) {
      if (await resolveInside(this.target.root, link).catch(() => false)) continue;
      this.escaped ??= name;
      await this.atParent(link, async (pinned) => (await readlink(pinned)) && rm(pinned)).catch(() => undefined);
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
    const split = (text: string) => text.split('/').filter((part) => part !== '' && part !== '.');
    const parts = split(path);
    if (parts.includes('..')) throw new PermanentError(`"${path}" leads outside the destination`);
    const prefix = split(this.target.subdirectory);
    if (!prefix.every((part, index) => index < parts.length && matchesGlob(part, parts[index] ?? ''))) return undefined;
    return join(this.target.destination, ...parts.slice(prefix.length));
  }

  private write(path: string, content: Bytes, mode: number): Promise<void> {
    const { root, owner } = this.target;
    // An archive never makes a set-user-ID file.
    return writeInside(root, path, this.bytes.count(content), {
      mode: mode & 0o777,
      uid: owner?.uid,
      gid: owner?.gid,
    });
  }

  private async copy(path: string, original: string): Promise<void> {
    const place = this.placeOf(original);
    if (place === undefined) throw new PermanentError(`a hard link needs "${original}", which is not being unpacked`);
    const { handle } = await openInside(this.target.root, place);
    try {
      await this.write(path, handle.createReadStream({ autoClose: false }), (await handle.stat()).mode);
    } finally {
      await handle.close();
    }
  }

  private async link(path: string, name: string, linkTarget: string): Promise<void> {
    const { root, owner } = this.target;
    await this.atParent(path, async (pinned, parent) => {
      const inside = isWithin(await resolveInside(root, '.'), resolve(parent, linkTarget));
      if (isAbsolute(linkTarget) || !inside) throw new EscapeError(name);
      await rm(pinned, { force: true });
      await symlink(linkTarget, pinned);
      this.links.set(join(parent, basename(path)), name);
      if (owner) await lchown(pinned, owner.uid, owner.gid);
    });
  }

  private async atParent(path: string, act: (pinned: string, parent: string) => Promise<unknown>): Promise<void> {
    const parent = await makeDirectoryInside(this.target.root, dirname(path));
    await act(join(parent.pinned, basename(path)), parent.real).finally(() => parent.handle.close());
  }

  private async ownDirectories(path: string): Promise<void> {
    const { root, destination, owner } = this.target;
    for (let each = path; owner && isWithin(destination, each) && !this.owned.has(each); each = dirname(each)) {
      this.owned.add(each);
      const { handle, real } = await openInside(root, each);
      // Whoever owns the allocation's or a task's own directory could replace what the agent mounts from it.
      const isAgents = [real, dirname(real)].includes(await resolveInside(root, '.'));
      await (isAgents ? handle.close() : handle.chown(owner.uid, owner.gid).finally(() => handle.close()));
    }
  }
}
