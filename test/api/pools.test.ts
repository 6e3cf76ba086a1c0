import { describe, expect, test } from 'vitest';
import { formatRolePools, parseRolePools } from '../../src/platform/aws/role-pools.ts';
import { AGENT_ROUTES } from '../../src/protocol/sync.ts';
import { fingerprintOf, groupOf } from '../control/fixtures.ts';
import { apiForTest, refused } from './api.ts';

const sessionOf = (role) => `arn:aws:sts::000000000000:assumed-role/${role}/i-0123456789abcdef0`;

async function cluster() {
  const api = await apiForTest({ acl: true });
  const { uuid } = api.platform.random;
  api.platform.settings.rolePools = parseRolePools(formatRolePools([['gpu,fleet=1', 'gpu']]));
  const join = (pool, sending, node = { nodeId: uuid(), secret: uuid() }) => {
    const body = { protocol: 1, ...node, fingerprint: fingerprintOf('n', { pool }), busy: false };
    return api.send(`POST ${AGENT_ROUTES[sending.callerArn ? 'joinByRole' : 'join']}`, body, sending);
  };
  const tokenOf = async (pool) => (await api.ok(`PUT /drover/v1/node/pool/${pool}/join-token`)).JoinToken;
  return { ...api, join, tokenOf };
}

describe('a node joins only the pool of its proof', () => {
  test.each([
    ["the cluster's token", async ({ secrets }) => ({ token: secrets.joinToken }), 'default'],
    ["a pool's token", async ({ tokenOf }) => ({ token: await tokenOf('edge') }), 'edge'],
    ["a fleet's role", async () => ({ callerArn: sessionOf('gpu,fleet=1') }), 'gpu'],
    ['a role that names no pool', async () => ({ callerArn: sessionOf('other') }), 'default'],
  ])('%s', async (_, proofOf, pool) => {
    const api = await cluster();
    await api.tokenOf('vault');
    const proof = await proofOf(api);
    for (const other of ['default', 'edge', 'gpu', 'vault', 'all', 'new'].filter((each) => each !== pool))
      expect(await api.join(other, proof)).toEqual(refused(403, /pool/));
    expect((await api.join(pool, proof)).status).toBe(200);
    expect(await api.get('/v1/nodes')).toMatchObject([{ NodePool: pool }]);
    expect((await api.get('/v1/node/pools')).map(({ Name }) => Name)).not.toContain('new');
  });

  test("a pool's token outlasts an edit of the pool, is never shown again, and ends with the next", async () => {
    const { join, tokenOf, ok, get, send } = await cluster();
    const first = await tokenOf('edge');
    await ok('PUT /v1/node/pool/edge', { Description: 'far' });
    expect((await join('edge', { token: first })).status).toBe(200);
    expect(JSON.stringify(await get('/v1/node/pool/edge'))).not.toMatch(/token/i);
    expect((await send('GET /v1/jobs', undefined, { token: first })).status).toBe(403);
    const second = await tokenOf('edge');
    expect(await get('/v1/node/pool/edge')).toMatchObject({ Description: 'far' });
    expect((await join('edge', { token: first })).status).toBe(403);
    expect((await join('edge', { token: second })).status).toBe(200);
    expect(await send('PUT /drover/v1/node/pool/all/join-token')).toEqual(refused(400, /built in/));
    expect(await send('PUT /drover/v1/node/pool/a.b/join-token')).toEqual(refused(400, /letters/));
  });

  test('a node from before pools were bound keeps its pool', async () => {
    const { join, world, secrets, get } = await cluster();
    const { id: nodeId, secret } = await world.addNode({ pool: 'edge' });
    expect((await join('edge', { token: secrets.joinToken }, { nodeId, secret })).status).toBe(200);
    expect((await join('gpu', { token: secrets.joinToken }, { nodeId, secret })).status).toBe(200);
    expect(await get('/v1/nodes')).toMatchObject([{ NodePool: 'edge', Status: 'ready' }]);
  });

  test('a later fingerprint changes all but the pool, and the node says so', async () => {
    const { world, send, get } = await cluster();
    const node = await world.addNode();
    node.silent = true;
    const told = async (sequence, pool) => {
      const fingerprint = fingerprintOf('n', { pool, nodeClass: 'big' });
      const body = { protocol: 1, nodeId: node.id, sequence, reports: [], more: false, watches: [], fingerprint };
      expect((await send(`POST ${AGENT_ROUTES.sync}`, body, { token: node.secret })).status).toBe(200);
      return get(`/v1/node/${node.id}`);
    };
    expect(await told(1000, 'vault')).toMatchObject({
      NodePool: 'default',
      NodeClass: 'big',
      Drover: { Warnings: [expect.stringMatching(/node_pool is "vault".*stays in "default"/)] },
    });
    expect(await get('/v1/node/pools')).toHaveLength(2);
    expect((await told(1001, 'default')).Drover.Warnings).toEqual([]);
  });
});

describe('a namespace that is limited to pools', () => {
  const POOLS = ['default', 'all', 'team-a', 'team-b', 'gpu'];
  async function limited(NodePoolConfiguration) {
    const api = await apiForTest();
    for (const pool of POOLS.slice(2)) await api.ok(`PUT /v1/node/pool/${pool}`, {});
    await api.ok('PUT /v1/namespace/default', { NodePoolConfiguration });
    const submit = (NodePool) => api.send('PUT /v1/jobs', { Job: { ID: 'web', NodePool, TaskGroups: [groupOf()] } });
    return { ...api, submit };
  }

  test.each([
    [null, POOLS],
    [{ Default: 'gpu' }, POOLS],
    [{ Allowed: ['*'] }, POOLS],
    [{ Allowed: ['team-*'] }, ['default', 'team-a', 'team-b']],
    [{ Default: 'gpu', Allowed: [] }, ['gpu']],
    [{ Default: 'gpu', Allowed: ['*l'] }, ['gpu']],
    [{ Denied: ['team-*'] }, ['default', 'gpu']],
  ])('%j takes jobs for %j', async (configuration, allowed) => {
    const { submit } = await limited(configuration);
    for (const pool of POOLS) {
      if (allowed.includes(pool)) expect((await submit(pool)).status).toBe(200);
      else expect(await submit(pool)).toEqual(refused(400, `does not allow the node pool "${pool}"`));
    }
  });

  test('gives its default to a job that names no pool, and bars a revert to another', async () => {
    const { submit, get, ok, send } = await limited(null);
    await submit('team-a');
    const NodePoolConfiguration = { Default: 'gpu', Allowed: [] };
    await ok('PUT /v1/namespace/default', { NodePoolConfiguration });
    expect(await get('/v1/namespace/default')).toMatchObject({ NodePoolConfiguration });
    for (const unset of [undefined, null, '']) {
      expect((await submit(unset)).status).toBe(200);
      expect(await get('/v1/job/web')).toMatchObject({ NodePool: 'gpu', Version: 1 });
    }
    expect(await send('PUT /v1/job/web/revert', { JobID: 'web', JobVersion: 0 })).toEqual(refused(400, /"team-a"/));
  });

  test.each([
    [{ Allowed: ['a'], Denied: ['b'] }, /not both/],
    [{ Denied: ['def*'] }, /denies its own default/],
    [{ Default: 'a b' }, /Default/],
  ])('refuses %j', async (NodePoolConfiguration, reason) => {
    const { send } = await apiForTest();
    expect(await send('PUT /v1/namespace/a', { NodePoolConfiguration })).toEqual(refused(400, reason));
  });
});
