import { constants, readdirSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { isEbsId } from '../../model/volume-mount.ts';
import { codeOf, messageOf } from '../log.ts';
import { readText } from '../shim/processes.ts';
import { VolumeError } from './mounter.ts';
import { attempt, complaint } from './tools.ts';

/** The signatures of file systems, partition tables and RAID lie within this much of either end of a device. */
const PROBED_BYTES = 8 * 1024 * 1024;
const SECTOR_BYTES = 512;
const PROBE_TIMEOUT_MS = 60_000;
/** What `blkid` exits with if it found nothing, and also if it could not read. */
const NOTHING_FOUND = 2;

export interface Device {
  path: string;
  /** Its major and minor numbers, as `mountinfo` has them. */
  numbers: string;
  bytes: number;
}

/** A Nitro host names devices in the order that it meets them, whatever was asked. Only the serial says which is which. */
export function findDevice(volumeId: string): Device | undefined {
  if (!isEbsId(volumeId)) return undefined;
  const read = (name: string, file: string) => readText(`/sys/block/${name}/${file}`).trim();
  const name = readdirSync('/sys/block')
    .filter((each) => /^nvme\d+n\d+$/.test(each))
    .find((each) => read(each, 'device/serial').replace('-', '') === volumeId.replace('-', ''));
  if (name === undefined) return undefined;
  return { path: `/dev/${name}`, numbers: read(name, 'dev'), bytes: Number(read(name, 'size')) * SECTOR_BYTES };
}

async function readEnds({ path, bytes }: Device): Promise<void> {
  if (!(bytes >= PROBED_BYTES)) throw new Error(`it has a size of ${bytes} bytes`);
  const buffer = Buffer.allocUnsafe(PROBED_BYTES);
  const handle = await open(path, 'r');
  try {
    for (const position of [0, bytes - PROBED_BYTES]) {
      const { bytesRead } = await handle.read(buffer, 0, PROBED_BYTES, position);
      if (bytesRead < PROBED_BYTES) throw new Error(`a read at ${position} ended after ${bytesRead} bytes`);
    }
  } finally {
    await handle.close();
  }
}

/**
 * What a device holds, such as `ext4`, or undefined if it is blank. Unwritten parts of an encrypted volume need not read
 * as zeros, so blank means that no signature is there. `blkid` says the same of a device that it cannot read, so its
 * "nothing" counts only if the device could be read both before and after.
 */
export async function contentOf(device: Device): Promise<string | undefined> {
  const mustRead = () =>
    readEnds(device).catch((error) => {
      throw new VolumeError('unreadable', `cannot read ${device.path}: ${messageOf(error)}`);
    });
  await mustRead();
  const outcome = await attempt(
    'unreadable',
    ['blkid', '--probe', '--output', 'export', device.path],
    PROBE_TIMEOUT_MS,
  );
  if (outcome.code === 0) {
    const field = (name: string) => new RegExp(`^${name}=(.+)$`, 'm').exec(outcome.stdout)?.[1];
    return field('TYPE') ?? (field('PTTYPE') ? 'a partition table' : 'something unknown');
  }
  if (outcome.code !== NOTHING_FOUND || outcome.stderr || outcome.stdout)
    throw new VolumeError('unreadable', `cannot tell what ${device.path} holds: ${complaint('blkid', outcome)}`);
  await mustRead();
  return undefined;
}

/** Whether a device is mounted in any namespace, or is being formatted or checked. */
export async function isHeld({ path }: Device): Promise<boolean> {
  try {
    await (await open(path, constants.O_RDONLY | constants.O_EXCL)).close();
    return false;
  } catch (error) {
    if (codeOf(error) === 'EBUSY') return true;
    if (['ENOENT', 'ENXIO', 'ENODEV'].includes(String(codeOf(error)))) return false;
    throw error;
  }
}
