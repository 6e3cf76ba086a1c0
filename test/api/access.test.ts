import { describe, expect, test } from 'vitest';
import { ensureConsole } from '../../scripts/bundles.ts';
import { ROUTES } from '../../src/api/routes.ts';
import { HOUR, MINUTE } from '../control/fixtures.ts';
import '../identity/quick-keys.ts';
import { apiForTest, refused, submission } from './api.ts';

await ensureConsole();

const READER = `
  namespace "default" {
    policy = "read"
    variables {
      path "*" { capabilities = ["read"] }
    }
  }
  node_pool "*" { policy = "read" }
  node { policy = "read" }
  agent { policy = "read" }
  operator { policy = "read" }`;

const writerOf = (namespace) => `
  namespace "${namespace}" {
    policy = "write"
    variables {
      path "*" { capabilities = ["read", "write", "destroy"] }
    }
  }`;

/** In the names of all that the walk aims at, and so never in a reply to a stranger. */
const MARK = 'classified';

/**
 * The least that each route takes, for the namespace `default`. It is written out, and not read from the routes, so
 * that a change of anyone's rights has to be made twice.
 */
const LEAST = {
  nothing: [
    'GET /v1/agent/health / /ui /ui/ /ui/*id /ui/assets/*id',
    'GET /v1/acl/auth-methods',
    'GET /.well-known/openid-configuration /.well-known/jwks.json',
    'PUT /v1/acl/bootstrap /v1/acl/login /v1/acl/oidc/auth-url /v1/acl/oidc/complete-auth',
  ],
  'any token': [
    'GET /v1/regions /v1/status/leader /v1/status/peers /v1/metrics /v1/namespaces /v1/node/pools',
    'GET /v1/acl/policies /v1/acl/roles /v1/acl/policy/self /v1/acl/token/self /drover/v1/overview/allowed',
    'GET /v1/quotas /v1/quota-usages',
    'GET /drover/v1/timeline',
    'PUT /v1/search',
    'GET /v1/plugins /v1/plugin/csi/:id',
  ],
  // These name no namespace, so any namespace's rights will do.
  'any reader': [
    'PUT /v1/jobs/parse /v1/validate/job',
    'GET /drover/v1/notifications /drover/v1/notification/:id',
    'GET /drover/v1/audit',
  ],
  reader: [
    'GET /v1/jobs /v1/job/*id /v1/job/*id/summary /v1/job/*id/versions /v1/job/*id/submission /v1/job/*id/scale',
    'GET /v1/job/*id/allocations /v1/job/*id/evaluations /v1/job/*id/deployments /v1/job/*id/deployment',
    'GET /v1/job/*id/actions /drover/v1/job/*id/dependencies',
    'GET /v1/job/*id/services /v1/services /v1/service/*id /v1/vars /v1/var/*id /v1/namespace/:id',
    'GET /v1/allocations /v1/allocation/:id /v1/allocation/:id/checks /v1/allocation/:id/services',
    'GET /drover/v1/service/*id/bindings /v1/jobs/statuses /v1/evaluations/count',
    'PUT /v1/jobs/statuses',
    'GET /v1/client/allocation/:id/checks /v1/client/allocation/:id/stats /drover/v1/job/*id/why',
    'GET /v1/evaluations /v1/evaluation/:id /v1/evaluation/:id/allocations',
    'GET /v1/deployments /v1/deployment/:id /v1/deployment/allocations/:id',
    'GET /drover/v1/usage/tasks /drover/v1/usage/job/*id /drover/v1/usage/allocation/:id',
    'GET /drover/v1/overview/jobs /drover/v1/overview/job/*id /drover/v1/timeline/job/*id',
    'GET /drover/v1/overview/services /drover/v1/overview/service/*id',
    'GET /drover/v1/var/versions/*id /drover/v1/namespaces/usage /v1/quota/:id /v1/quota/usage/:id',
    'GET /v1/volumes /v1/volume/csi/:id /v1/volumes/snapshot /v1/volumes/external',
    'GET /drover/v1/job/*id/queue',
    'GET /drover/v1/runs /drover/v1/job/*id/runs /drover/v1/job/*id/outcome /drover/v1/allocation/:id/why',
  ],
  'cluster reader': [
    'GET /v1/nodes /v1/node/:id /v1/node/:id/allocations /v1/client/stats /v1/client/metadata',
    'GET /v1/node/pool/:id /v1/node/pool/:id/nodes /v1/node/pool/:id/jobs',
    'GET /drover/v1/usage/nodes /drover/v1/usage/node/:id',
    'GET /drover/v1/overview/nodes /drover/v1/overview/node/:id /drover/v1/node/:id/why /drover/v1/node/:id/forecast',
    'GET /v1/agent/members /v1/agent/self /v1/operator/scheduler/configuration /drover/v1/check',
    'GET /drover/v1/identity/keys',
    'GET /v1/operator/keyring/keys /drover/v1/pipeline /drover/v1/bindings',
  ],
  writer: [
    'PUT /v1/jobs /v1/job/*id /v1/job/*id/plan /v1/job/*id/scale /v1/job/*id/revert /v1/job/*id/stable',
    'DELETE /drover/v1/job/*id/queue',
    'PUT /v1/job/*id/tag /drover/v1/job/*id/retry /drover/v1/job/*id/pause /drover/v1/job/*id/resume',
    'PUT /v1/job/*id/evaluate /v1/job/*id/dispatch /v1/job/*id/periodic/force /v1/var/*id /v1/allocation/:id/stop',
    'PUT /v1/deployment/promote/:id /v1/deployment/fail/:id /v1/deployment/pause/:id',
    'PUT /v1/deployment/allocation-health/:id /v1/client/allocation/:id/signal /v1/client/allocation/:id/restart',
    'GET /v1/client/fs/logs/:id /v1/client/fs/cat/:id /v1/client/fs/readat/:id /v1/client/fs/stream/:id',
    'GET /drover/v1/job/*id/logs /drover/v1/job/*id/log-parts',
    'PUT /drover/v1/allocation/:id/exec',
    'GET /v1/client/fs/ls/:id /v1/client/fs/stat/:id',
    'PUT /drover/v1/var/items/*id /drover/v1/var/revert/*id',
    'DELETE /v1/service/*id',
    'PUT /v1/volume/csi/:id /v1/volume/csi/:id/create /v1/volumes/snapshot',
    'DELETE /v1/volume/csi/:id /v1/volume/csi/:id/delete /v1/volume/csi/:id/detach /v1/volumes/snapshot',
    'DELETE /v1/var/*id /v1/job/*id /v1/job/*id/tag',
  ],
  administrator: [
    'PUT /v1/node/:id/eligibility /v1/node/:id/drain /v1/node/:id/purge /drover/v1/node/:id/revoke /v1/client/metadata',
    'PUT /v1/node/pools /v1/node/pool/:id /v1/namespace /v1/namespace/:id /v1/operator/scheduler/configuration',
    'PUT /v1/system/gc /v1/system/reconcile/summaries /v1/acl/policy/:id /v1/acl/token /v1/acl/token/:id',
    'PUT /v1/operator/keyring/rotate /drover/v1/pipeline/tracer /drover/v1/pipeline/blob',
    'DELETE /v1/evaluations /v1/operator/keyring/key/:id',
    'PUT /drover/v1/notifications/test /drover/v1/webhook',
    'GET /drover/v1/webhook',
    'DELETE /drover/v1/webhook',
    'PUT /drover/v1/identity/rotate /v1/quota /v1/quota/:id',
    'DELETE /v1/quota/:id',
    'DELETE /drover/v1/allocation/:id/logs',
    'GET /drover/v1/strays',
    'PUT /drover/v1/strays/plan /drover/v1/strays/adopt /drover/v1/strays/stop',
    'DELETE /drover/v1/identity/key/:id',
    'GET /v1/acl/tokens /v1/acl/token/:id /v1/acl/policy/:id',
    'GET /v1/acl/role/:id /v1/acl/role/name/:id /v1/acl/auth-method/:id /v1/acl/binding-rules /v1/acl/binding-rule/:id',
    'PUT /v1/acl/role /v1/acl/role/:id /v1/acl/auth-method /v1/acl/auth-method/:id',
    'PUT /v1/acl/binding-rule /v1/acl/binding-rule/:id',
    'DELETE /v1/acl/role/:id /v1/acl/auth-method/:id /v1/acl/binding-rule/:id',
    'PUT /drover/v1/node/pool/:id/join-token',
    'GET /drover/v1/snapshot',
    'PUT /drover/v1/snapshot/plan /drover/v1/snapshot/load',
    // This asks for every topic. events.test.ts has what each one takes.
    'GET /drover/v1/events',
    'DELETE /v1/node/pool/:id /v1/namespace/:id /v1/acl/policy/:id /v1/acl/token/:id',
  ],
};

const LEVELS = new Map(
  Object.entries(LEAST).flatMap(([level, rows]) =>
    rows.flatMap((row) => {
      const [method, ...paths] = row.split(' ');
      return paths.map((path) => [`${method} ${path}`, level]);
    }),
  ),
);

/** A cluster with one of everything in `default`, and a request for each route that aims at it. */
async function targets() {
  const api = await apiForTest({ acl: true });
  const agent = await api.world.addNode();
  await api.ok('PUT /v1/namespace/other', {});
  await api.ok(`PUT /v1/quota/${MARK}`, {});
  await api.ok('PUT /v1/namespace/default', { Quota: MARK });
  await api.ok(`PUT /v1/var/${MARK}`, { Items: { k: MARK } });
  await api.ok(`PUT /v1/acl/policy/${MARK}`, { Rules: READER });
  await api.ok('PUT /v1/acl/role', { Name: MARK, Policies: [{ Name: MARK }] });
  const { AccessorID } = await api.ok('PUT /v1/acl/token', { Name: MARK, Type: 'management' });
  const { EvalID } = await api.run(MARK);
  const [{ ID: allocation }] = await api.get('/v1/allocations');
  const [{ ID: deployment }] = await api.get('/v1/deployments');
  const ids = { 'node/pool': 'default', namespace: 'default', 'acl/token': AccessorID, 'client/fs': allocation };
  const more = { deployment, evaluation: EvalID, allocation, node: agent.id };
  const request = (line) => {
    const [, id = MARK] = Object.entries({ ...ids, ...more }).find(([kind]) => line.includes(`/${kind}/`)) ?? [];
    const query = `node_id=${agent.id}&task=t&type=stdout&version=0`;
    const body = { ...submission(MARK), JobHCL: 'job "a" {}', Items: { k: 'v' } };
    return [`${line.replace(/[:*]id/, id)}?${query}`, line.startsWith('PUT') ? body : undefined];
  };
  return { ...api, agent, request };
}

describe('the walk of all routes', () => {
  test('leaves none out', () => {
    expect([...LEVELS.keys()].sort()).toEqual(ROUTES.map(({ method, path }) => `${method} ${path}`).sort());
  });

  const ANY = ['nothing', 'any token'];
  test.each([
    ['no token', () => undefined, ['nothing']],
    ['an unknown token', () => 'guess', ['nothing']],
    ["a node's secret", ({ agent }) => agent.secret, ['nothing']],
    ['the join token', ({ secrets }) => secrets.joinToken, ['nothing']],
    ['a token whose policy grants nothing', ({ tokenWith }) => tokenWith('node { policy = "deny" }'), ANY],
    ["another namespace's token", ({ tokenWith }) => tokenWith(writerOf('other')), [...ANY, 'any reader']],
    ['a read-only token', ({ tokenWith }) => tokenWith(READER), [...ANY, 'any reader', 'reader', 'cluster reader']],
    [
      "the namespace's token",
      ({ tokenWith }) => tokenWith(writerOf('default')),
      [...ANY, 'any reader', 'reader', 'writer'],
    ],
  ])('with %s reaches only what it should', async (_, tokenOf, levels) => {
    const api = await targets();
    const token = await tokenOf(api);
    const wrong = [];
    const writes = await api.writesOf(async () => {
      for (const [line] of [...LEVELS].filter(([, level]) => !levels.includes(level))) {
        const { status, text } = await api.send(...api.request(line), { token });
        if (status !== 403 || !text.startsWith('Permission denied')) wrong.push(`${line}: ${status} ${text}`);
      }
    });
    for (const [line] of [...LEVELS].filter(([, level]) => levels.includes(level))) {
      const { status, text } = await api.send(...api.request(line), { token });
      if (status === 403 || status === 500) wrong.push(`${line}: ${status} ${text}`);
    }
    expect({ wrong, writes }).toEqual({ wrong: [], writes: 0 });
  });

  test("shows nothing of a namespace to another's token, whichever namespace it asks for", async () => {
    const api = await targets();
    const token = await api.tokenWith(writerOf('other'), READER.replace('"default"', '"other"'));
    for (const line of [...LEVELS.keys()].filter((each) => /^GET|search/.test(each))) {
      for (const namespace of ['*', 'other', 'default']) {
        const [path, body] = api.request(line);
        const { text } = await api.send(`${path}&namespace=${namespace}`, body, { token });
        expect(text, `${line} in ${namespace}`).not.toContain(MARK);
      }
    }
  });
});

describe('a policy', () => {
  const status = async ({ send }, token, line, body?) => (await send(line, body, { token })).status;

  test('goes by the closest rule, and among equals by deny', async () => {
    const api = await apiForTest({ acl: true });
    const token = await api.tokenWith(
      'namespace "*" { policy = "read" }\nnamespace "prod-*" { policy = "deny" }\nnamespace "prod-web" { policy = "read" }',
      'namespace "prod-*" { policy = "write" }',
    );
    const lists = ['dev', 'prod-db', 'prod-web'].map((name) => status(api, token, `GET /v1/jobs?namespace=${name}`));
    expect(await Promise.all(lists)).toEqual([200, 403, 200]);
  });

  test('is judged in the namespace that the job goes to', async () => {
    const api = await apiForTest({ acl: true });
    await api.ok('PUT /v1/namespace/other', {});
    const token = await api.tokenWith(writerOf('other'));
    const inDefault = submission('a', {}, { Namespace: 'default' });
    expect(await status(api, token, 'PUT /v1/jobs', inDefault)).toBe(403);
    expect(await status(api, token, 'PUT /v1/jobs?namespace=other', inDefault)).toBe(200);
    expect(await api.get('/v1/jobs?namespace=*')).toMatchObject([{ Namespace: 'other' }]);
  });

  test('parts stopping from purging, and guards host volumes', async () => {
    const api = await apiForTest({ acl: true });
    const token = await api.tokenWith(
      'namespace "default" { capabilities = ["register-job", "deregister-job"] }\nhost_volume "certs" { policy = "read" }',
    );
    const mounting = (ReadOnly) =>
      submission('a', { Volumes: { v: { Name: 'v', Type: 'host', Source: 'certs', ReadOnly } } });
    expect(await api.send('PUT /v1/jobs', mounting(false), { token })).toEqual(refused(403, /mount-readwrite/));
    expect(await status(api, token, 'PUT /v1/jobs', mounting(true))).toBe(200);
    expect(await status(api, token, 'DELETE /v1/job/a?purge=true')).toBe(403);
    expect(await status(api, token, 'DELETE /v1/job/a')).toBe(200);
  });

  test('guards variables by path, also in lists and in conflicts', async () => {
    const api = await apiForTest({ acl: true });
    for (const path of ['app/a', 'app/key', 'drop', 'other'])
      await api.ok(`PUT /v1/var/${path}`, { Items: { k: MARK } });
    const token = await api.tokenWith(`namespace "default" {
      variables {
        path "app/*" { capabilities = ["read"] }
        path "app/key" { capabilities = ["deny"] }
        path "drop" { capabilities = ["write"] }
      }
    }`);
    expect(await api.get('/v1/vars', { token })).toMatchObject([{ Path: 'app/a' }]);
    expect(await status(api, token, 'GET /v1/var/app/key')).toBe(403);
    expect(await status(api, token, 'DELETE /v1/var/drop')).toBe(403);
    const conflict = await api.send('PUT /v1/var/drop?cas=0', { Items: { k: 'v' } }, { token });
    expect([conflict.status, conflict.json.Items]).toEqual([409, undefined]);
  });

  test("without read-logs is not shown the end of a task's standard error", async () => {
    const api = await apiForTest({ acl: true });
    const agent = await api.world.addNode();
    await api.run('web');
    const [{ ID }] = await api.get('/v1/allocations');
    const task = { name: 't', state: 'pending', failed: false, restarts: 1, events: [], stderrTail: MARK };
    agent.report(ID, { tasks: [task] });
    await api.world.settle();
    const token = await api.tokenWith(READER);
    for (const path of [`allocation/${ID}`, 'job/web/allocations', `node/${agent.id}/allocations`]) {
      expect(JSON.stringify(await api.get(`/v1/${path}`)), path).toContain(MARK);
      expect(JSON.stringify(await api.get(`/v1/${path}`, { token })), path).not.toContain(MARK);
    }
  });

  test.each([
    ['namespace "a" {', /Rules:1:\d+/],
    ['namespace "a" {\n  polcy = "deny"\n}', /Rules:2:3.*unknown key "polcy".*policy/s],
    ['namespace "a" { policy = "admin" }', /policy must be one of read, write, scale, deny/],
    ['namespace "a" { capabilities = ["read-jobs"] }', /unknown capability "read-jobs".*read-job/],
    ['nodes { policy = "read" }', /unknown key "nodes"/],
  ])('with a mistake is refused (%#)', async (Rules, cause) => {
    const { send, get } = await apiForTest({ acl: true });
    expect(await send('PUT /v1/acl/policy/p', { Rules })).toEqual(refused(400, cause));
    expect(await get('/v1/acl/policies')).toEqual([]);
  });

  test('may be JSON, and may name rights to what Drover lacks', async () => {
    const api = await apiForTest({ acl: true });
    const rules = {
      namespace: { default: { capabilities: ['list-jobs', 'csi-list-volume'] } },
      plugin: { policy: 'read' },
    };
    expect(await status(api, await api.tokenWith(JSON.stringify(rules)), 'GET /v1/jobs')).toBe(200);
  });
});

describe('a token', () => {
  test('stops working when it expires, which no update can put off', async () => {
    const { ok, send, world } = await apiForTest({ acl: true });
    const { SecretID: token, AccessorID } = await ok('PUT /v1/acl/token', {
      Type: 'management',
      ExpirationTTL: '1h0m0s',
    });
    const later = { Type: 'management', ExpirationTime: new Date(world.now + 2 * HOUR).toISOString() };
    expect(await send(`PUT /v1/acl/token/${AccessorID}`, later, { token })).toEqual(refused(400, /cannot change/));
    await ok(`PUT /v1/acl/token/${AccessorID}`, { Type: 'management', Name: 'renamed' });
    await world.outage(HOUR - MINUTE);
    expect((await send('GET /v1/jobs', undefined, { token })).status).toBe(200);
    await world.outage(MINUTE);
    expect(await send('GET /v1/jobs', undefined, { token })).toEqual(refused(403, 'ACL token expired'));
  });

  test('follows a change of its policy, and its own deletion, with the next request', async () => {
    const { ok, get, send, tokenWith } = await apiForTest({ acl: true });
    const token = await tokenWith(READER);
    const asBearer = () =>
      send('GET /v1/nodes', undefined, { token: '', headers: { authorization: `Bearer ${token}` } });
    expect((await asBearer()).status).toBe(200);
    const { AccessorID, Policies } = await get('/v1/acl/token/self', { token });
    await ok(`PUT /v1/acl/policy/${Policies[0]}`, { Rules: 'node { policy = "deny" }' });
    expect(await asBearer()).toEqual(refused(403, 'needs node:read'));
    await ok(`DELETE /v1/acl/token/${AccessorID}`);
    expect(await asBearer()).toEqual(refused(403, 'ACL token not found'));
  });

  test.each([
    [{ Type: 'client' }, /needs a policy/],
    [{ Type: 'management', Policies: ['p'] }, /takes no policy/],
    [{ Type: 'root' }, /^Type: /],
    [{ Type: 'management', ExpirationTTL: 'soon' }, /^ExpirationTTL: /],
    [{ Type: 'management', ExpirationTime: '2001-01-01T00:00:00Z' }, /already passed/],
    [{ Type: 'client', Roles: [{ Name: 'r' }] }, /^Roles: /],
  ])('is not made from %j', async (body, cause) => {
    const { send } = await apiForTest({ acl: true });
    expect(await send('PUT /v1/acl/token', body)).toEqual(refused(400, cause));
  });

  test("that is the deployment's cannot be deleted, and none is made where none is checked", async () => {
    const { get, send } = await apiForTest({ acl: true });
    const { AccessorID } = await get('/v1/acl/token/self');
    expect(await send(`DELETE /v1/acl/token/${AccessorID}`)).toEqual(refused(400, /where its secret is kept/));
    const open = await apiForTest();
    expect(await open.send('PUT /v1/acl/token', { Type: 'management' })).toEqual(refused(400, /--acl/));
  });
});

describe('a secret', () => {
  test('of a token or a node is never stored in plain text, nor listed', async () => {
    const { platform, send, secrets, world, get } = await apiForTest({ acl: true });
    const written = [];
    const write = platform.table.write.bind(platform.table);
    platform.table.write = (operations) => write(operations).then(() => void written.push(operations));
    const { secret, id } = await world.addNode();
    const { SecretID, AccessorID } = (await send('PUT /v1/acl/token', { Type: 'management' })).json;
    const shown = [await get('/v1/acl/tokens'), await get(`/v1/node/${id}`)];
    const all = JSON.stringify([written, shown]);
    expect(all).toContain(AccessorID);
    for (const each of [SecretID, secret, ...Object.values(secrets)]) expect(all).not.toContain(each);
  });

  test('is in no error and no log line, even when the request is bad or the table fails', async () => {
    const { platform, send, secrets, logged } = await apiForTest({ acl: true });
    const replies = [
      await send('GET /v1/jobs', undefined, { token: MARK }),
      await send('PUT /v1/var/a', `{"Items": {"k": ${MARK}}}`),
      await send('PUT /v1/var/a', { Items: { k: [MARK] } }),
      await send('PUT /v1/var/a.b', { Items: { k: MARK } }),
      await send('POST /agent/v1/join', { secret: MARK }, { token: secrets.joinToken }),
    ];
    const { write } = platform.table;
    platform.table.write = () => Promise.reject(new Error('the table is away'));
    replies.push(await send('PUT /v1/var/a', { Items: { k: MARK } }));
    platform.table.write = write;
    expect(replies.map(({ status }) => status)).toEqual([403, 400, 400, 400, 400, 500]);
    expect(replies.at(-1).text).not.toContain('away');
    expect(logged.join()).toContain('the table is away');
    const said = [...logged, ...replies.map(({ text }) => text)].join();
    for (const each of [MARK, ...Object.values(secrets)]) expect(said).not.toContain(each);
  });
});
