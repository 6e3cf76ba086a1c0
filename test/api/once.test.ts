import { randomUUID } from 'node:crypto';
import { describe, expect, test, vi } from 'vitest';
import { ROUTES } from '../../src/api/routes.ts';
import { ensureKeyring } from '../../src/control/encryption/keyring.ts';
import { RECEIPT_LIFE_MS, sweepReceipts } from '../../src/control/load/receipts.ts';
import * as relay from '../../src/control/relay/relay.ts';
import { Contended } from '../../src/platform/table.ts';
import { unpack } from '../../src/store/core/record.ts';
import { readSomeReceipts } from '../../src/store/receipts.ts';
import { jobOf } from '../control/fixtures.ts';
import { mounting, volumeBody, volumesForTest, ZONE } from '../control/volume-world.ts';
import { REDIRECT, scriptedProvider, settingsOf } from '../login/provider.ts';
import { apiForTest, refused, submission } from './api.ts';

const keyed = (name = 'first') => ({ headers: { 'idempotency-key': name.padEnd(16, '.') } });
const receiptsOf = async ({ platform }) => (await platform.leases.query({ partition: 'receipts' })).items;

/** Goes wherever a request can hold a secret. No audit entry may. */
const SECRET = 'hunter2';

/** These change no record, so they have nothing to do twice. */
const READ_ONLY = [
  'PUT /v1/jobs/parse',
  'PUT /v1/validate/job',
  'PUT /v1/job/*id/plan',
  'PUT /v1/search',
  'PUT /v1/jobs/statuses',
  'PUT /drover/v1/pipeline/blob',
  'PUT /drover/v1/strays/plan',
  'PUT /drover/v1/snapshot/plan',
  'PUT /v1/acl/bootstrap',
  'PUT /v1/acl/oidc/auth-url',
];

async function* loginWrites(api) {
  const provider = await scriptedProvider(api.platform.clock);
  const role = yield ['PUT /v1/acl/role', '', { Name: 'r', Policies: [{ Name: 'p' }] }];
  yield ['PUT /v1/acl/role/:id', role.ID, role];
  yield ['PUT /v1/acl/auth-method', '', settingsOf(provider, 'JWT')];
  const rule = yield ['PUT /v1/acl/binding-rule', '', { AuthMethod: 'idp', BindType: 'role', BindName: 'r' }];
  yield ['PUT /v1/acl/binding-rule/:id', rule.ID, rule];
  yield ['PUT /v1/acl/login', '', { AuthMethodName: 'idp', LoginToken: await provider.jwt() }];
  yield ['PUT /v1/acl/auth-method/:id', 'idp', settingsOf(provider, 'OIDC')];
  const attempt = { AuthMethodName: 'idp', RedirectURI: REDIRECT, ClientNonce: 'n'.repeat(20) };
  const { AuthURL } = await api.ok('PUT /v1/acl/oidc/auth-url', attempt);
  yield ['PUT /v1/acl/oidc/complete-auth', '', { ...attempt, ...provider.authorize(AuthURL) }];
  yield ['DELETE /v1/acl/binding-rule/:id', rule.ID];
  yield ['DELETE /v1/acl/auth-method/:id', 'idp'];
  yield ['DELETE /v1/acl/role/:id', role.ID];
}

async function* strayWrites(api, node) {
  const job = jobOf('lost', {}, { Meta: { password: SECRET } });
  const stray = { namespace: 'default', jobId: 'lost', incarnation: 'i', version: 0, group: 'g', ports: [] };
  const [kept, stopped] = [0, 1].map((index) => ({
    ...stray,
    allocId: randomUUID(),
    index,
    cpu: 1,
    memory: 1,
    disk: 1,
  }));
  node.strays = [kept, stopped];
  await node.sync();
  yield ['PUT /drover/v1/strays/stop', '', { IDs: [stopped.allocId] }];
  const answering = vi.spyOn(relay, 'askNode').mockResolvedValue(job);
  const { Digest } = await api.ok('PUT /drover/v1/strays/plan', { IDs: [kept.allocId] });
  yield ['PUT /drover/v1/strays/adopt', '', { IDs: [kept.allocId], Digest }];
  answering.mockRestore();
  node.strays = [];
  await node.sync();
}

async function* volumeWrites(api) {
  const { Volumes } = yield ['PUT /v1/volume/csi/:id/create', 'db', volumeBody('db', api.inZone(ZONE))];
  await api.world.pass(10_000);
  const { Snapshots } = yield ['PUT /v1/volumes/snapshot', '', { Snapshots: [{ SourceVolumeID: 'db', Name: SECRET }] }];
  yield ['DELETE /v1/volumes/snapshot', '', undefined, `?snapshot_id=${Snapshots[0].ID}`];
  yield ['DELETE /v1/volume/csi/:id', 'db'];
  yield ['PUT /v1/volume/csi/:id', 'db', volumeBody('db', { ExternalID: Volumes[0].ExternalID })];
  const host = await api.addHost();
  await api.run('db', mounting('db'));
  await api.world.cutOff(host);
  yield ['DELETE /v1/volume/csi/:id/detach', 'db', undefined, `?node=${host.id}`];
  await api.world.stop('db');
  await api.world.pass(20_000);
  yield ['DELETE /v1/volume/csi/:id/delete', 'db'];
}

/** Each write route, as a request that changes the cluster, in an order in which all of them do. */
async function* everyWrite(api, node) {
  const versioned = (version, group = {}) => submission('web', group, { Meta: { version, password: SECRET } });
  const canaried = (version, HealthCheck = 'task_states') => versioned(version, { Update: { Canary: 1, HealthCheck } });
  const deployment = async () => (await api.get('/v1/job/web/deployment')).ID;
  const allocation = () => node.running.find(({ jobId }) => jobId === 'web').allocId;

  yield ['PUT /v1/jobs', '', versioned('0')];
  yield ['PUT /v1/client/allocation/:id/signal', allocation(), { Signal: 'HUP' }];
  yield ['PUT /v1/client/allocation/:id/restart', allocation(), {}];
  api.platform.settings.relayUrl = 'ws://127.0.0.1:1/exec';
  yield ['PUT /drover/v1/allocation/:id/exec', allocation(), { Task: 't', Command: ['sh', SECRET] }];
  const instance = { id: 'i', name: 'web', address: '::1', port: 80, tags: [], meta: {}, passing: true };
  node.report(allocation(), { services: [instance] });
  await api.world.settle();
  yield ['DELETE /v1/service/*id', `web/${allocation()}-i`];
  const { EvalID } = yield ['PUT /v1/allocation/:id/stop', allocation()];
  yield ['DELETE /v1/evaluations', '', { EvalIDs: [EvalID] }];
  yield ['PUT /v1/job/*id', 'web', canaried('1')];
  await api.world.pass(30_000);
  yield ['PUT /v1/deployment/promote/:id', await deployment(), { All: true }];
  await api.ok('PUT /v1/jobs', canaried('2', 'manual'));
  yield ['PUT /v1/deployment/pause/:id', await deployment(), { Pause: true }];
  const canary = node.running.at(-1).allocId;
  yield ['PUT /v1/deployment/allocation-health/:id', await deployment(), { HealthyAllocationIDs: [canary] }];
  yield ['PUT /v1/deployment/fail/:id', await deployment(), {}];
  yield ['PUT /v1/job/*id/stable', 'web', { JobVersion: 2, Stable: true }];
  yield ['PUT /v1/job/*id/tag', 'web/versions/golden', {}];
  yield ['DELETE /v1/job/*id/tag', 'web/versions/golden'];
  yield ['PUT /v1/job/*id/evaluate', 'web', {}];
  yield ['PUT /v1/job/*id/scale', 'web', { Target: { Group: 'g' }, Count: 2, Message: SECRET }];
  yield ['PUT /v1/job/*id/revert', 'web', { JobVersion: 1 }];
  await api.run(
    'greet',
    {},
    { Type: 'batch', ParameterizedJob: { MetaOptional: ['key'] }, Meta: { drover_max_running: '1' } },
  );
  yield ['PUT /v1/job/*id/dispatch', 'greet', { Payload: btoa(SECRET), Meta: { key: SECRET } }];
  yield ['DELETE /drover/v1/job/*id/queue', 'greet'];
  await api.run('nightly', {}, { Type: 'batch', Periodic: { Specs: ['0 3 * * *'] } });
  yield ['PUT /v1/job/*id/periodic/force', 'nightly'];
  yield ['PUT /drover/v1/job/*id/pause', 'nightly'];
  yield ['PUT /drover/v1/job/*id/resume', 'nightly'];
  await api.run('sum', {}, { Type: 'batch' });
  await api.world.end((await api.world.live('sum'))[0], 'failed');
  yield ['PUT /drover/v1/job/*id/retry', 'sum'];
  yield ['DELETE /v1/job/*id', 'web'];
  yield ['PUT /v1/system/reconcile/summaries', ''];
  yield ['PUT /v1/system/gc', ''];
  yield ['DELETE /drover/v1/allocation/:id/logs', canary];
  yield ['PUT /drover/v1/pipeline/tracer', ''];
  yield ['PUT /drover/v1/webhook', '', { URL: `https://hooks.invalid/${SECRET}` }];
  yield ['DELETE /drover/v1/webhook', ''];
  yield ['PUT /drover/v1/notifications/test', ''];

  yield ['PUT /v1/var/*id', 'db', { Items: { [SECRET]: SECRET } }];
  yield ['PUT /drover/v1/var/items/*id', 'db', { Items: { k: SECRET } }];
  yield ['PUT /drover/v1/var/revert/*id', 'db', { Version: 1 }];
  yield ['DELETE /v1/var/*id', 'db'];
  const Value = { namespace: 'default', path: 'db', items: [['k', SECRET]] };
  const Entries = [{ Kind: 'variable', Name: 'default/db', Value, Index: 0 }];
  yield ['PUT /drover/v1/snapshot/load', '', { Source: 'snapshot', Entries }];
  await api.ok('DELETE /v1/var/db');
  const [{ KeyID }] = await api.get('/v1/operator/keyring/keys');
  yield ['PUT /v1/operator/keyring/rotate', ''];
  await api.world.pass(17 * 60_000);
  yield ['DELETE /v1/operator/keyring/key/:id', KeyID];
  const signingKey = yield ['PUT /drover/v1/identity/rotate', ''];
  yield ['DELETE /drover/v1/identity/key/:id', signingKey.KeyID];
  yield ['PUT /v1/operator/scheduler/configuration', '', { SchedulerAlgorithm: 'spread' }];
  yield ['PUT /v1/quota', '', { Name: 'q' }];
  yield ['PUT /v1/quota/:id', 'r', {}];
  yield ['DELETE /v1/quota/:id', 'r'];
  yield ['PUT /v1/namespace', '', { Name: 'a', Quota: 'q' }];
  yield ['PUT /v1/namespace/:id', 'b', {}];
  yield ['DELETE /v1/namespace/:id', 'a'];
  yield ['PUT /v1/node/pools', '', { Name: 'a' }];
  yield ['PUT /v1/node/pool/:id', 'b', { Name: 'b' }];
  yield ['PUT /drover/v1/node/pool/:id/join-token', 'a'];
  yield ['DELETE /v1/node/pool/:id', 'a'];
  yield ['PUT /v1/acl/policy/:id', 'p', { Rules: 'node { policy = "read" }' }];
  const { AccessorID } = yield ['PUT /v1/acl/token', '', { Type: 'client', Policies: ['p'] }];
  yield ['PUT /v1/acl/token/:id', AccessorID, { Name: 'renamed', Type: 'client', Policies: ['p'] }];
  yield ['DELETE /v1/acl/token/:id', AccessorID];
  yield* loginWrites(api);
  yield ['DELETE /v1/acl/policy/:id', 'p'];
  yield* strayWrites(api, node);
  yield* volumeWrites(api);
  yield ['PUT /v1/client/metadata', '', { NodeID: node.id, Meta: { a: SECRET } }];
  yield ['PUT /v1/node/:id/eligibility', node.id, { Eligibility: 'ineligible' }];
  yield ['PUT /v1/node/:id/drain', node.id, { DrainSpec: { Deadline: 3600e9 } }];
  node.silent = true;
  yield ['PUT /drover/v1/node/:id/revoke', node.id];
  yield ['PUT /v1/node/:id/purge', node.id];
}

/** The secrets that a request or its reply holds under a telling name. */
const secretsIn = (...messages) =>
  [...JSON.stringify(messages).matchAll(/"\w*(?:Secret|Token|Ticket)(?:ID)?":"([^"]{8,})"/g)].map(
    ([, secret]) => secret,
  );

/** What is wrong with the audit of one request, given each write that it made. */
function faultsOfAudit(writes, secrets) {
  const entriesOf = (operations) => operations.filter(({ item }) => item?.kind === 'audit');
  const entries = writes.flatMap(entriesOf);
  if (entries.length !== 1) return [`left ${entries.length} audit entries`];
  if (writes.find((each) => entriesOf(each).length > 0).length < 2)
    return ['wrote its audit entry apart from its change'];
  const entry = JSON.stringify(unpack(entries[0].item.data));
  return secrets.filter((secret) => entry.includes(secret)).map((secret) => `put ${secret} in the audit`);
}

test('every write route leaves one audit entry with no secret, and answers a repeat with its first reply alone', async () => {
  const api = await volumesForTest({ acl: true });
  const writes = everyWrite(api, await api.world.addNode());
  const [walked, wrong] = [[], []];
  for (let step = await writes.next(); !step.done; ) {
    const [pattern, id, body, query = ''] = step.value;
    const replies = [];
    const send = async () => replies.push(await api.send(pattern.replace(/[:*]id/, id) + query, body, keyed()));
    const write = vi.spyOn(api.platform.table, 'write');
    const units = [await api.writesOf(send)];
    const made = write.mock.calls.map(([operations]) => operations);
    write.mockRestore();
    const secrets = [
      SECRET,
      btoa(SECRET),
      api.secrets.managementToken,
      ...secretsIn(body, replies[0].status === 200 && replies[0].json),
    ];
    wrong.push(...faultsOfAudit(made, secrets).map((fault) => `${pattern} ${fault}`));
    await api.world.settle();
    units.push(await api.writesOf(send));
    const [first, second] = replies;
    if (units[0] === 0 || units[1] > 0) wrong.push(`${pattern} wrote ${units}: ${first.status} ${first.text}`);
    expect(second.result, pattern).toEqual(first.result);
    walked.push(pattern);
    step = await writes.next(first.status === 200 ? first.json : undefined);
  }
  expect(wrong).toEqual([]);
  const all = ROUTES.filter(({ method }) => method !== 'GET').map(({ method, path }) => `${method} ${path}`);
  expect([...walked, ...READ_ONLY].sort()).toEqual(all.sort());
});

describe('a write with a key', () => {
  const TOKEN = ['PUT /v1/acl/token', { Type: 'management' }];
  const tokensOf = async (api) => (await api.get('/v1/acl/tokens')).filter(({ Name }) => Name === '').length;

  test('is another request under another key, body or token', async () => {
    const api = await apiForTest({ acl: true });
    const { SecretID } = await api.ok(...TOKEN, keyed());
    await api.ok(...TOKEN, keyed('second'));
    await api.ok(TOKEN[0], { ...TOKEN[1], Name: '' }, keyed());
    await api.ok(...TOKEN, { ...keyed(), token: SecretID });
    expect(await tokensOf(api)).toBe(4);
    expect(await api.send(...TOKEN, { headers: { 'idempotency-key': '1' } })).toEqual(refused(400, 'Idempotency-Key'));
  });

  test('is carried out once when two tries meet', async () => {
    const api = await apiForTest({ acl: true });
    const replies = await Promise.all([api.send(...TOKEN, keyed()), api.send(...TOKEN, keyed())]);
    expect(replies.map(({ status }) => status).sort()).toEqual([200, 429]);
    expect(await tokensOf(api)).toBe(1);
  });

  test('starts afresh after a try that the table throttled', async () => {
    const api = await apiForTest({ acl: true });
    const write = vi.spyOn(api.platform.table, 'write').mockRejectedValue(new Contended('throttled'));
    expect((await api.send(...TOKEN, keyed())).status).toBe(429);
    write.mockRestore();
    await api.ok(...TOKEN, keyed());
    expect(await tokensOf(api)).toBe(1);
  });

  test('is not repeated after a try that lost the answer to its write', async () => {
    const api = await apiForTest({ acl: true });
    await ensureKeyring(api.platform);
    const { table } = api.platform;
    const write = table.write.bind(table);
    vi.spyOn(table, 'write').mockImplementationOnce((all) => write(all).then(() => Promise.reject(new Error('reset'))));
    expect((await api.send(...TOKEN, keyed())).status).toBe(500);
    expect(await api.send(...TOKEN, keyed())).toEqual(refused(500, 'may have been made'));
    expect(await tokensOf(api)).toBe(1);
  });

  test('is not repeated after a try that died in the middle', async () => {
    const api = await apiForTest({ acl: true });
    await ensureKeyring(api.platform);
    const hanging = vi.spyOn(api.platform.table, 'write').mockReturnValueOnce(new Promise(() => {}));
    void api.send(...TOKEN, keyed());
    await vi.waitUntil(() => hanging.mock.lastCall);
    expect(await api.send(...TOKEN, keyed())).toEqual(refused(429, 'still being carried out'));
    await api.platform.clock.sleep(30_000);
    expect(await api.send(...TOKEN, keyed())).toEqual(refused(500, 'may have been made'));
  });

  test('leaves a receipt that shows no secret, and that is swept away', async () => {
    const api = await apiForTest({ acl: true });
    const { SecretID } = await api.ok(...TOKEN, keyed());
    await sweepReceipts(api.platform);
    const [receipt] = await receiptsOf(api);
    expect(Buffer.from(receipt.reply).includes(SecretID)).toBe(false);
    await api.world.pass(RECEIPT_LIFE_MS + 2 * 60_000);
    expect(await receiptsOf(api)).toEqual([]);
  });

  test('leaves a receipt that a sweep reaches, however many fresh ones come before it', async () => {
    const api = await apiForTest({ acl: true });
    for (let count = 0; count < 12; count++) await api.ok(...TOKEN, keyed(`${count}`));
    const seen = new Set();
    for (let sweep = 0; sweep < 100; sweep++)
      for (const { id } of await readSomeReceipts(api.platform, 4)) seen.add(id);
    expect(seen.size).toBe(12);
  });

  test('leaves no receipt if it changes nothing', async () => {
    const api = await apiForTest();
    await api.ok('PUT /v1/job/web/plan', submission('web'), keyed());
    await api.send('DELETE /v1/job/absent', undefined, keyed());
    expect(await receiptsOf(api)).toEqual([]);
  });
});

test('a signal that was sent is not answered with "try again" when the table then throttles', async () => {
  const api = await apiForTest();
  const node = await api.world.addNode();
  await api.run('web');
  const get = vi.spyOn(api.platform.table, 'get');
  api.meanwhile(async () => get.mockRejectedValue(new Contended('throttled')));
  const reply = await api.send(`PUT /v1/client/allocation/${node.running[0].allocId}/signal`, {});
  get.mockRestore();
  expect(reply).toEqual(refused(500, 'may have been made'));
});
