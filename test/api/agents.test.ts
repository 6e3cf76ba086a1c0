import { describe, expect, test } from 'vitest';
import { handleFollow } from '../../src/api/follow.ts';
import { findNodeByInstance } from '../../src/control/nodes/nodes.ts';
import { AGENT_ROUTES } from '../../src/protocol/sync.ts';
import { fingerprintOf, MINUTE } from '../control/fixtures.ts';
import { apiForTest, refused } from './api.ts';

const INSTANCE = 'i-0123456789abcdef0';
const ROLE = `arn:aws:sts::000000000000:assumed-role/fleet/${INSTANCE}`;

/** The API with tokens on, and a way to call it as a node. */
async function forAgents() {
  const api = await apiForTest({ acl: true });
  const { uuid } = api.platform.random;
  const call = (route, { id, secret }, body = {}, sending = {}) =>
    api.send(`POST ${AGENT_ROUTES[route]}`, { protocol: 1, nodeId: id, ...body }, { token: secret, ...sending });
  let sequence = 1000;
  return {
    ...api,
    call,
    stranger: () => ({ id: uuid(), secret: uuid() }),
    join: (route, node, sending) =>
      call(route, node, { secret: node.secret, fingerprint: fingerprintOf('n'), busy: false }, sending),
    /** The test speaks for the node from here on. */
    sync(node, body = {}) {
      node.silent = true;
      return call('sync', node, { sequence: ++sequence, reports: [], more: false, watches: [], ...body });
    },
  };
}

/** Two nodes, and one allocation of `web` on the first. */
async function withWeb(job = {}) {
  const api = await forAgents();
  const [home, other] = await api.world.addNodes(2, (at) => ({ datacenter: `dc${at}` }));
  await api.run('web', {}, { Datacenters: ['dc0'], ...job });
  return { ...api, home, other, allocId: home.running[0]?.allocId };
}

test('a sync brings the job of a new claim, only to an agent that says which it knows', async () => {
  const { sync, home, other, allocId } = await withWeb();
  const jobsFor = async (node, body) => (await sync(node, body)).json.jobs;
  expect(await jobsFor(home, { known: [] })).toMatchObject([{ version: 0, job: { ID: 'web' } }]);
  expect(await jobsFor(home, { known: [allocId.slice(0, 8)] })).toBeUndefined();
  expect(await jobsFor(home, {})).toBeUndefined();
  expect(await jobsFor(other, { known: [] })).toBeUndefined();
});

describe('joining', () => {
  test('by token takes the join token, and no other', async () => {
    const { join, sync, stranger, secrets, get } = await forAgents();
    const node = stranger();
    for (const token of ['', 'guess', secrets.managementToken]) {
      expect(await join('join', node, { token })).toEqual(refused(403, 'join token'));
    }
    expect(await get('/v1/node/pools')).toHaveLength(2);
    expect(await sync(node)).toEqual(refused(404, 'unknown node'));
    for (const _ of ['first', 'again'])
      expect((await join('join', node, { token: secrets.joinToken })).status).toBe(200);
    expect((await sync(node)).status).toBe(200);
    expect(await get('/v1/node/pool/default/nodes')).toMatchObject([{ ID: node.id, Status: 'ready' }]);
  });

  test("by role takes the signature of an instance's role, and no other", async () => {
    const { join, stranger, secrets, world } = await forAgents();
    const node = stranger();
    const others = [undefined, 'arn:aws:iam::000000000000:user/ada', ROLE.replace(INSTANCE, 'ada'), `${ROLE}x`];
    for (const callerArn of others) {
      expect(await join('joinByRole', node, { callerArn, token: secrets.joinToken })).toEqual(refused(403, /EC2/));
    }
    expect((await join('joinByRole', node, { callerArn: ROLE })).status).toBe(200);
    expect((await world.node(node)).instanceId).toBe(INSTANCE);
  });

  test('by token cannot stand in for an instance that has proved itself', async () => {
    const { join, stranger, world, platform } = await forAgents();
    const real = stranger();
    await join('joinByRole', real, { callerArn: ROLE });
    await platform.clock.sleep(1);
    await world.addNode({ attributes: { 'unique.platform.aws.instance-id': INSTANCE } });
    expect((await findNodeByInstance(platform, INSTANCE)).id).toBe(real.id);
  });

  test("cannot take over a node's ID", async () => {
    const { join, sync, stranger, secrets, world } = await forAgents();
    const victim = await world.addNode();
    const thief = { ...stranger(), id: victim.id };
    expect((await join('join', thief, { token: secrets.joinToken })).status).toBe(403);
    expect((await join('joinByRole', thief, { callerArn: ROLE })).status).toBe(403);
    expect([(await sync(thief)).status, (await sync(victim)).status]).toEqual([403, 200]);
  });
});

describe("a node's secret", () => {
  const bodies = (allocId) => ({
    sync: { sequence: 5000, reports: [], more: false, watches: [] },
    job: { allocId, version: 0 },
    roster: { allocId },
    identity: { allocId, task: 't', identity: 'default' },
    answer: { requestId: allocId, outcome: { ok: true, result: null } },
    archive: { namespace: 'default', jobId: 'web', allocId, task: 't', stream: 'stdout', offset: 0, data: 'aGk=' },
    disk: { kind: 'locate', allocId },
    write: { kind: 'beat', at: 1, summons: 1 },
  });
  async function statuses({ call, allocId }, node) {
    const found = {};
    for (const [route, body] of Object.entries(bodies(allocId))) found[route] = (await call(route, node, body)).status;
    return found;
  }
  const all = (status) => ({
    sync: status,
    job: status,
    roster: status,
    identity: status,
    answer: status,
    archive: status,
    disk: status,
    write: status,
  });

  test('is the only key to its routes, until it is revoked', async () => {
    const api = await withWeb();
    const { home, other, secrets } = api;
    expect(Object.keys(AGENT_ROUTES).filter((name) => !name.startsWith('join'))).toEqual(Object.keys(all(0)));
    for (const secret of ['', other.secret, secrets.joinToken, secrets.managementToken]) {
      expect(await statuses(api, { id: home.id, secret })).toEqual(all(403));
    }
    expect(await statuses(api, home)).toEqual({ ...all(200), roster: 404, disk: 404 });

    home.silent = true;
    await api.ok(`PUT /drover/v1/node/${home.id}/revoke`);
    expect(await statuses(api, home)).toEqual(all(403));
    expect((await api.join('join', home, { token: secrets.joinToken })).status).toBe(403);
    await api.world.pass(2 * MINUTE);
    expect(await api.get(`/v1/node/${home.id}`)).toMatchObject({
      Status: 'down',
      StatusDescription: 'Its secret is revoked',
    });
  });

  test('once revoked, keeps its instance from joining again until the node is purged', async () => {
    const { join, stranger, ok } = await forAgents();
    const node = stranger();
    await join('joinByRole', node, { callerArn: ROLE });
    await ok(`PUT /drover/v1/node/${node.id}/revoke`);
    expect(await join('joinByRole', stranger(), { callerArn: ROLE })).toEqual(refused(403, /revoked; purge/));
    await ok(`PUT /v1/node/${node.id}/purge`);
    expect((await join('joinByRole', stranger(), { callerArn: ROLE })).status).toBe(200);
  });

  test("reaches nothing of another node's allocation", async () => {
    const api = await withWeb();
    expect(await statuses(api, api.other)).toMatchObject({ job: 404, archive: 404 });
    const reports = [{ allocId: api.allocId, status: 'failed', tasks: [], checks: [], services: [] }];
    expect((await api.sync(api.other, { reports, sequence: 6000 })).json.assignments).toEqual([]);
    expect((await api.get(`/v1/allocation/${api.allocId}`)).ClientStatus).toBe('running');
  });

  test('may report a message that was cut inside a character', async () => {
    const { sync, home, allocId, get } = await withWeb();
    const report = { allocId, status: 'running', description: '🐑🐑'.slice(0, 3), tasks: [], checks: [], services: [] };
    expect((await sync(home, { reports: [report] })).status).toBe(200);
    expect((await get(`/v1/allocation/${allocId}`)).ClientDescription).toBe('🐑\ufffd');
  });
});

describe("a node's view of variables", () => {
  const OWN = ['nomad/jobs', 'nomad/jobs/web', 'nomad/jobs/web/g', 'nomad/jobs/web/g/t'];
  const PATHS = [...OWN, 'nomad/jobs/web/g/u', 'nomad/jobs/web2', 'nomad/jobs/db', 'shared/ca'];

  /** The paths whose items it is given, once its list is known to agree. */
  async function seenBy(api, node, { allocId = api.allocId, task = 't' } = {}) {
    for (const path of PATHS) await api.ok(`PUT /v1/var/${path}`, { Items: { path } });
    const lookups = [...PATHS.map((path) => ({ kind: 'variable', path })), { kind: 'variables', prefix: '' }];
    const watches = lookups.map((lookup, at) => ({ id: `${at}`, allocId, task, lookup }));
    const results = (await api.sync(node, { watches })).json.answers.map(({ result }) => result);
    const read = results.flatMap(({ variable }) => variable?.items[0][1] ?? []).sort();
    expect(results.flatMap(({ variables = [] }) => variables.map(({ path }) => path))).toEqual(read);
    return read;
  }

  test('is what is named after its own tasks', async () => {
    const api = await withWeb();
    expect(await seenBy(api, api.home)).toEqual(OWN);
    expect(await seenBy(api, api.home, { task: 'u' })).toEqual([]);
    expect(await seenBy(api, api.other)).toEqual([]);
  });

  test('ends with the allocation', async () => {
    const api = await withWeb();
    await api.ok('DELETE /v1/job/web');
    expect(await seenBy(api, api.home)).toEqual([]);
  });

  test("is its parent's for a dispatched job, and a job cannot name its own parent", async () => {
    const api = await withWeb({ Type: 'batch', ParameterizedJob: {} });
    await api.ok('PUT /v1/job/web/dispatch');
    await api.run('impostor', {}, { Datacenters: ['dc1'], ParentID: 'web' });
    expect(await seenBy(api, api.home, api.home.running[0])).toEqual(OWN);
    expect(await seenBy(api, api.other, api.other.running[0])).toEqual(['nomad/jobs']);
  });

  test('grows and shrinks with the policies attached to the task', async () => {
    const api = await withWeb();
    const attach = (name, JobID, path, capability) =>
      api.ok(`PUT /v1/acl/policy/${name}`, {
        Rules: `namespace "default" {\n variables {\n path "${path}" { capabilities = ["${capability}"] }\n}\n}`,
        JobACL: { Namespace: 'default', JobID },
      });
    await attach('more', 'web', 'shared/*', 'read');
    await attach('less', 'web', 'nomad/jobs', 'deny');
    await attach('theirs', 'db', '*', 'read');
    expect(await seenBy(api, api.home)).toEqual([...OWN.slice(1), 'shared/ca']);
    await api.ok('DELETE /v1/acl/policy/more');
    expect(await seenBy(api, api.home)).toEqual(OWN.slice(1));
  });
});

describe('a read of logs', () => {
  const logs = ({ allocId }, query = '') => `GET /v1/client/fs/logs/${allocId}?task=t&type=stdout${query}`;
  const hello = { ok: true, result: { data: btoa('hello'), offset: 0, size: 5, file: 'alloc/logs/t.stdout.0' } };

  /** The request goes to `home`, and these nodes answer it in turn. */
  const answering = (api, ...answers) =>
    api.meanwhile(async () => {
      const [{ id: requestId }] = (await api.sync(api.home)).json.requests;
      for (const [node, outcome] of answers) await api.call('answer', node, { requestId, outcome });
    });

  test("is answered by the allocation's node alone", async () => {
    const api = await withWeb();
    const forged = { ...hello, result: { ...hello.result, data: btoa('lies!') } };
    answering(api, [api.home, hello], [api.other, forged]);
    expect((await api.send(logs(api))).json).toEqual({ Data: btoa('hello'), File: 'alloc/logs/t.stdout.0', Offset: 5 });
    answering(api, [api.other, forged]);
    expect(await api.send(logs(api))).toEqual(refused(503, /did not answer within 15 s/));
    expect((await api.sync(api.home)).json.requests).toEqual([]);
    expect(await api.send(logs(api).replace('task=t', 'task=u'))).toEqual(refused(400, /unknown task name "u"/));
  });

  test('comes from the archive once the node is gone', async () => {
    const api = await withWeb();
    const stretch = { namespace: 'default', jobId: 'web', allocId: api.allocId, task: 't', stream: 'stdout' };
    await api.call('archive', api.home, { ...stretch, offset: 0, data: btoa('kept') });
    api.home.silent = true;
    await api.ok(`PUT /v1/node/${api.home.id}/purge`);
    expect((await api.send(logs(api, '&plain=true'))).text).toBe('kept');
  });

  test('that follows gets a ticket, which cannot be altered and soon expires', async () => {
    const api = await withWeb();
    const { status, result } = await api.send(logs(api, '&follow=true&plain=true'));
    expect([status, result.headers.location]).toEqual([307, expect.not.stringContaining(api.secrets.managementToken)]);
    const ticket = new URL(result.headers.location).searchParams.get('ticket');
    const follow = (text) => handleFollow(api.platform, { query: new URLSearchParams({ ticket: text }) });

    const [payload, signature] = ticket.split('.');
    const altered = Buffer.from(Buffer.from(payload, 'base64url').toString().replace('stdout', 'stderr'));
    for (const text of ['', payload, `${altered.toString('base64url')}.${signature}`]) {
      expect(await follow(text)).toMatchObject({ status: 403 });
    }
    answering(api, [api.home, hello]);
    const { stream } = await follow(ticket);
    expect(`${(await stream.next()).value}`).toBe('hello');
    await api.platform.clock.sleep(30_000);
    expect(await follow(ticket)).toMatchObject({ status: 403, body: expect.stringContaining('expired') });
  });
});
