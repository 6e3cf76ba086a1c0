import { describe, expect, test } from 'vitest';
import { forgetInstance } from '../../src/control/nodes/instances.ts';
import { restricted } from '../../src/dev/restricted.ts';
import { Declined } from '../../src/platform/outside.ts';
import { invoke, refused, submission } from '../api/api.ts';
import { MINUTE, NO_ROLLOUT, SECOND } from './fixtures.ts';
import { EFS_FOR_ALL, mounting, volumesForTest, ZONE } from './volume-world.ts';

/** Long enough for the embedded EBS to detach a volume and attach it again. */
const A_MOVE = 20 * SECOND;

/** A database that runs on one of two hosts. */
async function database(volume = {}) {
  const api = await volumesForTest();
  const hosts = [await api.addHost(), await api.addHost()];
  const { ExternalID } = await api.create('db', volume);
  await api.run('db', mounting('db'));
  await api.world.pass(A_MOVE);
  const [first] = await api.world.live('db');
  const holder = api.world.agentOf(first);
  return { ...api, ExternalID, first, holder, spare: hosts.find((host) => host !== holder) };
}

describe('placement', () => {
  test("waits for a volume that does not exist, and then goes to the volume's zone", async () => {
    const api = await volumesForTest();
    await api.addHost();
    const far = await api.addHost({ zone: 'us-east-1b' });
    await api.run('db', mounting('db'));
    expect(await api.why('db')).toMatch(/Volume db does not exist.*drover volume create FILE/s);
    await api.create('db', api.inZone('us-east-1b'));
    expect(await api.world.live('db')).toMatchObject([{ nodeId: far.id }]);
    expect(api.granted()).toEqual([]);
    expect(await api.why('db')).toMatch(/disk of volume db|being attached/);
    await api.world.pass(A_MOVE);
    expect(api.granted()).toMatchObject([{ nodeId: far.id, source: 'db' }]);
  });

  test('per_alloc gives each allocation its own, spread over zones, and one that is missing holds up no other', async () => {
    const api = await volumesForTest();
    await api.addHost();
    await api.addHost({ zone: 'us-east-1b' });
    const zones = [(await api.create('db[0]')).Zone, (await api.create('db[2]')).Zone];
    expect(zones.sort()).toEqual([ZONE, 'us-east-1b']);
    await api.run('db', { Count: 3, ...mounting('db', { PerAlloc: true }) });
    expect((await api.world.live('db')).map(({ index }) => index)).toEqual([0, 2]);
    expect(await api.world.reasons('db')).toEqual(['volume db[1] does not exist']);
  });

  test.each([
    ['has no attachment left', { maxAttachments: 0 }, 'no more EBS volumes can be attached to node n0'],
    ['is in another zone', { zone: 'us-east-1c' }, `its volume is in the zone ${ZONE}, which excludes node n0`],
    ['lacks the tools', { providers: ['efs'] }, 'node n0 cannot mount EBS volumes'],
    ['has an old agent', { capabilities: [] }, 'the agent on node n0 is too old to mount an EBS or EFS volume'],
  ])('passes over a host that %s', async (_, host, reason) => {
    const api = await volumesForTest();
    await api.addHost(host);
    await api.create('db', api.inZone(ZONE));
    await api.run('db', mounting('db'));
    expect(await api.world.reasons('db')).toEqual([reason]);
  });

  test("counts a host's attachments across jobs, and a release wakes the next", async () => {
    const api = await volumesForTest();
    await api.addHost({ maxAttachments: 1 });
    for (const name of ['a', 'b']) {
      await api.create(name);
      await api.run(name, mounting(name));
    }
    expect(await api.world.live('b')).toEqual([]);
    await api.world.stop('a');
    expect(await api.world.live('b')).toHaveLength(1);
  });

  test('a second job waits for the holder, and is woken when its processes are gone and not before', async () => {
    const { holder, ...api } = await database();
    await api.run('rival', mounting('db'));
    expect(await api.why('rival')).toMatch(/Volume db is held by allocation \w+ of job "db".*drover job stop db/s);
    holder.slowToExit = true;
    await api.world.stop('db');
    expect(await api.world.live('rival')).toEqual([]);
    holder.exit();
    await api.world.settle();
    expect(await api.world.live('rival')).toHaveLength(1);
  });

  test('a count of two on one volume is warned of, and one runs', async () => {
    const api = await database();
    const { Warnings } = await api.run('db', { Count: 2, ...mounting('db') });
    expect(Warnings).toMatch(/1 of 2 will wait; set per_alloc/);
    expect(await api.world.live('db')).toHaveLength(1);
    expect(await api.why('db')).toMatch(/per_alloc = true/);
  });

  test('EFS is shared at once, and multi-node-single-writer admits readers and one writer', async () => {
    const api = await volumesForTest();
    await api.addHost();
    await api.create('files', EFS_FOR_ALL);
    await api.run('web', { Count: 3, ...mounting('files', { AccessMode: 'multi-node-multi-writer' }) });
    expect(api.granted()).toHaveLength(3);
    await api.run('writer', { Count: 2, ...mounting('files', { AccessMode: 'multi-node-single-writer' }) });
    await api.run('reader', mounting('files', { AccessMode: 'multi-node-reader-only', ReadOnly: true }));
    expect(await api.world.live('writer')).toEqual([]);
    await api.world.stop('web');
    expect(
      api
        .granted()
        .map(({ jobId }) => jobId)
        .sort(),
    ).toEqual(['reader', 'writer']);
  });

  test('a job without volumes touches none of their rows', async () => {
    const api = await volumesForTest();
    await api.addHost();
    const { table } = api.platform;
    const seen = [];
    for (const name of ['get', 'getMany', 'query', 'write']) {
      const call = table[name].bind(table);
      table[name] = (...args) => seen.push(JSON.stringify(args)) && call(...args);
    }
    await api.run('web', { Count: 200 });
    await api.world.stop('web');
    expect(seen.filter((call) => /"volume[-#]/.test(call))).toEqual([]);
  });
});

describe('a volume moves', () => {
  test('nowhere in an update: the successor is granted it on the same node, once the first has gone', async () => {
    const { holder, ...api } = await database();
    const attachments = (await api.platform.ebs.truth(api.ExternalID)).attachments;
    holder.slowToExit = true;
    await api.run('db', { ...mounting('db'), image: 'two' });
    await api.world.pass(A_MOVE);
    expect(api.granted()).toMatchObject([{ version: 0 }]);
    holder.exit();
    await api.world.settle();
    expect(api.granted()).toMatchObject([{ version: 1, nodeId: holder.id }]);
    expect((await api.platform.ebs.truth(api.ExternalID)).attachments).toEqual(attachments);
  });

  test('in an update that its node no longer suits', async () => {
    const { spare, ...api } = await database();
    const Constraints = [{ LTarget: '${node.unique.id}', Operand: '=', RTarget: spare.id }];
    await api.run('db', { ...mounting('db'), Constraints });
    await api.world.pass(A_MOVE);
    expect(api.granted()).toMatchObject([{ version: 1, nodeId: spare.id }]);
  });

  test('in a drain, which stops first, and which is forecast to fit', async () => {
    const { holder, spare, ...api } = await database();
    expect(JSON.stringify(await api.get(`/drover/v1/node/${holder.id}/forecast`))).not.toMatch(
      /is held by|does not move/,
    );
    holder.slowToExit = true;
    await api.ok(`PUT /v1/node/${holder.id}/drain`, { DrainSpec: { Deadline: 3600e9 } });
    await api.world.pass(A_MOVE);
    expect(api.granted()).toMatchObject([{ nodeId: holder.id, desired: 'stop' }]);
    holder.exit();
    await api.world.pass(A_MOVE);
    expect(api.granted()).toMatchObject([{ nodeId: spare.id }]);
  });

  test.each([
    ['Auto Scaling says so', true],
    ['only EC2 knows', false],
  ])('with no operator when its host is terminated and %s', async (_, isTold) => {
    const { holder, spare, ...api } = await database();
    api.terminate(holder);
    if (isTold) await forgetInstance(api.platform, holder.instanceId);
    await api.world.pass(90 * SECOND);
    expect(api.granted()).toMatchObject([{ nodeId: spare.id }]);
  });

  test('not at all while its host is silent, even once the node is purged', async () => {
    const { holder, spare, ...api } = await database();
    await api.world.cutOff(holder);
    await api.world.pass(2 * MINUTE);
    expect(await api.why('db')).toMatch(
      new RegExp(`silent for .* may still be writing.*drover volume detach db ${holder.id}`, 's'),
    );
    await api.ok(`PUT /v1/node/${holder.id}/purge`);
    await api.world.pass(2 * MINUTE);
    expect(await api.world.live('db')).toEqual([]);
    expect(await api.why('db')).toMatch(/was retired without a word/);
    expect(await api.send('DELETE /v1/volume/csi/db/delete')).toEqual(refused(409, /its node was lost/));
    api.terminate(holder);
    await api.world.pass(90 * SECOND);
    expect(api.granted()).toMatchObject([{ nodeId: spare.id }]);
  });

  test("with no error when Auto Scaling's word comes while EC2 is being asked", async () => {
    const { holder, spare, ...api } = await database();
    const { ebs } = api.platform;
    const { instance } = ebs;
    ebs.instance = async (id) => {
      if (id === holder.instanceId) await forgetInstance(api.platform, id);
      return instance.call(ebs, id);
    };
    api.terminate(holder);
    await api.world.pass(3 * MINUTE);
    expect(api.granted()).toMatchObject([{ nodeId: spare.id }]);
    expect(api.logged.join()).not.toContain('node not found');
  });

  test('not at all when a silent host returns', async () => {
    const { holder, first, ...api } = await database();
    await api.world.cutOff(holder);
    await api.world.reconnect(holder);
    expect(await api.world.live('db')).toMatchObject([{ id: first.id }]);
    expect(await api.why('db')).toMatch(/is healthy/);
  });

  test('when an operator forces it from a silent host, which is told so if it returns', async () => {
    const { holder, spare, first, ...api } = await database();
    const detach = `DELETE /v1/volume/csi/db/detach?node=${holder.id}`;
    expect(await api.send(detach)).toEqual(refused(409, /is ready/));
    holder.instance.mounted.add(api.ExternalID);
    await api.world.cutOff(holder);
    await api.ok(detach);
    await api.world.pass(A_MOVE);
    await api.world.reconnect(holder);
    expect(holder.runs.get(first.id).assignment).toMatchObject({ desired: 'stop', volumes: [{ revoked: true }] });
    expect(api.granted()).toMatchObject([{ nodeId: spare.id }]);
  });

  test('only after a stuck detachment is forced', async () => {
    const { holder, spare, ...api } = await database();
    holder.instance.mounted.add(api.ExternalID);
    await api.ok(`PUT /v1/node/${holder.id}/drain`, { DrainSpec: { Deadline: 3600e9 } });
    await api.world.pass(2 * MINUTE);
    expect(api.granted()).toEqual([]);
    expect(await api.why('db')).toContain(`drover volume detach db ${holder.id}`);
    await api.ok(`DELETE /v1/volume/csi/db/detach?node=${holder.id}`);
    await api.world.pass(A_MOVE);
    expect(api.granted()).toMatchObject([{ nodeId: spare.id }]);
  });
});

describe('calls to EC2', () => {
  test('that land late undo no newer attachment, and what they bring back is undone', async () => {
    const { ExternalID, ...api } = await database();
    const { ebs } = api.platform;
    const [{ instanceId, device }] = (await ebs.truth(ExternalID)).attachments;
    await api.world.stop('db');
    await api.world.pass(A_MOVE);
    expect(await ebs.attach(ExternalID, instanceId, device)).toBeUndefined();
    await api.run('db', mounting('db'));
    await api.world.pass(2 * A_MOVE);
    expect(api.granted()).toHaveLength(1);
    expect(await ebs.detach(ExternalID, instanceId, { device })).toMatchObject({ code: 'not-attached' });
  });

  test('that land late keep no volume from being deleted, by a function that may not detach', async () => {
    const { ExternalID, ...api } = await database();
    const { ebs } = api.platform;
    const [{ instanceId, device }] = (await ebs.truth(ExternalID)).attachments;
    await api.world.stop('db');
    await api.world.pass(A_MOVE);
    await ebs.attach(ExternalID, instanceId, device);
    await api.world.pass(A_MOVE);
    const remove = () => invoke(restricted(api.platform, 'api'), 'DELETE /v1/volume/csi/db/delete');
    expect(await remove()).toEqual(refused(409, /cannot be deleted yet, so try again/));
    await api.world.pass(A_MOVE);
    expect((await remove()).status).toBe(200);
    expect((await ebs.truth(ExternalID)).state).toMatch(/^delet/);
  });

  test("leave alone an attachment that is not Drover's", async () => {
    const api = await volumesForTest();
    await api.addHost();
    const { ExternalID } = await api.create('db');
    await api.world.pass(A_MOVE);
    api.media.launch('i-other', ZONE);
    await api.platform.ebs.attach(ExternalID, 'i-other', '/dev/sdf');
    await api.run('db', { ...mounting('db'), ...NO_ROLLOUT });
    await api.world.pass(MINUTE);
    expect(await api.why('db')).toMatch(/attached to the instance i-other, and Drover has no record/);
    expect(api.granted()).toEqual([]);
  });

  test('are tried again through throttling', async () => {
    const api = await volumesForTest();
    await api.addHost();
    await api.create('db');
    const { ebs } = api.platform;
    const { attach } = ebs;
    ebs.attach = () => Promise.reject(new Declined('throttled', 'Rate exceeded'));
    await api.ok('PUT /v1/jobs', submission('db', mounting('db')));
    await api.world.pass(A_MOVE);
    expect(await api.why('db')).toMatch(/Rate exceeded/);
    ebs.attach = attach;
    await api.world.pass(A_MOVE);
    expect(api.granted()).toHaveLength(1);
  });
});

test('leave to format is given until an agent reports a file system, and never again', async () => {
  const { holder, first, ...api } = await database();
  expect(api.granted()).toMatchObject([{ mayFormat: true }]);
  holder.report(first.id, { volumes: [{ name: 'data', state: 'formatted' }] });
  await api.world.settle();
  expect((await api.get('/v1/volume/csi/db')).Blank).toBe(false);
  expect(api.granted()[0].mayFormat).toBeUndefined();
  await api.create('db');
  await api.run('db', { ...mounting('db'), image: 'two' });
  expect(api.granted()).toEqual([expect.not.objectContaining({ mayFormat: true })]);
});

test('the check finds a claim whose volume is free for others', async () => {
  const { first, ...api } = await database();
  const { table } = api.platform;
  const key = { pk: 'volume-use#default#db', sk: `use#${first.id}` };
  const item = await table.get(key);
  await table.write([{ kind: 'delete', key }]);
  expect(JSON.stringify(await api.world.violations())).toMatch(/has a claim on volume db, which is free for others/);
  await table.write([{ kind: 'put', item }]);
});
