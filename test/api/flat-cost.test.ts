import { describe, expect, test, vi } from 'vitest';
import { ROUTES } from '../../src/api/routes.ts';
import { sourceOf } from '../../src/api/sources.ts';
import { MINUTE, NO_ROLLOUT, SECOND } from '../control/fixtures.ts';
import { EFS_FOR_ALL, volumeBody } from '../control/volume-world.ts';
import { apiForTest } from './api.ts';

const TINY = { cpu: 10, memory: 10, ...NO_ROLLOUT };

/** A call's result, with the units that it took of both tables. */
async function metered({ platform: { table, leases } }, call) {
  const used = (kind) => table.usage[kind] + leases.usage[kind];
  const [reads, writes] = [used('readUnits'), used('writeUnits')];
  const result = await call();
  return { result, reads: used('readUnits') - reads, writes: used('writeUnits') - writes };
}

const countsIn = (list) => list.map(({ JobSummary }) => JobSummary.Summary.g);
const poll = (api, path, tag = '""', token = undefined) =>
  api.send(`GET ${path}`, undefined, { headers: { 'if-none-match': tag }, ...(token && { token }) });
/** Polls until the revision has settled, as it does a second after it is first watched. */
async function settledPoll(api, path) {
  await poll(api, path);
  await api.world.pass(SECOND);
  return poll(api, path);
}
const tagOf = ({ result }) => result.headers.etag;

describe('a list of jobs', () => {
  test('costs 14 read units for 4 jobs of 500 allocations, as soon as they are placed', async () => {
    const api = await apiForTest({ indexLagMs: 0 });
    for (const node of await api.world.addNodes(4)) node.silent = true;
    for (const id of 'abcd') await api.run(id, { Count: 500, ...TINY });
    const { result, reads } = await metered(api, () => api.send('GET /v1/jobs'));
    expect(countsIn(result.json)).toMatchObject(Array(4).fill({ Running: 0, Starting: 500 }));
    expect(reads).toBe(14);
  });

  test('shows a report as soon as its sync returns, and is cheap again once reports pause', async () => {
    const api = await apiForTest();
    const node = await api.world.addNode();
    await api.run('a', { Count: 40, ...TINY });
    await api.world.pass(2 * MINUTE);
    const list = () => metered(api, () => api.send('GET /v1/jobs'));
    const atRest = await list();
    node.report(node.running[0].allocId, { status: 'pending' });
    await node.sync();
    const counted = await list();
    expect(countsIn(counted.result.json)).toMatchObject([{ Running: 39, Starting: 1 }]);
    expect(counted.reads).toBeGreaterThan(atRest.reads);

    await api.world.pass(5 * SECOND);
    const stored = await list();
    expect([countsIn(stored.result.json), stored.reads]).toEqual([countsIn(counted.result.json), atRest.reads]);
  });

  test('counts a job that has no summary, until it is reconciled', async () => {
    const api = await apiForTest();
    await api.world.addNode();
    await api.run('a', { Count: 40, ...TINY });
    await api.world.pass(5 * SECOND);
    const key = { pk: 'job#default#a', sk: '#head' };
    await api.platform.table.write([
      { kind: 'update', key, remove: ['summary'] },
      { kind: 'delete', key: { ...key, sk: '#reports' } },
    ]);
    const summary = () => metered(api, async () => (await api.send('GET /v1/job/a/summary')).json.Summary.g.Running);
    expect(await summary()).toMatchObject({ result: 40 });
    await api.ok('PUT /v1/system/reconcile/summaries');
    expect(await summary()).toMatchObject({ result: 40, reads: 2 });
  });
});

/** A cluster with `size` of nearly everything, and a path for each route that reads it. */
async function clusterOf(size, { withBatch = false } = {}) {
  const api = await apiForTest({ acl: true, indexLagMs: 0 });
  const nodes = await api.world.addNodes(size);
  const services = [{ id: 's', name: 'web', address: '127.0.0.1', port: 80, tags: [], meta: {}, passing: true }];
  for (const node of nodes) node.onStart = () => ({ status: 'running', services });
  const { EvalID } = await api.run('web', { Count: 3 * size, cpu: 10, memory: 10, Update: { ProgressDeadline: 0 } });
  if (withBatch) await api.run('report', { Count: size, ...TINY }, { Type: 'batch' });
  for (let at = 0; at < size; at++) {
    await api.run(`job${at}`, { Count: 0, ...TINY });
    await api.ok(`PUT /v1/var/v${at}`, { Items: { key: 'value' } });
  }
  for (let at = 0; at < size; at++) await api.ok(`PUT /v1/volume/csi/v${at}/create`, volumeBody(`v${at}`, EFS_FOR_ALL));
  await api.tokenWith('node { policy = "read" }');
  await api.ok('PUT /v1/quota/web', {});
  await api.world.pass(2 * MINUTE);
  const [allocation] = await api.world.live('web');
  const ids = [
    [/\/node\/pool\/|\/namespace\//, 'default'],
    [/\/node\//, allocation.nodeId],
    [/\/deployment\//, allocation.deploymentId],
    [/\/allocation\//, allocation.id],
    [/\/evaluation\//, EvalID],
    [/\/var\/|\/volume\//, 'v0'],
    [/\/plugin\//, 'efs'],
    [/\/policy\//, 'policy-1'],
    [/\/token\//, (await api.get('/v1/acl/tokens'))[0].AccessorID],
    [/\/outcome/, 'report'],
    [/./, 'web'],
  ] as const;
  const pathOf = (pattern) =>
    `${pattern.replace(/[:*]id/, ids.find(([of]) => of.test(pattern))[1])}?version=0&plugin_id=aws-efs0`;
  return { api, pathOf };
}

/** Those that a node answers, and the console's files, read no list. A check and a snapshot read everything, and nobody polls them. */
const READS = ROUTES.filter(
  ({ method, path }) => method === 'GET' && /^\/(drover\/)?v1\/(?!client\/|check|snapshot)/.test(path),
);

async function idleCosts(size) {
  const { api, pathOf } = await clusterOf(size, { withBatch: true });
  for (const path of ['/v1/services', '/v1/vars', '/drover/v1/job/web/why']) await settledPoll(api, path);
  const costs = { blocking: {}, polled: {} };
  for (const route of READS) {
    const path = pathOf(route.path);
    const first = await poll(api, path);
    if (sourceOf(route)) {
      const again = await metered(api, () => poll(api, path, tagOf(first)));
      expect([path, again.result.status, again.writes]).toEqual([path, 304, 0]);
      costs.polled[route.path] = again.reads;
    }
    if (Number.isNaN(first.index)) continue;
    // The first query finds no reply kept. The second is one look, and five more in its wait.
    const hold = () => api.send(`GET ${path}&index=${first.index}&wait=150ms`);
    await hold();
    const held = await metered(api, hold);
    expect([path, held.result.text, held.writes]).toEqual([path, first.text, 0]);
    costs.blocking[route.path] = held.reads / 6;
  }
  return costs;
}

test('while nothing changes, each blocking route and each poll costs a few read units a look, whatever the size', async () => {
  const [small, large] = [await idleCosts(1), await idleCosts(20)];
  expect(large).toEqual(small);
  const dearer = (costs) => Object.fromEntries(Object.entries(costs).filter(([, units]) => Number(units) > 1));
  const byId = {
    '/v1/deployment/:id': 2.5,
    '/v1/deployment/allocations/:id': 2.5,
    '/v1/evaluation/:id/allocations': 2,
  };
  expect(Object.keys(large.blocking).length).toBeGreaterThan(35);
  expect({ blocking: dearer(large.blocking), polled: dearer(large.polled) }).toEqual({
    blocking: { '/v1/allocation/:id': 4.5, ...byId },
    polled: { '/drover/v1/job/*id/why': 3, ...byId },
  });
});

describe('a watcher hears of', () => {
  type Api = Awaited<ReturnType<typeof apiForTest>>;
  const reportsPending = ({ world }: Api) => {
    const [node] = world.agents;
    node.report(node.running[0].allocId, { status: 'pending' });
    return world.settle();
  };
  const drains = (api: Api) => api.ok(`PUT /v1/node/${api.world.agents[0].id}/drain`, { DrainSpec: {} });
  const cases: [string, string, (api: Api) => Promise<unknown>][] = [
    ['a report', '/v1/jobs', reportsPending],
    ['a report', '/v1/job/web/allocations', reportsPending],
    ['a report', '/v1/allocations', reportsPending],
    ['a new job', '/v1/evaluations', (api) => api.run('other')],
    ['a purge', '/v1/jobs', (api) => api.ok('DELETE /v1/job/job0?purge=true')],
    ['a stop', '/v1/service/web', (api) => api.ok('DELETE /v1/job/web')],
    ['a stop', '/v1/deployments', (api) => api.ok('DELETE /v1/job/web')],
    ['a drain', '/v1/nodes', drains],
    ['a deleted variable', '/v1/vars', (api) => api.ok('DELETE /v1/var/v0')],
    ['a namespace', '/v1/namespaces', (api) => api.ok('PUT /v1/namespace/new', { Name: 'new' })],
    ['a pool', '/v1/node/pools', (api) => api.world.addNode({ pool: 'new' })],
    ['a token', '/v1/acl/tokens', (api) => api.ok('PUT /v1/acl/token', { Type: 'management' })],
    ['a policy', '/v1/acl/policies', (api) => api.ok('DELETE /v1/acl/policy/policy-1')],
  ];
  test.each(cases)('%s at %s', async (_, path, change) => {
    const { api } = await clusterOf(1);
    const before = await poll(api, path);
    const began = api.world.now;
    api.meanwhile(() => change(api));
    const held = await api.send(`GET ${path}?index=${before.index}`);
    expect(held.text).not.toBe(before.text);
    expect(api.world.now - began).toBeLessThan(SECOND);
    expect(await poll(api, path, tagOf(before))).toMatchObject({ status: 200, text: held.text });
  });
});

test('after one job changes, a poll of the overview reads that job alone', async () => {
  const { api } = await clusterOf(20);
  const path = '/drover/v1/overview/jobs';
  const first = await metered(api, () => poll(api, path));
  await api.ok('DELETE /v1/job/job0');
  const again = await metered(api, () => poll(api, path, tagOf(first.result)));
  expect(again.result.json).toEqual(await api.get(path));
  expect(again.result.text).not.toBe(first.result.text);
  expect([first.reads, again.reads]).toEqual([132, 78]);
});

test('neither a kept reply nor a tag serves a token with other rights', async () => {
  const { api } = await clusterOf(1);
  const token = await api.tokenWith('namespace "other" { policy = "read" }');
  const path = '/v1/jobs?namespace=*';
  const all = await poll(api, path);
  await api.send(`GET ${path}&index=${all.index}&wait=1ms`);
  expect((await api.send(`GET ${path}&index=${all.index}&wait=1ms`, undefined, { token })).json).toEqual([]);
  expect((await poll(api, path, tagOf(all), token)).json).toEqual([]);
});

test('a change whose stream record is lost is shown within five minutes', async () => {
  const { api } = await clusterOf(1);
  const before = await settledPoll(api, '/v1/namespaces');
  await api.send('PUT /v1/namespace/new', { Name: 'new' });
  await api.platform.stream.acknowledge(api.platform.stream.take(1000));
  expect((await poll(api, '/v1/namespaces', tagOf(before))).status).toBe(304);
  await api.world.pass(5 * MINUTE);
  expect((await poll(api, '/v1/namespaces', tagOf(before))).json).toHaveLength(2);
});

test('a change that could not yet be read when the stream told of it is shown a second later', async () => {
  const api = await apiForTest();
  const { table } = api.platform;
  const before = await settledPoll(api, '/v1/namespaces');
  await api.ok('PUT /v1/namespace/new', { Name: 'new' });
  const hidden = vi.spyOn(table, 'query').mockResolvedValue({ items: [] });
  const early = await poll(api, '/v1/namespaces', tagOf(before));
  hidden.mockRestore();
  expect(early.json).toHaveLength(1);
  await api.world.pass(SECOND);
  expect((await poll(api, '/v1/namespaces', tagOf(early))).json).toHaveLength(2);
});

test('a tag does not serve the next cluster at its address', async () => {
  const earlier = await apiForTest();
  await earlier.run('web');
  const tag = tagOf(await settledPoll(earlier, '/v1/jobs'));
  const next = await apiForTest({ startAt: earlier.world.now + SECOND });
  await settledPoll(next, '/v1/jobs');
  expect(await poll(next, '/v1/jobs', tag)).toMatchObject({ status: 200, text: '[]' });
});

test('an explanation that counts down is read again before it is a tenth out', async () => {
  const api = await apiForTest();
  await api.world.addNode();
  await api.run('web', { ...TINY, ReschedulePolicy: { Delay: 100e9, DelayFunction: 'constant', Unlimited: true } });
  await api.world.end(api.world.running('web')[0], 'failed');
  await api.world.pass(4 * SECOND);
  const path = '/drover/v1/job/web/why';
  const first = await settledPoll(api, path);
  expect(first.json.Summary).toContain('in 1m35s');
  await api.world.pass(9 * SECOND);
  expect((await poll(api, path, tagOf(first))).status).toBe(304);
  await api.world.pass(SECOND);
  expect((await poll(api, path, tagOf(first))).json.Summary).toContain('in 1m25s');
});

test('a cluster that nobody watches writes no revision', async () => {
  const api = await apiForTest();
  await api.world.addNode();
  await api.run('web');
  await api.get('/v1/jobs');
  await api.ok('DELETE /v1/job/web');
  expect(await api.platform.leases.get({ pk: 'families', sk: 'families' })).toBeUndefined();
});
