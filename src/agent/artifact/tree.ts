import { constants } from 'node:fs';
import { type FileHandle, mkdir, open, readlink } from 'node:fs/promises';
import { isAbsolute, join } from 'node:path';
import { fromBytes, toBytes } from '../../template/bytes.ts';
import { PermanentError } from '../drivers/driver.ts';
import { EscapeError, isWithin } from '../host/confine.ts';
import { codeOf } from '../log.ts';

/** Bounds the directories above an entry, each of which is held open. */
const MAX_DEPTH = 256;
/** The kernel's own limits on one name, and on the links in one path. */
const MAX_NAME_BYTES = 255;
const MAX_LINKS = 40;
const AS_DIRECTORY = constants.O_RDONLY | constants.O_DIRECTORY | constants.O_NOFOLLOW;

export interface Directory {
  handle: FileHandle;
  /** The directory's path, with no link in it. */
  real: string;
}

/** A name in a directory that is open. It is valid until the tree is next asked. */
export interface TreePosition {
  parent: Directory;
  name: string;
}

/** Names that very place, whatever has happened to the path that led there. */
export const pinned = ({ parent, name }: TreePosition): Buffer => toBytes(`/proc/self/fd/${parent.handle.fd}/${name}`);
export const namesOf = (path: string): string[] => path.split('/').filter((name) => name !== '' && name !== '.');

const targetOf = (place: TreePosition): Promise<string | undefined> =>
  readlink(pinned(place), 'buffer').then(fromBytes, () => undefined);

/**
 * Finds places under a root, one name at a time, while tasks may be swapping directories for links. The directories of
 * the last path stay open, so an archive costs a few calls for each entry, however deep. Paths may hold stray bytes, as
 * `fromBytes` writes them.
 */
export class Tree {
  /** The open directories, from the root down. */
  private readonly trail: Directory[] = [];

  /** `root` is a real path. `onEnter` hears of each directory that is opened on the way to something being made. */
  constructor(
    private readonly root: string,
    private readonly onEnter: (directory: Directory, isNew: boolean) => Promise<void>,
  ) {}

  async close(): Promise<void> {
    await this.shorten(0);
  }

  /** Follows every link of a path, and makes the directories above its end. */
  async make(path: string): Promise<TreePosition> {
    return (await this.walk(path, true)) as TreePosition;
  }

  /** Follows every link of a path, and makes nothing. Undefined if a directory above its end is missing. */
  find(path: string): Promise<TreePosition | undefined> {
    return this.walk(path, false);
  }

  async makeDirectory(path: string): Promise<Directory> {
    return ((await this.walk(path, true, ['.'])) as TreePosition).parent;
  }

  private async walk(path: string, makes: boolean, last: string[] = []): Promise<TreePosition | undefined> {
    this.trail[0] ??= { handle: await open(this.root, AS_DIRECTORY), real: this.root };
    const left = [...this.namesFromRoot(path), ...last].reverse();
    // `missing` counts the names that have been followed below a directory that is not there.
    let [depth, missing, links] = [0, 0, 0];
    for (let name = left.pop(); name !== undefined; name = left.pop()) {
      if (missing > 0) missing += name === '..' ? -1 : 1;
      else if (name === '..') depth--;
      else {
        const place = this.placeAt(depth, name);
        if (left.length > 0 && (await this.enter(place, depth, makes))) {
          depth++;
          continue;
        }
        const target = await targetOf(place);
        if (target === undefined && left.length === 0) return place;
        if (target === undefined && makes) throw new Error(`"${name}" is in the way of a directory`);
        if (target === undefined) missing = 1;
        else if (++links > MAX_LINKS) throw new PermanentError(`"${path}" leads through too many links`);
        else if (isAbsolute(target) && !isWithin(this.root, target)) throw new EscapeError(path);
        else {
          left.push(...(isAbsolute(target) ? this.namesFromRoot(target) : namesOf(target)).reverse());
          if (isAbsolute(target)) depth = 0;
        }
      }
      if (depth < 0) throw new EscapeError(path);
    }
    return missing > 0 ? undefined : this.placeAt(depth, '.');
  }

  private namesFromRoot(path: string): string[] {
    if (!isWithin(this.root, path)) throw new EscapeError(path);
    return namesOf(path.slice(this.root.length));
  }

  private placeAt(depth: number, name: string): TreePosition {
    if (depth > MAX_DEPTH) throw new PermanentError(`it has directories more than ${MAX_DEPTH} deep`);
    if (toBytes(name).length > MAX_NAME_BYTES)
      throw new PermanentError(`the name "${name.slice(0, 40)}…" is longer than ${MAX_NAME_BYTES} bytes`);
    return { parent: this.trail[depth] as Directory, name };
  }

  /** Makes a directory the next of the trail. False if it is missing, or is a link or a file. */
  private async enter(place: TreePosition, depth: number, makes: boolean): Promise<boolean> {
    const real = join(place.parent.real, place.name);
    if (this.trail[depth + 1]?.real === real) return true;
    const isNew =
      makes &&
      (await unless(
        ['EEXIST'],
        mkdir(pinned(place)).then(() => true),
      )) === true;
    const handle = await unless(['ENOENT', 'ENOTDIR', 'ELOOP'], open(pinned(place), AS_DIRECTORY));
    if (!handle) return false;
    await this.shorten(depth + 1);
    this.trail.push({ handle, real });
    if (makes) await this.onEnter({ handle, real }, isNew);
    return true;
  }

  private async shorten(length: number): Promise<void> {
    for (const { handle } of this.trail.splice(length)) await handle.close();
  }
}

const unless = <T>(expected: string[], call: Promise<T>): Promise<T | undefined> =>
  call.catch((error: unknown) => (expected.includes(String(codeOf(error))) ? undefined : Promise.reject(error)));
