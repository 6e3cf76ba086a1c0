import { describe, expect, test } from 'vitest';
import { Declined } from '../../src/platform/outside.ts';
import { SECOND } from '../control/fixtures.ts';
import { EFS_FOR_ALL, mounting, volumeBody, volumesForTest, ZONE } from '../control/volume-world.ts';
import { refused, submission } from './api.ts';

const GIB = 2 ** 30;

async function withHost(options = {}) {
  const api = await volumesForTest(options);
  await api.addHost();
  return api;
}

describe('volume create', () => {
  test.each(['aws-ebs0', 'ebs.csi.aws.com', 'EBS_prod'])('takes the plugin ID %s for EBS', async (PluginID) => {
    const made = await (await withHost()).create('db', { PluginID, RequestedCapacityMin: 10e9 });
    expect(made).toMatchObject({ PluginID, Provider: 'ebs.csi.aws.com', Zone: ZONE, Capacity: 10 * GIB, Blank: true });
  });

  test('makes one disk when its reply from AWS is lost, and when it is run twice', async () => {
    const api = await withHost();
    const { ebs } = api.platform;
    const [create, made] = [ebs.create.bind(ebs), new Set()];
    ebs.create = async (volume) => {
      const disk = await create(volume);
      if (made.size < made.add(disk.id).size) throw new Error('the reply was lost');
      return disk;
    };
    expect((await api.send('PUT /v1/volume/csi/db/create', volumeBody('db'))).status).toBe(500);
    expect(await api.get('/v1/volumes')).toMatchObject([{ State: 'creating', Schedulable: false }]);
    const ids = [(await api.create('db')).ExternalID, (await api.create('db')).ExternalID];
    expect(new Set([...ids, ...made]).size).toBe(1);
  });

  test('that was cut short is cleared by volume delete, with its disk', async () => {
    const api = await withHost();
    const { ebs } = api.platform;
    const { create } = ebs;
    let id: string;
    ebs.create = async (volume) => {
      ({ id } = await create.call(ebs, volume));
      throw new Declined('throttled', 'Rate exceeded');
    };
    expect(await api.send('PUT /v1/volume/csi/db/create', volumeBody('db'))).toEqual(
      refused(503, /run "volume create" again/),
    );
    ebs.create = create;
    await api.ok('DELETE /v1/volume/csi/db/delete');
    expect((await ebs.truth(id)).state).toMatch(/^delet/);
  });

  const capability = (AccessMode, AttachmentMode = 'file-system') => ({
    RequestedCapabilities: [{ AccessMode, AttachmentMode }],
  });
  test.each([
    [{ PluginID: 'webserver-nfs' }, /names neither of its providers/],
    [{ Parameters: { tpye: 'gp3' } }, /parameters.tpye: not supported.*type/],
    [{ Parameters: { type: 'st1' }, RequestedCapacityMax: 20 * GIB }, /capacity_max: the volume needs 125 GiB/],
    [{ Parameters: { iops: '900000' } }, /AWS refused/],
    [{ Parameters: { tagSpecification_1: 'drover:namespace=other' } }, /are reserved/],
    [capability('multi-node-multi-writer'), /on one node at a time/],
    [capability('single-node-writer', 'block-device'), /block-device is not supported/],
    [{ CloneID: 'vol-1' }, /cloning is not supported/],
    [{ Secrets: { key: 'x' } }, /take no secrets/],
    [{ ExternalID: 'vol-01234567' }, /use "volume register"/],
    [{ MountOptions: { MountFlags: ['bind'] } }, /mount_flags: .* not allowed/],
    [{ RequestedTopologies: { Required: [{ Segments: { rack: 'R2' } }] } }, /the segment "rack" is not known/],
    [{ ...EFS_FOR_ALL, Parameters: { basePath: '/../other' } }, /parameters.basePath/],
  ])('refuses %j, and stores nothing', async (more, cause) => {
    const api = await withHost();
    expect(await api.send('PUT /v1/volume/csi/db/create', volumeBody('db', more))).toEqual(refused(400, cause));
    expect(await api.get('/v1/volumes')).toEqual([]);
  });

  test('again changes capabilities and wakes the job, and refuses what a disk cannot change', async () => {
    const api = await withHost();
    await api.create('db', capability('single-node-reader-only'));
    await api.run('db', mounting('db'));
    expect(await api.world.reasons('db')).toEqual([
      expect.stringMatching(/no capability with the access mode single-node-writer/),
    ]);
    await api.create('db');
    expect(await api.world.live('db')).toHaveLength(1);
    const again = (more) => api.send('PUT /v1/volume/csi/db/create', volumeBody('db', more));
    expect(await again({ RequestedCapacityMin: 500 * GIB })).toEqual(refused(400, /does not enlarge/));
    expect(await again({ Parameters: { type: 'io2' } })).toEqual(refused(400, /parameters: .* cannot be changed/));
    expect(await again(api.inZone('us-east-1b'))).toEqual(refused(400, /cannot change its zone/));
  });
});

describe("a team's data", () => {
  async function twoTeams() {
    const api = await withHost({ acl: true });
    await api.ok('PUT /v1/namespace/other', {});
    const token = await api.tokenWith('namespace "other" { policy = "write" }');
    const { ExternalID } = await api.create('db');
    await api.world.pass(5 * SECOND);
    const asOther = (line, body?) =>
      api.send(`${line}${line.includes('?') ? '&' : '?'}namespace=other`, body, { token });
    return { ...api, ExternalID, token, asOther };
  }

  test('cannot be registered by another, even once deregistered, and comes back unformatted to its own', async () => {
    const { ExternalID, asOther, ...api } = await twoTeams();
    const body = volumeBody('mine', { ExternalID });
    expect(await api.send('PUT /v1/volume/csi/mine', body)).toEqual(refused(400, /is already the volume db/));
    await api.ok('DELETE /v1/volume/csi/db');
    expect(await asOther('PUT /v1/volume/csi/mine', body)).toEqual(
      refused(400, /not tagged for namespace "other".*create-tags/),
    );
    expect((await api.ok('PUT /v1/volume/csi/mine', body)).Volumes).toMatchObject([{ ExternalID, Blank: false }]);
  });

  test("is not reached through a file's namespace, a snapshot, or the file system that holds its directory", async () => {
    const { asOther, ...api } = await twoTeams();
    expect((await asOther('PUT /v1/volume/csi/x/create', volumeBody('x', { Namespace: 'default' }))).status).toBe(403);
    const [{ ID }] = (await api.ok('PUT /v1/volumes/snapshot', { Snapshots: [{ SourceVolumeID: 'db' }] })).Snapshots;
    expect(await asOther('PUT /v1/volume/csi/x/create', volumeBody('x', { SnapshotID: ID }))).toEqual(
      refused(400, /not tagged/),
    );
    expect((await asOther('GET /v1/volumes/snapshot')).json.Snapshots).toEqual([]);
    expect((await asOther(`DELETE /v1/volumes/snapshot?snapshot_id=${ID}`)).status).toBe(404);
    const [fileSystem] = (await api.create('files', EFS_FOR_ALL)).ExternalID.split(':');
    const whole = volumeBody('x', { ...EFS_FOR_ALL, ExternalID: fileSystem });
    expect(await asOther('PUT /v1/volume/csi/x', whole)).toEqual(refused(400, /not tagged/));
  });

  test('is mounted only with csi-mount-volume, and keeps its namespace from being deleted', async () => {
    const { asOther, ...api } = await twoTeams();
    const token = await api.tokenWith('namespace "default" { capabilities = ["submit-job"] }');
    expect(await api.send('PUT /v1/jobs', submission('db', mounting('db')), { token })).toEqual(
      refused(403, /csi-mount-volume/),
    );
    await asOther('PUT /v1/volume/csi/x/create', volumeBody('x'));
    expect(await api.send('DELETE /v1/namespace/other')).toEqual(refused(400, /still has the volume "x"/));
  });

  test("that is an instance's root disk is never registered, whatever its tags", async () => {
    const { ExternalID, ...api } = await twoTeams();
    await api.ok('DELETE /v1/volume/csi/db');
    await api.platform.ebs.attach(ExternalID, 'i-0', '/dev/xvda');
    await api.world.pass(5 * SECOND);
    expect(await api.send('PUT /v1/volume/csi/x', volumeBody('x', { ExternalID }))).toEqual(refused(400, /root disk/));
  });
});

test('a volume in use is neither deleted nor deregistered, and a purge of its job leaves its data', async () => {
  const api = await withHost();
  const { ExternalID } = await api.create('db');
  await api.run('db', mounting('db'));
  await api.world.pass(15 * SECOND);
  for (const line of ['db/delete', 'db', 'db?force=true'])
    expect(await api.send(`DELETE /v1/volume/csi/${line}`)).toEqual(
      refused(409, /in use by allocation \w+ of job "db"/),
    );
  await api.ok('DELETE /v1/job/db?purge=true');
  await api.world.pass(20 * SECOND);
  expect(await api.platform.ebs.truth(ExternalID)).toMatchObject({ state: 'available' });
  await api.ok('DELETE /v1/volume/csi/db/delete');
  expect((await api.platform.ebs.truth(ExternalID)).state).toMatch(/^delet/);
  expect((await api.create('db')).ExternalID).not.toBe(ExternalID);
});

test('a volume from a snapshot waits for it, takes its size, and is never formatted', async () => {
  const api = await withHost();
  await api.create('db', { RequestedCapacityMin: 7 * GIB });
  await api.world.pass(5 * SECOND);
  const [{ ID: SnapshotID }] = (
    await api.ok('PUT /v1/volumes/snapshot', { Snapshots: [{ SourceVolumeID: 'db', Name: 'a' }] })
  ).Snapshots;
  expect(await api.send('PUT /v1/volume/csi/copy/create', volumeBody('copy', { SnapshotID }))).toEqual(
    refused(400, /is pending/),
  );
  await api.world.pass(60 * SECOND);
  expect(await api.create('copy', { SnapshotID })).toMatchObject({ Capacity: 7 * GIB, Blank: false });
  expect((await api.get('/v1/volumes/snapshot')).Snapshots).toMatchObject([
    { SourceVolumeID: 'db', Name: 'a', IsReady: true },
  ]);
  await api.ok(`DELETE /v1/volumes/snapshot?snapshot_id=${SnapshotID}`);
  expect((await api.get('/v1/volumes/snapshot')).Snapshots).toEqual([]);
});

test('the list is paged across namespaces', async () => {
  const api = await withHost();
  await api.ok('PUT /v1/namespace/default-2', {});
  for (const [id, Namespace] of [
    ['a', ''],
    ['b[0]', ''],
    ['a', 'default-2'],
  ])
    await api.create(id, { Namespace });
  const pages = await api.pages('/v1/volumes?type=csi&namespace=*&per_page=1');
  expect(
    pages
      .flat()
      .map(({ Namespace, ID }) => `${Namespace}/${ID}`)
      .sort(),
  ).toEqual(['default-2/a', 'default/a', 'default/b[0]']);
});
