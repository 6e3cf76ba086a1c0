import { execFileSync, spawnSync } from 'node:child_process';
import { closeSync, openSync, readSync } from 'node:fs';
import { beforeAll, expect, it } from 'vitest';
import { api, awaitTasks, eventually, IDLE, logOf } from './jobs.ts';
import { agentPid, UNIT, useNode } from './node.ts';
import { diskFile, spoilReads } from './rig/disks.ts';
import { attempt, shell } from './rig/guest.ts';
import { awaitNoDisks, createVolume, submitWithVolume } from './volumes.ts';

useNode();

const RIG = process.env.DROVER_TEST_RIG;
const ids: Record<string, string> = {};
const fileOf = (name) => diskFile(RIG, ids[name]);

/** Says who owns the volume and what it holds, and then adds a line without flushing it. */
const script = (line) => `echo $(stat -c %u /data) $(ls /data) $(cat /data/notes); echo ${line} >>/data/notes; ${IDLE}`;
const allocationOf = async (job) =>
  api('GET', `/v1/allocation/${(await api('GET', `/v1/job/${job}/allocations`))[0].ID}`);
const serials = () => shell('cat /sys/class/nvme/*/serial');

async function firstLine(mounting) {
  const { ID } = (await awaitTasks(mounting.Name, [mounting]))[mounting.Name];
  return eventually(async () => /^(.*)\n/.exec(await logOf(ID, mounting.Name))[1]);
}

/** The line of `findmnt` for the device that has the volume's serial. */
const mountOf = (name) =>
  shell(`
    serial=$(grep -l ${ids[name].replace('-', '')} /sys/block/nvme*/device/serial)
    findmnt --noheadings --raw --output FSTYPE,OPTIONS,TARGET --source /dev/$(echo $serial | cut -d/ -f4)`);

function headOf(name) {
  const [descriptor, head] = [openSync(fileOf(name), 'r'), Buffer.alloc(2 ** 21)];
  readSync(descriptor, head);
  closeSync(descriptor);
  return head.toString('base64');
}

const heads: Record<string, string> = {};
const tasks: Record<string, { Name: string }> = {};

// The guest is slow, so every volume is asked for at once.
beforeAll(async () => {
  await awaitNoDisks();
  ids.ext4 = await createVolume('ext4', { MountOptions: { MountFlags: ['noatime'] } });
  ids.xfs = await createVolume('xfs', { MountOptions: { FSType: 'xfs' } });
  for (const name of ['foreign', 'unreadable']) ids[name] = await createVolume(name);
  ids.efs = await createVolume('efs', { PluginID: 'efs', RequestedCapacityMin: 0 });
  execFileSync('mkswap', ['--quiet', fileOf('foreign')], { stdio: 'pipe' });
  spoilReads(RIG, ids.unreadable);
  for (const name of ['foreign', 'unreadable']) heads[name] = headOf(name);
  tasks.ext4 = await submitWithVolume('on-ext4', 'exec', 'ext4', script('first'));
  tasks.xfs = await submitWithVolume('on-xfs', 'docker', 'xfs', script('first'), { User: '999:999' });
  tasks.efs = await submitWithVolume('on-efs', 'raw_exec', 'efs', `touch $DROVER_VOLUME_data/made; echo made; ${IDLE}`);
  for (const name of ['foreign', 'unreadable']) await submitWithVolume(`on-${name}`, 'exec', name, IDLE);
});

it("formats a new volume, finds it by its serial, and gives it to the task's user, empty", async () => {
  expect(await firstLine(tasks.ext4)).toBe('65534');
  expect(await firstLine(tasks.xfs)).toBe('999');
  expect(await mountOf('ext4')).toMatch(/^ext4 rw,nosuid,nodev,noatime\S* \/var\/lib\/drover\/volumes\/\S+$/);
  expect((await attempt(`sudo -u nobody ls ${(await mountOf('ext4')).split(' ')[2]}`)).stderr).toContain('denied');
  expect(await mountOf('xfs')).toMatch(/^xfs rw,nosuid,nodev\S* \/var\/lib\/drover\/volumes\/\S+$/);
});

it("mounts EFS by its access point, over TLS and with the host's role", async () => {
  expect(await firstLine(tasks.efs)).toBe('made');
  const [fileSystem, accessPoint] = ids.efs.split('::');
  expect(await shell('cat /run/efs-mounts; ls /srv/efs')).toMatch(
    new RegExp(`^${fileSystem}:/ \\S*tls,iam,accesspoint=${accessPoint}\\S*\nmade$`),
  );
});

it('formats neither a new volume that holds something, nor one that it cannot read', async () => {
  await eventually(async () => expect((await allocationOf('on-foreign')).ClientStatus).toBe('failed'));
  expect((await allocationOf('on-foreign')).ClientDescription).toContain('it holds swap, and not ext4');
  await eventually(async () =>
    expect((await allocationOf('on-unreadable')).ClientDescription).toMatch(/cannot read \/dev\/nvme/),
  );
  for (const name of ['foreign', 'unreadable']) expect(headOf(name) === heads[name], name).toBe(true);
  for (const name of ['foreign', 'unreadable', 'efs']) await api('DELETE', `/v1/job/on-${name}?purge=true`);
});

it('keeps a volume that it cannot unmount, through its own restart, and lets go of it clean', async () => {
  const point = (await mountOf('ext4')).split(' ')[2];
  const holder = await shell(`cd ${point}; setsid sleep 9999 >/dev/null 2>&1 & echo $!`);
  await api('DELETE', '/v1/job/on-ext4');
  const isStuck = async () =>
    expect(await allocationOf('on-ext4')).toMatchObject({
      ClientStatus: 'running',
      ClientDescription: expect.stringMatching(/cannot unmount yet.*busy/),
    });
  await eventually(isStuck);
  const before = await agentPid();
  await shell(`kill -KILL ${before}`);
  await eventually(async () =>
    expect(await shell(`journalctl -o cat -u ${UNIT} | grep -c 'cannot unmount'`)).toBe('2'),
  );
  await isStuck();
  await shell(`kill ${holder}`);
  await eventually(async () => expect(await serials()).not.toContain(ids.ext4.replace('-', '')));
  expect((await allocationOf('on-ext4')).ClientStatus).toBe('complete');
  const superblock = spawnSync('dumpe2fs', ['-h', fileOf('ext4')], { encoding: 'utf8' }).stdout;
  expect(superblock).toMatch(/Filesystem state: +clean/);
  expect(superblock).not.toContain('needs_recovery');
  await awaitTasks('on-xfs', [tasks.xfs], { State: 'running', Restarts: 0 });
});

it('gives the data to the next task under the other driver, and leaves nothing mounted', async () => {
  await api('DELETE', '/v1/job/on-xfs');
  // The embedded provider does not wait for QEMU to unplug a device, and the guest misses one that is plugged in meanwhile.
  await eventually(async () => expect(await serials()).not.toContain(ids.xfs.replace('-', '')));
  const heirs = [
    await submitWithVolume('next-ext4', 'docker', 'ext4', script('second')),
    await submitWithVolume('next-xfs', 'exec', 'xfs', script('second')),
  ];
  expect([await firstLine(heirs[0]), await firstLine(heirs[1])]).toEqual(['65534 notes first', '999 notes first']);
  for (const { Name } of heirs) await api('DELETE', `/v1/job/${Name}`);
  await eventually(async () => expect(await shell('ls /var/lib/drover/volumes; ls /sys/class/nvme')).toBe('nvme0'));
});
