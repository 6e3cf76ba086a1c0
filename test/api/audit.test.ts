import { describe, expect, test, vi } from 'vitest';
import { auditOf, MAX_EXAMINED } from '../../src/control/history/audit.ts';
import { rememberAuditDays } from '../../src/control/history/audit-retention.ts';
import { sweepExpired } from '../../src/control/history/expiry.ts';
import { Contended } from '../../src/platform/table.ts';
import { HOUR, MINUTE } from '../control/fixtures.ts';
import { clusterWithNode } from '../identity/cluster.ts';
import { apiForTest, refused, submission } from './api.ts';

/** once.test.ts checks that every write route leaves its one entry. */

async function audited(options = { acl: true }) {
  const api = await apiForTest(options);
  const audit = (query = '', sending?) => api.get(`/drover/v1/audit?${query}`, sending);
  const actions = async (query?, sending?) => (await audit(query, sending)).map(({ Action }) => Action).sort();
  return { ...api, audit, actions };
}

async function flood({ platform }, count) {
  for (let made = 0; made < count; made++)
    await platform.table.write([
      auditOf(
        platform,
        { kind: 'token', name: 'busy' },
        { code: 'job.dispatch', namespace: 'default', jobId: 'other' },
      ),
    ]);
}

describe('an actor', () => {
  test('is named as it was, in the audit and in versions, after its token is renamed and deleted', async () => {
    const { ok, get, audit, world } = await audited();
    const { SecretID: token, AccessorID } = await ok('PUT /v1/acl/token', { Name: 'CI deploys', Type: 'management' });
    await ok('PUT /v1/jobs', submission('web'), { token });
    await world.pass(1000);
    await ok('PUT /v1/job/web/scale', { Target: { Group: 'g' }, Count: 2 });
    await ok(`PUT /v1/acl/token/${AccessorID}`, { Name: 'innocent', Type: 'management' });
    await ok(`DELETE /v1/acl/token/${AccessorID}`);

    const Actor = { Kind: 'token', Name: 'CI deploys', AccessorID };
    const Subject = { namespace: 'default', jobId: 'web', version: 0, outcome: 'new-version' };
    for (const actor of ['ci dep', AccessorID.slice(0, 8)])
      expect(await audit(`actor=${actor}`)).toMatchObject([{ Actor, Subject }]);
    expect((await get('/v1/job/web/versions')).Versions.map(({ Drover }) => Drover.Author)).toMatchObject([
      { Name: 'Management token of the deployment' },
      Actor,
    ]);
  });

  test("is a task, by its allocation, when it uses the task's identity", async () => {
    const { ok, get, start, tokenOf } = await clusterWithNode();
    const Rules = 'namespace "default" { policy = "scale" }';
    await ok('PUT /v1/acl/policy/scaler', { Rules, JobACL: { Namespace: 'default', JobID: 'web' } });
    const allocId = await start('web');
    await ok('PUT /v1/job/web/scale', { Target: { Group: 'g' }, Count: 2 }, { token: await tokenOf(allocId) });
    expect(await get(`/drover/v1/audit?actor=${allocId}`)).toMatchObject([
      { Actor: { Kind: 'task', Name: expect.stringContaining('web') }, Subject: { count: 2, previousCount: 1 } },
    ]);
  });

  test('is anonymous while ACLs are off', async () => {
    const { run, audit } = await audited({ acl: false });
    await run('web');
    expect(await audit()).toMatchObject([{ Actor: { Kind: 'anonymous' }, Action: 'job.submit' }]);
  });
});

test("a request that is refused or changes nothing leaves no entry, and neither does a lock's holder or a node", async () => {
  const { ok, send, actions, world } = await audited();
  const node = await world.addNode();
  const lock = { Lock: { ID: crypto.randomUUID(), TTL: '60s' } };
  await ok('PUT /v1/var/lock?lock-acquire', lock);
  for (const verb of ['acquire', 'renew']) await ok(`PUT /v1/var/lock?lock-${verb}`, lock);
  await ok(`PUT /v1/node/${node.id}/eligibility`, { Eligibility: 'eligible' });
  await ok('DELETE /v1/var/absent');
  await send('DELETE /v1/job/absent');
  await send('PUT /v1/jobs', submission('web'), { token: 'guess' });
  await world.pass(MINUTE);
  expect(await actions()).toEqual(['variable.lock']);
});

test('a change of many transactions leaves one entry, with the first of them that is written', async () => {
  const { run, ok, actions, platform } = await audited();
  for (const name of ['a', 'b', 'c']) await run(name);
  const write = vi.spyOn(platform.table, 'write').mockRejectedValueOnce(new Contended('conflict'));
  await ok('PUT /v1/system/gc');
  const kinds = write.mock.calls
    .map(([operations]) => operations.map(({ item }) => item?.kind).join())
    .filter((each) => each.startsWith('prompt'))
    .slice(0, 4);
  expect(kinds).toEqual(['prompt,audit', 'prompt,audit', 'prompt', 'prompt']);
  expect((await actions()).filter((action) => action !== 'job.submit')).toEqual(['system.gc']);
});

describe('a search', () => {
  test('finds a job with its launches, a node and a time, at once and when the index has them', async () => {
    const { run, ok, actions, world } = await audited();
    const node = await world.addNode();
    await run('greet', {}, { Type: 'batch', ParameterizedJob: {} });
    await run('greeter', { Count: 0 });
    await world.pass(10_000);
    const since = new Date(world.now).toISOString();
    const { DispatchedJobID: child } = await ok('PUT /v1/job/greet/dispatch', {});
    await ok(`PUT /v1/allocation/${node.running[0].allocId}/stop`);
    await ok(`PUT /v1/node/${node.id}/eligibility`, { Eligibility: 'ineligible' });
    for (const wait of [0, 55_000, MINUTE]) {
      await world.pass(wait);
      expect(await actions('job=greet')).toEqual(['allocation.stop', 'job.dispatch', 'job.submit']);
      expect(await actions(`job=${child}`)).toEqual(['allocation.stop', 'job.dispatch']);
      expect(await actions(`node=${node.id}`)).toEqual(['allocation.stop', 'node.disable']);
      expect(await actions(`job=greet&node=${node.id}`)).toEqual(['allocation.stop']);
      expect(await actions(`job=greet&since=${since}`)).toEqual(['allocation.stop', 'job.dispatch']);
      expect(await actions(`until=${new Date(Date.parse(since) - 1).toISOString()}`)).toEqual([
        'job.submit',
        'job.submit',
      ]);
    }
  });

  test('reads a bounded number of entries for a page, and none of other jobs for one job', async () => {
    const api = await audited();
    const { run, world, platform, pages, audit } = api;
    await run('web');
    await world.pass(1000);
    await flood(api, MAX_EXAMINED + 100);
    await world.outage(2 * MINUTE);
    expect((await pages('/drover/v1/audit?actor=management')).map((page) => page.length)).toEqual([0, 1]);
    const before = platform.table.usage.readUnits;
    expect(await audit('job=web')).toHaveLength(1);
    expect(platform.table.usage.readUnits - before).toBeLessThan(10);
  });

  test.each([
    ['node=db', "a node's whole ID"],
    ['job=web&namespace=*', "name the job's namespace"],
    ['until=noon', 'until: expected a time'],
    ['reverse=true', 'always newest first'],
  ])('with %s is refused', async (query, cause) => {
    expect(await (await audited()).send(`GET /drover/v1/audit?${query}`)).toEqual(refused(400, cause));
  });
});

test('a token sees the entries of what it may read', async () => {
  const { run, ok, actions, tokenWith, world } = await audited();
  const node = await world.addNode();
  await run('web');
  await ok('PUT /v1/var/db', { Items: { k: 'v' } });
  await ok(`PUT /v1/node/${node.id}/eligibility`, { Eligibility: 'ineligible' });
  const seenWith = async (rules) => actions('', { token: await tokenWith(rules) });
  expect(await seenWith('namespace "default" { policy = "write" }')).toEqual(['job.submit']);
  expect(await seenWith('namespace "other" { policy = "write" }')).toEqual([]);
  expect(await seenWith('node { policy = "read" }\noperator { policy = "write" }')).toEqual(['node.disable']);
  expect(new Set(await seenWith('operator { capabilities = ["audit-read"] }'))).toEqual(
    new Set(['job.submit', 'node.disable', 'policy.apply', 'token.create', 'variable.put']),
  );
});

test("entries are kept for the cluster's number of days, and a sweep that is behind goes on the next minute", async () => {
  const api = await audited();
  const { platform, world, audit } = api;
  const stored = async () =>
    (await Promise.all([0, 1, 2, 3].map((shard) => platform.table.query({ partition: `audit#${shard}` })))).flatMap(
      ({ items }) => items,
    ).length;
  await flood(api, 2100);
  await sweepExpired(platform);
  platform.settings.auditDays = 2;
  const now = vi.spyOn(platform.clock, 'now').mockReturnValue(world.now + 47 * HOUR);
  await sweepExpired(platform);
  expect([await stored(), (await audit('per_page=1')).length]).toEqual([2100, 1]);
  now.mockReturnValue(world.now + 49 * HOUR);
  expect(await audit()).toEqual([]);
  await sweepExpired(platform);
  expect(await stored()).toBe(100);
  now.mockReturnValue(world.now + 49 * HOUR + MINUTE);
  await sweepExpired(platform);
  expect(await stored()).toBe(0);
  now.mockRestore();
});

test('a retention outlasts a start that leaves it out, and each change of it has one entry', async () => {
  const api = await audited();
  const { platform, world, audit, actions } = api;
  await flood(api, 1);
  platform.settings.auditDays = 400;
  await sweepExpired(platform);
  await rememberAuditDays(platform);
  platform.settings.auditDays = undefined;
  await rememberAuditDays(platform);
  const now = vi.spyOn(platform.clock, 'now').mockReturnValue(Math.ceil(world.now / HOUR + 399 * 24) * HOUR);
  await sweepExpired(platform);
  expect(await actions()).toEqual(['audit.retention', 'job.dispatch']);
  platform.settings.auditDays = 30;
  await rememberAuditDays(platform);
  expect(await audit()).toMatchObject([{ Action: 'audit.retention', Subject: { from: 400, days: 30 } }]);
  now.mockRestore();
});
