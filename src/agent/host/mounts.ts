import { execFile } from 'node:child_process';
import { readFile, realpath } from 'node:fs/promises';
import { promisify } from 'node:util';
import { SYSTEM_PATH } from '../shim/command.ts';
import { isWithin } from './confine.ts';

export interface MountPoint {
  path: string;
  source: string;
  /** The major and minor numbers of its device. */
  device: string;
}

/** The kernel writes white space and backslashes in octal. */
export async function allMounts(): Promise<MountPoint[]> {
  const lines = (await readFile('/proc/self/mountinfo', 'utf8')).trimEnd().split('\n');
  const decode = (text = '') =>
    text.replace(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(Number.parseInt(octal, 8)));
  return lines
    .map((line) => line.split(' '))
    .map((fields) => ({
      path: decode(fields[4]),
      source: decode(fields[fields.indexOf('-') + 2]),
      device: fields[2] ?? '',
    }));
}

/** What is mounted at a path or below it. */
export async function mountsWithin(path: string): Promise<MountPoint[]> {
  const real = await realpath(path).catch(() => path);
  return (await allMounts()).filter((mount) => isWithin(real, mount.path));
}

/** Runs `mount` or `umount` on paths as they are given, and with messages in English. */
export async function runMountTool(tool: 'mount' | 'umount', args: string[]): Promise<void> {
  const env = { PATH: SYSTEM_PATH, LC_ALL: 'C' };
  await promisify(execFile)(tool, ['--no-canonicalize', '--no-mtab', '--internal-only', ...args], { env });
}
