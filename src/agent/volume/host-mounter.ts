import { chmod, chown, mkdir, rmdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import { FILE_SYSTEMS, mountFlagProblem, parseEfsId } from '../../model/volume-mount.ts';
import { groupOf } from '../host/access.ts';
import { allMounts, type MountPoint } from '../host/mounts.ts';
import { codeOf, type Log, messageOf } from '../log.ts';
import { contentOf, type Device, findDevice, isHeld } from './device.ts';
import { mountPoint } from './layout.ts';
import { type Mounter, VolumeError, type VolumeOwner, type VolumeUse } from './mounter.ts';
import { giveIfUnused } from './ownership.ts';
import { attempt, complaint, run } from './tools.ts';

/** A mount target that a security group hides never answers. Nothing on EBS is cut short, since a journal may be long. */
const EFS_TIMEOUT_MS = 90_000;
/** `e2fsck` exits with less than this if the file system is sound now. */
const UNREPAIRED = 4;
const ALWAYS = ['nodev', 'nosuid'];

const isSupported = (type: string) => FILE_SYSTEMS.some((each) => each === type);

function flagsOf({ mountFlags = [], provider, readOnly }: VolumeUse, own: string[]): string {
  const [problem] = mountFlags.flatMap((text) => mountFlagProblem(text, provider) ?? []);
  if (problem) throw new VolumeError('mount', problem);
  // Of two flags that disagree the last counts, so the job's cannot undo these.
  return [...mountFlags, ...own, ...ALWAYS, ...(readOnly ? ['ro'] : [])].join(',');
}

function deviceOf({ externalId = '' }: VolumeUse): Device {
  const device = findDevice(externalId);
  if (!device) throw new VolumeError('no-device', `the host shows no NVMe device for ${externalId}`);
  return device;
}

/** Only an empty directory can go, so this never touches data. */
const removeEmpty = (path: string, tolerated: string[]) =>
  rmdir(path).catch((error) => {
    if (!tolerated.includes(String(codeOf(error)))) throw error;
  });

/** As with its other files, only root and the allocation's own tasks can reach its volumes. */
async function makeMountPoint(path: string): Promise<void> {
  const parent = dirname(path);
  await mkdir(path, { recursive: true, mode: 0o711 });
  await chown(parent, 0, groupOf(parent));
  await chmod(parent, 0o710);
}

/** Mounts EBS and EFS on an EC2 instance. */
export class HostMounter implements Mounter {
  constructor(
    private readonly dataDir: string,
    private readonly log: Log,
  ) {}

  async find(use: VolumeUse): Promise<string | undefined> {
    const mount = await this.mountOf(use);
    return mount && !this.isStale(use, mount) ? mount.path : undefined;
  }

  async isBlank(use: VolumeUse): Promise<boolean> {
    return use.provider === 'ebs' && (await contentOf(deviceOf(use))) === undefined;
  }

  async format(use: VolumeUse): Promise<void> {
    const type = use.fsType || FILE_SYSTEMS[0];
    if (!isSupported(type)) throw new VolumeError('format', `the agent makes only ${FILE_SYSTEMS.join(', ')}`);
    const device = deviceOf(use);
    if (await isHeld(device)) throw new VolumeError('format', `${device.path} is in use`);
    // No space is kept back for root, since no task need be root.
    await run('format', [`mkfs.${type}`, '-q', ...(type === 'xfs' ? ['-f'] : ['-F', '-m0']), device.path]);
  }

  async mount(use: VolumeUse, owner: VolumeOwner | undefined): Promise<string> {
    const path = mountPoint(this.dataDir, use);
    const known = await this.mountOf(use);
    if (known && !this.isStale(use, known)) return path;
    if (known) await run('mount', ['umount', '--lazy', '--no-canonicalize', path]);
    await makeMountPoint(path);
    await (use.provider === 'efs' ? this.mountEfs(use, path) : this.mountEbs(use, path, owner));
    return path;
  }

  async unmount(use: VolumeUse): Promise<void> {
    const path = mountPoint(this.dataDir, use);
    for (let mount = await this.mountOf(use); mount; mount = await this.mountOf(use)) {
      const how = use.revoked || this.isStale(use, mount) ? ['--lazy'] : [];
      await run('unmount', ['umount', ...how, '--no-canonicalize', path], use.provider === 'efs' ? EFS_TIMEOUT_MS : 0);
    }
    // This also ends the copies of the mount in other namespaces, such as that of a container that binds the host's root.
    await removeEmpty(path, ['ENOENT', 'ENOTEMPTY']);
    await removeEmpty(dirname(path), ['ENOENT', 'ENOTEMPTY']);
    // Without the grant, whoever holds the device is another allocation.
    const device = use.attached && !use.revoked ? findDevice(use.externalId ?? '') : undefined;
    if (device && !(await this.isSharedWithOthers(device)) && (await isHeld(device)))
      throw new VolumeError('unmount', `something on the host still holds ${device.path}`);
  }

  private async mountOf(use: VolumeUse): Promise<MountPoint | undefined> {
    const path = mountPoint(this.dataDir, use);
    return (await allMounts()).findLast((mount) => mount.path === path);
  }

  /** The device was torn away, and the mount answers only with errors. */
  private isStale({ provider, externalId }: VolumeUse, mount: MountPoint): boolean {
    return provider === 'ebs' && externalId !== undefined && findDevice(externalId)?.numbers !== mount.device;
  }

  private async isSharedWithOthers({ numbers }: Device): Promise<boolean> {
    const ours = `${this.dataDir}/volumes/`;
    return (await allMounts()).some(({ device, path }) => device === numbers && path.startsWith(ours));
  }

  private async mountEfs(use: VolumeUse, path: string): Promise<void> {
    const address = parseEfsId(use.externalId ?? '');
    if (!address) throw new VolumeError('mount', `"${use.externalId}" is not the ID of anything on EFS`);
    const own = ['tls', 'iam', ...(address.accessPointId ? [`accesspoint=${address.accessPointId}`] : [])];
    const source = `${address.fileSystemId}:${address.path}`;
    await run('mount', ['mount', '-t', 'efs', '-o', flagsOf(use, own), source, path], EFS_TIMEOUT_MS);
  }

  private async mountEbs(use: VolumeUse, path: string, owner: VolumeOwner | undefined): Promise<void> {
    const device = deviceOf(use);
    const type = await contentOf(device);
    if (type === undefined)
      throw new VolumeError('blank', 'it has no file system, and Drover formats only a new volume that it has made');
    if (use.fsType ? type !== use.fsType : !isSupported(type))
      throw new VolumeError('other-content', `it holds ${type}, and not ${use.fsType || FILE_SYSTEMS.join(' or ')}`);
    // XFS would refuse a copy from a snapshot beside its original.
    const flags = flagsOf(use, type === 'xfs' ? ['nouuid'] : []);
    if (type !== 'xfs' && !use.readOnly && !(await isHeld(device))) {
      const check = await attempt('mount', ['e2fsck', '-p', device.path]);
      if (check.code >= UNREPAIRED) throw new VolumeError('mount', `e2fsck: ${complaint('e2fsck', check)}`);
    }
    await run('mount', ['mount', '--no-canonicalize', '--internal-only', '-t', type, '-o', flags, device.path, path]);
    if (use.readOnly) return;
    const warn = (error: unknown) => this.log('warn', `volume ${use.externalId}: ${messageOf(error)}`);
    // Postgres and MySQL refuse to set up in a directory that is not empty. `e2fsck` makes this again if it needs it.
    await removeEmpty(`${path}/lost+found`, ['ENOENT', 'ENOTEMPTY', 'ENOTDIR']).catch(warn);
    await giveIfUnused(path, owner).catch(warn);
    // The volume may be larger than its snapshot, or have been enlarged.
    await run('mount', type === 'xfs' ? ['xfs_growfs', '-d', path] : ['resize2fs', device.path]).catch(warn);
  }
}
