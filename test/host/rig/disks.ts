import { execFileSync } from 'node:child_process';
import { existsSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { VolumeMedia } from '../../../src/platform/embedded/volume-media.ts';
import { monitor } from './guest.ts';
import { INSTANCE_ID, ZONE } from './names.ts';

const DISK_BYTES = 2 ** 30;
/** The unwritten parts of an encrypted volume need not read as zeros. */
const NOISE = Buffer.alloc(2 ** 20, 'not zeros, and no signature');

export const diskFile = (directory: string, id: string) => join(directory, `${id}.disk`);

/** Makes each read of a volume fail from its next attachment on. */
export const spoilReads = (directory: string, id: string) =>
  writeFileSync(`${diskFile(directory, id)}.faults`, '[inject-error]\nevent = "read_aio"\nerrno = "5"\n');

/** Stands in for EBS: a volume is a file, which QEMU plugs into the guest as an NVMe device with the volume's ID for its serial. */
export function guestDisks(directory: string): VolumeMedia {
  let commands = Promise.resolve();
  const inTurn = (...lines: string[]) => {
    for (const line of lines) commands = commands.then(() => monitor(directory, line));
  };
  const plugged = new Map<string, string>();
  let plugs = 0;
  return {
    instance: (id) => (id === INSTANCE_ID ? { state: 'running', zone: ZONE, maxAttachments: 25 } : undefined),
    async make(id, from) {
      const file = diskFile(directory, id);
      if (from) return void execFileSync('cp', ['--sparse=always', diskFile(directory, from), file]);
      writeFileSync(file, NOISE);
      truncateSync(file, DISK_BYTES);
    },
    destroy: async (id) => rmSync(diskFile(directory, id), { force: true }),
    plug(id) {
      const [name, file] = [`plug${++plugs}`, diskFile(directory, id)];
      const source = existsSync(`${file}.faults`) ? `blkdebug:${file}.faults:${file}` : file;
      plugged.set(id, name);
      inTurn(
        `drive_add 0 id=${name}-disk,if=none,format=raw,file=${source}`,
        `device_add nvme,id=${name},drive=${name}-disk,serial=${id.replace('-', '')}`,
      );
    },
    unplug: (id) => inTurn(`device_del ${plugged.get(id)}`),
    // A detachment never waits here, so only the agent's own order of steps keeps a file system clean.
    isMounted: () => false,
    share: async () => {},
    unshare: async () => {},
  };
}
