import { execFile, execFileSync } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { chmod, mkdir, rename, rm, symlink } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { makeDirectoryInside } from '../agent/host/confine.ts';
import { removeTree } from '../agent/host/remove-tree.ts';
import { type LocalHost, localLayout } from '../agent/volume/layout.ts';
import type { VolumeDelays } from '../platform/embedded/ebs.ts';
import { LOCAL_FILE_SYSTEM } from '../platform/embedded/efs.ts';
import type { EmbeddedInstance, VolumeMedia } from '../platform/embedded/volume-media.ts';

/** These keep AWS's habits, and little of the wait. */
export const LOCAL_VOLUME_DELAYS: VolumeDelays = {
  createMs: 300,
  attachMs: 300,
  detachMs: 300,
  snapshotMs: 500,
  lagMs: 200,
};

export const volumesDirectory = (dataDir: string): string => resolve(dataDir, 'volumes');

/** Keeps owners, modes and links, which a database cares about. */
const copying = (from: string, to: string) => ['-a', '--reflink=auto', '--', from, to];

/** Volumes as directories of `drover dev`'s data directory, and its local nodes as their hosts. */
export class DirectoryMedia implements VolumeMedia {
  private readonly directory: string;
  private readonly layout;

  constructor(directory: string) {
    // A task that runs as another user has to reach its own volume, and cannot list the others.
    mkdirSync(join(directory, 'data'), { recursive: true, mode: 0o711 });
    this.directory = realpathSync(directory);
    this.layout = localLayout(this.directory);
    mkdirSync(this.layout.data(LOCAL_FILE_SYSTEM), { recursive: true, mode: 0o711 });
  }

  instance(id: string): EmbeddedInstance | undefined {
    if (!/^i-[0-9a-f]{17}$/.test(id) || !existsSync(this.layout.host(id))) return undefined;
    const { zone, maxAttachments, mark }: LocalHost = JSON.parse(readFileSync(this.layout.host(id), 'utf8'));
    return { zone, maxAttachments, state: existsSync(join(this.directory, mark)) ? 'running' : 'terminated' };
  }

  async make(id: string, from?: string): Promise<void> {
    const path = this.layout.data(id);
    if (existsSync(path)) return;
    if (!from) return void (await mkdir(path, { recursive: true, mode: 0o755 }));
    const partial = `${path}.partial`;
    await removeTree(partial);
    await promisify(execFile)('cp', copying(this.layout.data(from), partial));
    await rename(partial, path);
  }

  async destroy(id: string): Promise<void> {
    await removeTree(this.layout.data(id));
    await removeTree(`${this.layout.data(id)}.cut-off`);
  }

  plug(id: string, instanceId: string): void {
    const device = this.layout.device(instanceId, id);
    mkdirSync(dirname(device), { recursive: true });
    writeFileSync(device, '');
  }

  unplug(id: string, instanceId: string): void {
    if (this.isMounted(id, instanceId)) this.cutOff(id);
    rmSync(this.layout.device(instanceId, id), { force: true });
    rmSync(this.layout.mounts(instanceId, id), { recursive: true, force: true });
  }

  isMounted(id: string, instanceId: string): boolean {
    const mounts = this.layout.mounts(instanceId, id);
    return existsSync(mounts) && readdirSync(mounts).length > 0;
  }

  async share(accessPointId: string, fileSystemId: string, path: string, mode: number): Promise<void> {
    const root = this.layout.data(fileSystemId);
    if (!existsSync(join(root, path))) {
      await (await makeDirectoryInside(root, join(root, path))).handle.close();
      // EFS makes every client the access point's user, so all of them have that user's rights.
      await chmod(join(root, path), ((mode >> 6) & 0o7) * 0o111);
    }
    await this.unshare(accessPointId);
    await symlink(join(fileSystemId, path), this.layout.data(accessPointId));
  }

  unshare(accessPointId: string): Promise<void> {
    return rm(this.layout.data(accessPointId), { force: true });
  }

  /**
   * On EC2 a host that has lost its volume cannot write to it. Here its processes may live on with open files and binds,
   * so the volume goes on as a copy, and they keep the old files.
   */
  private cutOff(id: string): void {
    const path = this.layout.data(id);
    const [copy, old] = [`${path}.partial`, `${path}.cut-off`];
    // If the volume is missing, a crash came between the two renames.
    if (existsSync(path)) {
      for (const each of [copy, old]) rmSync(each, { recursive: true, force: true });
      execFileSync('cp', copying(path, copy), { stdio: 'pipe' });
      renameSync(path, old);
    }
    renameSync(copy, path);
  }
}
