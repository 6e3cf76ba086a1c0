import { describe, expect, test } from 'vitest';
import { ROUTES } from '../../src/api/routes.ts';
import { authenticate } from '../../src/control/access/tokens.ts';
import { NO_ROLLOUT } from '../control/fixtures.ts';
import { mounting, volumesForTest } from '../control/volume-world.ts';
import '../identity/quick-keys.ts';
import { crashing } from '../notifications/listeners.ts';
import { apiForTest, refused, submission } from './api.ts';

/** In the names of all that belongs to the job which the token does not hold. */
const MARK = 'classified';
const EVERYTHING = 'policy = "write"\ncapabilities = ["alloc-node-exec"]';
const ruleFor = (job, body = EVERYTHING) => `namespace "default" {\n  job "${job}" {\n${body}\n}\n}`;
const CLUSTER_READS = 'node { policy = "read" }\nnode_pool "*" { policy = "read" }';
const serving = (Name) => ({ Services: [{ Name, Provider: 'nomad' }] });

/** Two jobs side by side, each with a service, a deployment and a run that has ended. */
async function neighbours() {
  const api = await volumesForTest({ acl: true, logsEvents: true });
  const agent = await api.addHost();
  agent.onStart = ({ jobId }) => ({
    status: 'running',
    healthy: true,
    services: ['shared', jobId].map((name) => ({
      id: name,
      name,
      address: '::1',
      port: 80,
      tags: [jobId],
      meta: {},
      passing: true,
    })),
  });
  const idsOf = async (job) => {
    await api.run(job);
    const { EvalID: evaluation } = await api.run(job, { image: 'two' });
    const [{ id: allocation, deploymentId: deployment }] = await api.world.live(job);
    return { job, evaluation, allocation, deployment };
  };
  const [own, other] = [await idsOf('shop-web'), await idsOf(MARK)];
  await api.world.pass(5000);

  /** A request for a route, aimed at one of the jobs. */
  function request({ method, path }, ids, query = '') {
    const named = {
      '/node/pool/': 'default',
      '/node/': agent.id,
      '/namespace/': 'default',
      '/volume/': 'disk',
      '/notification/': ids.notification,
      '/client/fs/': ids.allocation,
      '/deployment/': ids.deployment,
      '/evaluation/': ids.evaluation,
      '/allocation/': ids.allocation,
      '/service/': method === 'DELETE' ? `${ids.job}/${ids.allocation}-${ids.job}` : 'shared',
    };
    const [, id = ids.job] = Object.entries(named).find(([kind]) => path.includes(kind)) ?? [];
    const topics = ['Job', 'Allocation', 'Evaluation', 'Deployment', 'Service']
      .map((topic) => `&topic=${topic}`)
      .join('');
    const line = `${method} ${path.replace(/[:*]id/, id)}?task=t&type=stdout&version=0&node_id=${agent.id}${topics}${query}`;
    const body = { ...submission(ids.job), JobHCL: 'job "a" {}', Jobs: [own, other].map(({ job }) => ({ ID: job })) };
    return [line, method === 'PUT' ? body : undefined] as const;
  }
  return { ...api, agent, own, other, request };
}

const lineOf = ({ method, path }) => `${method} ${path}`;
const API = ROUTES.filter(({ path }) => /^\/(drover\/)?v1\//.test(path));
const READS = API.filter(
  ({ method, path }) => (method === 'GET' || /search|statuses/.test(path)) && !path.includes('/client/'),
);

describe('a token for named jobs, on every route', () => {
  test("is shown nothing of another job, and changes nothing of it, but is shown all that the namespace's token is of its own", async () => {
    const api = await neighbours();
    const limited = { token: await api.tokenWith(ruleFor('shop-*'), CLUSTER_READS) };
    const whole = { token: await api.tokenWith(`namespace "default" {\n${EVERYTHING}\n}`, CLUSTER_READS) };
    const secrets = Object.values(api.other);
    const before = JSON.stringify(await api.world.view(MARK));
    const wrong = [];
    for (const route of API) {
      for (const query of ['', '&namespace=*', `&job=${MARK}`]) {
        const [line, body] = api.request(route, api.other, query);
        const { status, text } = await api.send(line, body, limited);
        if (status === 500 || secrets.some((secret) => text.includes(secret))) wrong.push(`${line}: ${status} ${text}`);
        const aim = route.path === '/v1/jobs' && body ? body.Job.ID : line.split('?')[0];
        const isAimed = secrets.some((secret) => aim.includes(secret));
        if (isAimed && query === '' && status < 400) wrong.push(`${line} is answered`);
      }
    }
    await api.world.settle();
    expect(JSON.stringify(await api.world.view(MARK))).toBe(before);

    let shown = 0;
    for (const route of READS) {
      const ask = async (sending) =>
        (await api.send(...api.request(route, api.own), sending)).text.includes(api.own.job);
      const [toWhole, toLimited] = [await ask(whole), await ask(limited)];
      if (toWhole) shown++;
      if (toWhole && !toLimited) wrong.push(`${lineOf(route)} hides the token's own job`);
    }
    expect(wrong).toEqual([]);
    expect(shown).toBeGreaterThan(35);
  });

  test("is shown nothing of another job's crashes, launches, waits or drain", async () => {
    const api = await neighbours();
    const { world, agent, run, ok, get } = api;
    await api.create('disk');
    await run(`${MARK}-db`, { ...mounting('disk'), ...NO_ROLLOUT });
    await run(`${MARK}-huge`, { memory: 1e6 });
    await run(`${MARK}-report`, {}, { Type: 'batch', ParameterizedJob: {} });
    await ok(`PUT /v1/job/${MARK}-report/dispatch`, {});
    await world.pass(30_000);
    for (const { allocId, jobId } of agent.running)
      if (jobId.startsWith(MARK)) agent.report(allocId, { tasks: [crashing(world.now, 3, { state: 'running' })] });
    await world.pass(2000);
    agent.slowToExit = true;
    await ok(`PUT /v1/node/${agent.id}/drain`, { DrainSpec: { Deadline: 3600e9 } });
    await world.pass(30_000);
    const [{ ID: notification }] = await get(`/drover/v1/notifications?job=${MARK}-db`);

    const volumes = 'namespace "default" { capabilities = ["csi-read-volume", "csi-list-volume"] }';
    const limited = { token: await api.tokenWith(ruleFor('shop-*'), CLUSTER_READS, volumes) };
    const whole = { token: await api.tokenWith(`namespace "default" {\n${EVERYTHING}\n}`, CLUSTER_READS) };
    const telling = async (sending) => {
      const paths = [];
      for (const route of READS) {
        const { text } = await api.send(...api.request(route, { ...api.own, notification }), sending);
        if (text.includes(MARK)) paths.push(route.path);
      }
      return paths;
    };
    // Whoever is granted a volume is told which job holds it, and no more.
    expect(await telling(limited)).toEqual(['/v1/volume/csi/:id']);
    const { Holders, ...volume } = await get('/v1/volume/csi/disk', limited);
    expect([Holders.length, JSON.stringify(volume).includes(MARK)]).toEqual([1, false]);
    const newer = ['audit', 'runs', 'events', 'timeline', 'notifications', 'notification/:id', 'usage/tasks'];
    expect(await telling(whole)).toEqual(
      expect.arrayContaining([
        ...[...newer, 'node/:id/why', 'node/:id/forecast'].map((path) => `/drover/v1/${path}`),
        ...['/v1/metrics', '/v1/search', '/v1/volume/csi/:id'],
      ]),
    );
  });

  test("may do to its own job whatever the namespace's token may", async () => {
    const api = await neighbours();
    const limited = { token: await api.tokenWith(ruleFor('shop-*')) };
    const { permissions } = await authenticate(
      api.platform,
      await api.tokenWith(`namespace "default" {\n${EVERYTHING}\n}`),
    );
    const open = API.filter(
      ({ requirement }) => requirement.scope !== 'cluster' && requirement.allows(permissions, 'default', 'a'),
    );
    const denied = [];
    for (const route of open.toSorted((a, b) => Number(a.method === 'DELETE') - Number(b.method === 'DELETE'))) {
      if ((await api.send(...api.request(route, api.own), limited)).status === 403) denied.push(lineOf(route));
    }
    // These belong to the namespace, and to no job.
    expect(denied.filter((line) => !/volume|\/vars?\b/.test(line))).toEqual(['GET /drover/v1/service/*id/bindings']);
  });
});

describe('a rule for jobs', () => {
  test("covers a parent's launches, and no other job's, whatever their IDs hold", async () => {
    const { run, ok, send, tokenWith } = await apiForTest({ acl: true });
    const token = await tokenWith(ruleFor('*report*'));
    for (const id of ['report', 'payroll']) await run(id, {}, { Type: 'batch', ParameterizedJob: {} });
    const own = await ok('PUT /v1/job/report/dispatch', {}, { token });
    const other = await ok('PUT /v1/job/payroll/dispatch', { IdPrefixTemplate: 'report' });
    const listed = await ok('GET /v1/jobs', undefined, { token });
    expect(listed.map(({ ID }) => ID)).toEqual(['report', own.DispatchedJobID]);
    expect(await send(`GET /v1/job/${other.DispatchedJobID}`, undefined, { token })).toEqual(
      refused(403, /only for other jobs/),
    );
    // This job's tasks would read the variables of the group "report" of the job "payroll".
    expect((await send('PUT /v1/jobs', submission('payroll/report'), { token })).status).toBe(403);
  });

  test("adds to the namespace's rule, job by job, and gives way to its deny", async () => {
    const { run, get, send, tokenWith } = await apiForTest({ acl: true });
    for (const id of ['a', 'b']) await run(id, NO_ROLLOUT);
    const rules = ['namespace "default" { policy = "read" }', ruleFor('a', 'capabilities = ["deregister-job"]')];
    const token = await tokenWith(...rules);
    const stop = async (path, token) => (await send(`DELETE /v1/job/${path}`, undefined, { token })).status;
    expect(await get('/v1/jobs', { token })).toHaveLength(2);
    const actions = async (job) => (await get(`/drover/v1/overview/allowed?job=${job}`, { token })).Actions;
    expect([await actions('a'), await actions('b')]).toEqual([['stop'], []]);
    expect(await stop('a', await tokenWith(...rules, 'namespace "default" { policy = "deny" }'))).toBe(403);
    expect([await stop('b', token), await stop('a?purge=true', token), await stop('a', token)]).toEqual([
      403, 403, 200,
    ]);
  });

  test("goes by the job in a tag's path, and not by the tag", async () => {
    const { run, send, tokenWith } = await apiForTest({ acl: true });
    for (const id of ['shop', 'payroll']) await run(id, NO_ROLLOUT);
    const token = await tokenWith(ruleFor('shop'), ruleFor('*/*/canary'));
    const statuses = async (job) => [
      (await send(`PUT /v1/job/${job}/versions/canary/tag`, {}, { token })).status,
      (await send(`DELETE /v1/job/${job}/versions/canary/tag`, undefined, { token })).status,
    ];
    expect(await statuses('payroll')).toEqual([403, 403]);
    expect((await send('PUT /v1/job/shop/versions/golden/tag', {}, { token })).status).toBe(200);
    expect(await statuses('shop')).toEqual([200, 200]);
  });

  test("cannot take another job's service name", async () => {
    const { run, send, tokenWith } = await apiForTest({ acl: true });
    const token = await tokenWith(ruleFor('shop', 'policy = "write"\nservices = ["cart-*"]'));
    const submit = (name) => send('PUT /v1/jobs', submission('shop', serving(name)), { token });
    for (const name of ['shop', 'cart-v2', 'cart-${NOMAD_META_x}']) expect((await submit(name)).status).toBe(200);
    for (const name of ['payments', '${NOMAD_META_x}'])
      expect(await submit(name)).toEqual(refused(403, /does not allow the service/));
    await run('shop', serving('storefront'));
    expect((await submit('storefront')).status).toBe(200);
  });

  test.each([
    ['policy = "deny"', /only grants/],
    ['', /grants nothing/],
    ['capabilities = ["csi-mount-volume"]', /unknown capability/],
    ['policy = "read"\nservices = "a"', /services must be a list/],
    ['policy = "read"\nvariables {}', /unknown key "variables"/],
  ])('with %j is refused', async (body, cause) => {
    const { send } = await apiForTest({ acl: true });
    expect(await send('PUT /v1/acl/policy/p', { Rules: ruleFor('a', body) })).toEqual(refused(400, cause));
  });
});
