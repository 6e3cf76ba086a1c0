import { describe, expect, test } from 'vitest';
import { HOUR, ns, staticPort } from '../control/fixtures.ts';
import { apiForTest, refused, submission } from './api.ts';

describe('variables', () => {
  test('check-and-set refuses a stale index with the variable that stands', async () => {
    const { send, ok, get } = await apiForTest();
    const put = (cas, user) => send(`PUT /v1/var/app/db?cas=${cas}`, { Items: { user } });
    expect(await put(5, 'eve')).toMatchObject({ status: 409, json: { ModifyIndex: 0 } });
    const { ModifyIndex } = (await put(0, 'ada')).json;
    expect(await put(0, 'eve')).toMatchObject({ status: 409, json: { ModifyIndex, Items: { user: 'ada' } } });
    expect((await put(ModifyIndex, 'ada')).json.ModifyIndex).toBe(ModifyIndex);
    expect((await put(ModifyIndex, 'bob')).status).toBe(200);
    expect((await send(`DELETE /v1/var/app/db?cas=${ModifyIndex}`)).status).toBe(409);
    expect((await get('/v1/var/app/db')).Items).toEqual({ user: 'bob' });
    await ok('DELETE /v1/var/app/db');
    expect(await send('GET /v1/var/app/db')).toEqual(refused(404, 'variable not found'));
  });

  test('of twenty writers with one index, exactly one wins', async () => {
    const { send, ok, get } = await apiForTest();
    const { ModifyIndex } = await ok('PUT /v1/var/lock', { Items: { owner: 'nobody' } });
    const put = (_, at) => send(`PUT /v1/var/lock?cas=${ModifyIndex}`, { Items: { owner: `${at}` } });
    const statuses = (await Promise.all(Array.from({ length: 20 }, put))).map(({ status }) => status);
    expect(statuses.toSorted()).toEqual([200, ...Array(19).fill(409)]);
    expect((await get('/v1/var/lock')).Items.owner).toBe(`${statuses.indexOf(200)}`);
  });

  test('items come back exactly, up to the limit, and a list has none', async () => {
    const { ok, get, send } = await apiForTest();
    const items = '{"__proto__":"a","constructor":"\\u0000\\n\\\\ud800 🐑","empty":""}';
    await ok('PUT /v1/var/odd', `{"Items":${items}}`);
    expect((await send('GET /v1/var/odd')).text).toContain(`"Items":${items}`);
    await ok('PUT /v1/var/full', { Items: { k: '\u0001'.repeat(64 * 1024 - 1) } });
    expect((await get('/v1/vars')).map(({ Path, Items }) => [Path, Items])).toEqual([
      ['full', undefined],
      ['odd', undefined],
    ]);
  });

  test.each([
    ['a', { Items: {} }, /at least one item/],
    ['a', { Items: { k: 1 } }, /^Items/],
    ['a', { Items: { k: 'x'.repeat(64 * 1024) } }, /65537 bytes, over 65536/],
    ['a.b', { Items: { k: 'v' } }, /a path is/],
    ['nomad/other', { Items: { k: 'v' } }, /under "nomad"/],
    ['a?namespace=nowhere', { Items: { k: 'v' } }, /does not exist/],
    ['a?namespace=*', { Items: { k: 'v' } }, /for lists/],
    ['a?cas=soon', { Items: { k: 'v' } }, /^cas: /],
    ['a.b?lock-acquire', {}, /a path is/],
  ])('a bad write to %s is refused (%#)', async (path, body, cause) => {
    const { send, get } = await apiForTest();
    expect(await send(`PUT /v1/var/${path}`, body)).toEqual(refused(400, cause));
    expect(await get('/v1/vars?namespace=*')).toEqual([]);
  });
});

describe('namespaces', () => {
  test('keep jobs and variables of one name apart', async () => {
    const { ok, get, run, world } = await apiForTest();
    await world.addNode();
    await ok('PUT /v1/namespace', { Name: 'team' });
    await run('web');
    await ok('PUT /v1/jobs?namespace=team', submission('web', { Count: 2 }));
    await ok('PUT /v1/var/db?namespace=team', { Items: { k: 'v' } });
    await ok('DELETE /v1/job/web?purge=true');
    expect([await get('/v1/jobs'), await get('/v1/vars')]).toEqual([[], []]);
    expect((await get('/v1/job/web/summary?namespace=team')).Summary.g.Running).toBe(2);
  });

  test('are deleted only when empty', async () => {
    const { ok, get, run, send } = await apiForTest();
    await ok('PUT /v1/namespace/team', { Description: 'ours', Meta: { owner: 'ada' } });
    expect(await get('/v1/namespace/team')).toMatchObject({ Description: 'ours', Meta: { owner: 'ada' } });
    await run('web', {}, { Namespace: 'team' });
    await ok('PUT /v1/var/db?namespace=team', { Items: { k: 'v' } });
    expect(await send('DELETE /v1/namespace/team')).toEqual(refused(400, /still has job "web"/));
    await ok('DELETE /v1/job/web?namespace=team');
    expect(await send('DELETE /v1/namespace/team')).toEqual(refused(400, /still has the variable "db"/));
    await ok('DELETE /v1/var/db?namespace=team');
    await ok('DELETE /v1/namespace/team');
    expect(await get('/v1/namespaces')).toMatchObject([{ Name: 'default' }]);
    expect(await send('DELETE /v1/namespace/default')).toEqual(refused(400, /cannot be deleted/));
  });

  test('can bar a driver, and refuse settings that Drover lacks', async () => {
    const { ok, send } = await apiForTest();
    await ok('PUT /v1/namespace/safe', { Capabilities: { DisabledTaskDrivers: ['raw_exec'] } });
    expect(await send('PUT /v1/jobs?namespace=safe', submission('a'))).toEqual(refused(400, /driver "raw_exec"/));
    expect(await send('PUT /v1/namespace/safe', { Quota: 'small' })).toEqual(refused(400, /^Quota: /));
    expect(await send('PUT /v1/namespace', { Name: 'a b' })).toEqual(refused(400, /^Name: /));
  });
});

describe('node pools', () => {
  test('list their nodes and jobs, and are deleted only when unused', async () => {
    const { ok, get, run, send, world } = await apiForTest();
    await ok('PUT /v1/node/pools', { Name: 'gpu', Description: 'big', NodeIdentityTTL: '' });
    const [gpu] = await world.addNodes(2, (at) => ({ pool: at === 0 ? 'gpu' : 'default' }));
    await run('train', {}, { NodePool: 'gpu' });
    await run('web');
    expect((await get('/v1/node/pools')).map(({ Name }) => Name)).toEqual(['all', 'default', 'gpu']);
    expect(await get('/v1/node/pool/gpu/nodes')).toMatchObject([{ ID: gpu.id }]);
    expect(await get('/v1/node/pool/all/nodes')).toHaveLength(2);
    expect(await get('/v1/node/pool/gpu/jobs')).toMatchObject([{ ID: 'train' }]);
    expect(await send('DELETE /v1/node/pool/gpu')).toEqual(refused(400, /still has node/));
    await ok(`PUT /v1/node/${gpu.id}/purge`);
    expect(await send('DELETE /v1/node/pool/gpu')).toEqual(refused(400, /still has job "train"/));
    await ok('DELETE /v1/job/train');
    await ok('DELETE /v1/node/pool/gpu');
    expect(await send('DELETE /v1/node/pool/all')).toEqual(refused(400, /built in/));
  });

  test.each(['drain', 'purge', 'allocations', 'evaluate'])("may be named %s, like a node's route", async (Name) => {
    const { ok, get } = await apiForTest();
    await ok(`PUT /v1/node/pool/${Name}`, {});
    expect(await get(`/v1/node/pool/${Name}`)).toMatchObject({ Name });
  });
});

describe('a node', () => {
  test('shows its usable ports and warnings, also where the stock CLI prints them', async () => {
    const { get, run, world } = await apiForTest();
    const agent = await world.addNode({ ports: { dynamic: [20000, 20999], ephemeral: [[20000, 20899]] } });
    await run('web', staticPort(8080));
    agent.fingerprint.ports.reserved = [[0, 19999]];
    await world.after(agent.sync());
    const { Drover, Events, HTTPAddr } = await get(`/v1/node/${agent.id}`);
    const warning = expect.stringMatching(/^port 8080 is reserved, but allocation \w{8} holds it/);
    expect(Drover).toMatchObject({ UsablePorts: '20900-20999', ReservedPorts: '0-19999', Warnings: [warning] });
    expect(Events.map(({ Message }) => Message).slice(-2)).toEqual(['usable dynamic ports: 20900-20999', warning]);
    expect(HTTPAddr).toBe('');
  });

  test('drains whatever MarkEligible says, and becomes eligible when the drain is called off', async () => {
    const { get, ok, run, send, world } = await apiForTest();
    const agent = await world.addNode();
    agent.slowToExit = true;
    await run('web');
    const node = `/v1/node/${agent.id}`;
    expect(await send(`PUT ${node}/drain`, { DrainSpec: { Deadline: 1e300 } })).toEqual(refused(400, /Deadline/));
    await ok(`PUT ${node}/drain`, { DrainSpec: { Deadline: ns(HOUR) }, MarkEligible: true });
    expect(await get(node)).toMatchObject({
      SchedulingEligibility: 'ineligible',
      DrainStrategy: { Deadline: ns(HOUR) },
    });
    expect(await send(`PUT ${node}/eligibility`, { Eligibility: 'eligible' })).toEqual(refused(400, /draining/));
    await ok(`PUT ${node}/drain`, { DrainSpec: null, MarkEligible: true });
    expect(await get(node)).toMatchObject({ SchedulingEligibility: 'eligible', LastDrain: { Status: 'canceled' } });
  });

  test('takes dynamic meta, which can hide a key of its settings', async () => {
    const { ok, world } = await apiForTest();
    const { id: NodeID } = await world.addNode({ meta: { rack: 'a', zone: 'z' } });
    const { Meta, Static } = await ok('POST /v1/client/metadata', { NodeID, Meta: { rack: null, role: 'db' } });
    expect([Meta, Static]).toEqual([
      { zone: 'z', role: 'db' },
      { rack: 'a', zone: 'z' },
    ]);
  });
});

describe('metrics', () => {
  test('count the blocked evaluations that are listed, through toggles, stops and purges', async () => {
    const { get, ok, run, send, world } = await apiForTest();
    const agents = await world.addNodes(2);
    const blocked = async () => {
      const { length } = await get('/v1/evaluations?status=blocked');
      const gauge = { Name: 'nomad.nomad.blocked_evals.total_blocked', Value: length, Labels: {} };
      expect((await get('/v1/metrics')).Gauges).toContainEqual(gauge);
      const { text } = await send('GET /v1/metrics?format=prometheus');
      expect(text).toContain(`\nnomad_nomad_blocked_evals_total_blocked ${length}\n`);
      return length;
    };
    for (const name of ['a', 'b', 'c']) await run(name, staticPort(8080), { Type: 'system' });
    for (const Eligibility of ['ineligible', 'eligible', 'ineligible', 'eligible']) {
      for (const { id } of agents) {
        await ok(`PUT /v1/node/${id}/eligibility`, { Eligibility });
        await blocked();
      }
    }
    expect(await blocked()).toBe(2);
    await ok('DELETE /v1/job/c?purge=true');
    expect(await blocked()).toBe(1);
    await ok('DELETE /v1/job/a');
    expect(await blocked()).toBe(0);
  });

  test("count nodes and claims, in Prometheus's format too", async () => {
    const { run, send, world } = await apiForTest();
    const [silent] = await world.addNodes(3);
    await world.cutOff(silent);
    await run('web', { Count: 4 });
    const { text } = await send('GET /v1/metrics?format=prometheus');
    expect(text).toMatch(/^(# HELP (\w+) .+\n# TYPE \2 (gauge|counter)\n(\2({.+})? \d+\n)+)+$/);
    expect(text).toMatch(/heartbeat_active 2\n.*drover_nodes_down 1\n.*drover_claims 4\n/s);
    expect(await send('GET /v1/metrics?format=xml')).toEqual(refused(400, /^format: /));
  });
});
