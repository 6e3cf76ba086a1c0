import { expect, test, vi } from 'vitest';
import { createVolume } from '../../src/control/volumes/define.ts';
import { GIB } from '../../src/model/volume.ts';
import { getVolume } from '../../src/store/volumes.ts';
import { clusterForTest, fileForTest } from './cluster.ts';

const like = (text) => expect.stringContaining(text);
const REF = { namespace: 'default', id: 'db[0]' };

async function saved() {
  const [source, file] = [await clusterForTest({ nodes: 0 }), await fileForTest()];
  const volume = await createVolume(source, {
    ...{ ...REF, name: 'db', pluginId: 'ebs', provider: 'ebs', accessModes: ['single-node-writer'], mountFlags: [] },
    ...{ parameters: [], capacity: { min: GIB, max: 0 }, zones: { required: ['local-a'], preferred: [] } },
  });
  const data = {
    Name: 'data',
    Type: 'csi',
    Source: 'db',
    PerAlloc: true,
    AccessMode: 'single-node-writer',
    AttachmentMode: 'file-system',
  };
  await source.run('db', { Volumes: { data } });
  await source.world.pass(30_000);
  await file.save(source);
  return { source, file, volume, disk: await source.platform.ebs.describe(volume.externalId) };
}

test('a volume comes with its job, and is never formatted', async () => {
  const { source, file, volume, disk } = await saved();
  expect((await file.restore(source)).steps).toEqual({});
  const target = await clusterForTest({ nodes: 0 });
  vi.spyOn(target.platform.ebs, 'describe').mockResolvedValue(disk);
  expect((await file.restore(target, '--job db')).steps).toEqual({
    'volume default/db[0]': like('never formatted'),
    'job default/db': 'create',
  });
  expect(volume.mayFormat).toBe(true);
  expect(await getVolume(target.platform, REF)).toMatchObject({
    externalId: disk.id,
    zone: 'local-a',
    mayFormat: false,
  });
  expect((await file.restore(target)).steps).toEqual({});
});

test('a disk that another cluster holds, that is not given to this one or that is not here is left out', async () => {
  const { file, disk } = await saved();
  const target = await clusterForTest({ nodes: 0 });
  for (const [found, outcome] of [
    [{ ...disk, attachments: [{ instanceId: 'i-1', device: '/dev/xvdba' }] }, /^hold: .* is attached to i-1/],
    [{ ...disk, lacksTag: { key: 'drover:cluster', value: 'new' } }, /^refuse: .*aws ec2 create-tags.*Value=default$/],
    [undefined, /^refuse: .*there is no EBS volume/],
  ]) {
    vi.spyOn(target.platform.ebs, 'describe').mockResolvedValue(found);
    expect((await file.restore(target)).steps['volume default/db[0]']).toMatch(outcome);
    expect(await getVolume(target.platform, REF)).toBeUndefined();
  }
});
