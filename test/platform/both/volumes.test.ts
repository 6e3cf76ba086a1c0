import { expect, test } from 'vitest';
import { emulatorEndpoint } from '../../support/deployed.ts';
import { freshVolumes } from './subjects.ts';

const ZONE = 'us-east-1a';
const NEW = { token: 'one', name: 'data[0]', zone: ZONE, sizeGiB: 2, tags: { team: 'a' } };
const soon = (probe) => expect.poll(probe, { interval: 1, timeout: 20_000 });

async function withVolume() {
  const subject = await freshVolumes();
  const { id } = await subject.ebs.create(NEW);
  const becomes = (wanted) => soon(() => subject.ebs.describe(id)).toMatchObject(wanted);
  await becomes({ state: 'available' });
  const host = await subject.launch(ZONE);
  async function attach() {
    expect(await subject.ebs.attach(id, host, '/dev/xvdba')).toBeUndefined();
    await becomes({ state: 'in-use', attachments: [{ instanceId: host, device: '/dev/xvdba', state: 'attached' }] });
  }
  return { ...subject, id, host, becomes, attach };
}

test("a volume is encrypted gp3 unless it says otherwise, and has the cluster's tag", async () => {
  const { becomes } = await withVolume();
  await becomes({ zone: ZONE, sizeGiB: 2, type: 'gp3', encrypted: true, multiAttach: false, attachments: [] });
  await becomes({ tags: { team: 'a', 'drover:cluster': expect.any(String) } });
});

test('a volume is attached, is kept from deletion meanwhile, and is detached and deleted', async () => {
  const { ebs, id, host, becomes, attach } = await withVolume();
  await attach();
  expect(await ebs.delete(id)).toMatchObject({ code: 'in-use' });
  expect(await ebs.detach(id, host, { device: '/dev/xvdba' })).toBeUndefined();
  await becomes({ state: 'available', attachments: [] });
  for (const _ of ['once', 'again']) expect(await ebs.delete(id)).toBeUndefined();
  await soon(() => ebs.describe(id)).toBeUndefined();
});

test('what does not exist is told apart from a failure', async () => {
  const { ebs, efs, host } = await withVolume();
  const absent = 'vol-00000000000000000';
  expect(await ebs.describe(absent)).toBeUndefined();
  expect(await ebs.instance('i-00000000000000000')).toBeUndefined();
  expect(await ebs.snapshots('snap-00000000000000000')).toEqual([]);
  expect(await efs.describe('fs-11111111')).toBeUndefined();
  await expect(ebs.attach(absent, host, '/dev/xvdba')).rejects.toMatchObject({ code: 'missing' });
});

test('an instance tells its zone, and that it is terminated', async () => {
  const { ebs, host, terminate } = await withVolume();
  expect(await ebs.instance(host)).toMatchObject({ state: 'running', zone: ZONE });
  await terminate(host);
  await soon(() => ebs.instance(host)).toMatchObject({ state: 'terminated' });
});

test('a snapshot is made once for its token, gives a volume, and is deleted', async () => {
  const { ebs, id } = await withVolume();
  const asked = { token: 'snap', volumeId: id, name: 'nightly', tags: { team: 'a' } };
  const { id: snapshotId } = await ebs.snapshot(asked);
  expect((await ebs.snapshot(asked)).id).toBe(snapshotId);
  await soon(() => ebs.snapshots()).toMatchObject([
    { id: snapshotId, volumeId: id, name: 'nightly', state: 'completed', sizeGiB: 2, tags: { team: 'a' } },
  ]);
  expect(await ebs.create({ ...NEW, token: 'copy', snapshotId })).toMatchObject({ snapshotId });
  for (const _ of ['once', 'again']) await ebs.deleteSnapshot(snapshotId);
  expect(await ebs.snapshots()).toEqual([]);
});

test('an access point is made and deleted, and its file system never is', async () => {
  const { efs } = await freshVolumes();
  const { id } = await efs.create({
    token: 'ap',
    name: 'a',
    path: '/a',
    uid: 1,
    gid: 1,
    mode: '700',
    tags: { team: 'a' },
  });
  expect(id).toMatch(/^fs-\w+::fsap-\w+$/);
  await soon(() => efs.describe(id)).toMatchObject({ id, state: 'available', tags: { team: 'a' } });
  for (const _ of ['once', 'again']) await efs.delete(id);
  expect(await efs.describe(id)).toBeUndefined();
  const [fileSystem] = id.split(':');
  await expect(efs.delete(fileSystem)).rejects.toMatchObject({ code: 'invalid' });
  expect(await efs.describe(fileSystem)).toMatchObject({ state: 'available' });
});

// The emulator ignores tokens, attaches anything to anything, and leaves volumes on a terminated instance.
const beyondEmulator = test.skipIf(emulatorEndpoint);

beyondEmulator('a token makes one volume', async () => {
  const { ebs, id } = await withVolume();
  expect((await ebs.create(NEW)).id).toBe(id);
});

beyondEmulator('a volume is refused to a second instance', async () => {
  const { ebs, id, launch, attach } = await withVolume();
  await attach();
  expect(await ebs.attach(id, await launch(ZONE), '/dev/xvdbb')).toMatchObject({ code: 'in-use' });
});

beyondEmulator('a volume is refused to another zone', async () => {
  const { ebs, id, launch } = await withVolume();
  expect(await ebs.attach(id, await launch('us-east-1b'), '/dev/xvdbb')).toMatchObject({ code: 'wrong-zone' });
});

beyondEmulator('termination detaches a volume, and keeps it', async () => {
  const { host, becomes, attach, terminate } = await withVolume();
  await attach();
  await terminate(host);
  await becomes({ state: 'available', attachments: [] });
});
