import { existsSync } from 'node:fs';
import { mkdir, realpath, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { isEbsId, mountFlagProblem, parseEfsId } from '../../model/volume-mount.ts';
import { isWithin } from '../host/confine.ts';
import { keyOf, localLayout } from './layout.ts';
import { type Mounter, VolumeError, type VolumeOwner, type VolumeUse } from './mounter.ts';
import { giveIfUnused } from './ownership.ts';

/** Gives tasks the directories of the embedded provider. It mounts nothing, and so needs no root. */
export class LocalMounter implements Mounter {
  private readonly layout;

  constructor(
    directory: string,
    private readonly instance: string,
  ) {
    this.layout = localLayout(directory);
  }

  async find(use: VolumeUse): Promise<string | undefined> {
    const mark = this.markOf(use);
    return mark && existsSync(mark) ? this.directoryOf(use).catch(() => undefined) : undefined;
  }

  /** A directory needs no file system. */
  async isBlank(use: VolumeUse): Promise<boolean> {
    await this.directoryOf(use);
    return false;
  }

  async format(): Promise<void> {
    throw new VolumeError('format', 'a local volume is a directory, and cannot be formatted');
  }

  async mount(use: VolumeUse, owner: VolumeOwner | undefined): Promise<string> {
    const [problem] = use.mountFlags?.flatMap((text) => mountFlagProblem(text, use.provider) ?? []) ?? [];
    if (problem) throw new VolumeError('mount', problem);
    const [path, mark] = [await this.directoryOf(use), this.markOf(use)];
    if (mark) {
      await mkdir(dirname(mark), { recursive: true });
      await writeFile(mark, '');
    }
    await giveIfUnused(path, owner);
    return path;
  }

  async unmount(use: VolumeUse): Promise<void> {
    const mark = this.markOf(use);
    if (mark) await rm(mark, { force: true });
  }

  private markOf(use: VolumeUse): string | undefined {
    const { externalId = '', allocId } = use;
    const id = isEbsId(externalId) ? externalId : parseEfsId(externalId)?.fileSystemId;
    return id && join(this.layout.mounts(this.instance, id), `${allocId}-${keyOf(use)}`);
  }

  private async directoryOf({ provider, externalId = '' }: VolumeUse): Promise<string> {
    if (provider === 'ebs') {
      if (!isEbsId(externalId) || !existsSync(this.layout.device(this.instance, externalId)))
        throw new VolumeError('no-device', `${externalId} is not attached to this node`);
      return realpath(this.layout.data(externalId));
    }
    const address = parseEfsId(externalId);
    if (!address) throw new VolumeError('mount', `"${externalId}" is not the ID of anything on EFS`);
    const root = this.layout.data(address.accessPointId ?? address.fileSystemId);
    const path = await realpath(root + address.path).catch(() => undefined);
    // Tasks can leave links in the file system, which must not lead to the host's own files.
    if (!path || !isWithin(await realpath(this.layout.data(address.fileSystemId)), path))
      throw new VolumeError('mount', `the file system has no directory for ${externalId}`);
    return path;
  }
}
