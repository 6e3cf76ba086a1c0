import { randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { submission } from '../api/api.ts';
import { MINUTE, NO_ROLLOUT } from '../control/fixtures.ts';
import { scriptedProvider, settingsOf } from '../login/provider.ts';
import { clusterForTest, fileForTest } from './cluster.ts';

const READ = 'namespace "*" { policy = "read" }';
const like = (text) => expect.stringContaining(text);

const submit = (cluster, id, group = {}, job = {}) =>
  cluster.ok('PUT /v1/jobs', {
    ...submission(id, { ...NO_ROLLOUT, ...group }, job),
    Submission: { Source: `# ${id} ${group.image}`, Format: 'hcl2', VariableFlags: { password: 'hunter2' } },
  });

async function furnish(cluster) {
  const { ok, platform } = cluster;
  await ok('PUT /v1/operator/scheduler/configuration', { SchedulerAlgorithm: 'spread' });
  await ok('PUT /v1/node/pools', { Name: 'gpu', Meta: { team: 'ml' } });
  await ok('PUT /v1/quota/small', { Limits: [{ Region: 'global', RegionLimit: { CPU: 900 } }] });
  await ok('PUT /v1/namespace/shop', {
    Quota: 'small',
    Description: 'Sells',
    Capabilities: { DisabledTaskDrivers: ['docker'] },
  });
  await ok('PUT /v1/acl/policy/reader', { Rules: READ });
  await ok('PUT /v1/acl/policy/own', { Rules: READ, JobACL: { Namespace: 'shop', JobID: 'web' } });
  await ok('PUT /v1/acl/role', { Name: 'staff', Policies: [{ Name: 'reader' }] });
  const token = await ok('PUT /v1/acl/token', {
    Name: 'ci',
    Type: 'client',
    Roles: [{ Name: 'staff' }],
    ExpirationTTL: '9h',
  });
  await ok('PUT /v1/acl/auth-method', settingsOf(await scriptedProvider(platform.clock), 'OIDC'));
  await ok('PUT /v1/acl/binding-rule', { AuthMethod: 'idp', BindType: 'role', BindName: 'staff' });
  await ok('PUT /v1/var/nomad/jobs/web?namespace=shop', '{"Items": {"password": "hunter2", "__proto__": "é\\n"}}');
  await ok('PUT /drover/v1/webhook', { URL: 'http://127.0.0.1:1/hunter2' });
  await ok('PUT /v1/var/other', { Items: { k: 'v' } });
  for (const image of ['one', 'two']) await submit(cluster, 'web', { image }, { Namespace: 'shop' });
  await ok('PUT /v1/job/web/versions/golden/tag?namespace=shop', { Version: 0, Description: 'It worked' });
  await ok('PUT /v1/job/web/scale?namespace=shop', { Target: { Group: 'g' }, Count: 3 });
  await submit(cluster, 'agents', {}, { Type: 'system' });
  await submit(cluster, 'old/é#1');
  await ok(`DELETE /v1/job/${encodeURIComponent('old/é#1')}`);
  return token;
}

const VIEWS = [
  '/v1/operator/scheduler/configuration',
  '/drover/v1/webhook',
  '/v1/quota/small',
  '/v1/quota/usage/small',
  ...['/v1/node/pools', '/v1/namespaces', '/v1/acl/policies', '/v1/acl/policy/own', '/v1/acl/roles', '/v1/acl/tokens'],
  ...['/v1/acl/auth-method/idp', '/v1/acl/binding-rules', '/v1/var/nomad/jobs/web?namespace=shop', '/v1/var/other'],
  ...['/v1/job/web/versions?namespace=shop', '/v1/job/agents', `/v1/job/${encodeURIComponent('old/é#1')}`],
  ...[0, 1, 2].map((version) => `/v1/job/web/submission?namespace=shop&version=${version}`),
];

/** What the API shows of all that, but for when each was written. */
const viewOf = (cluster) =>
  Promise.all(
    VIEWS.map(async (path) =>
      (await cluster.send(`GET ${path}`)).text.replace(/"(\w*Index|(Create|Modify)Time)":[^,}]+/g, ''),
    ),
  );

async function saved(setUp = furnish) {
  const [source, file] = [await clusterForTest(), await fileForTest()];
  const made = await setUp(source);
  expect(await file.save(source)).toMatchObject({ code: 0, stderr: '' });
  return { source, file, made };
}

describe('into a new cluster', () => {
  test('everything comes back under another root key, and a second run writes nothing', async () => {
    const { source, file, made: token } = await saved();
    const target = await clusterForTest({ seed: 2 });
    expect((await file.restore(target)).code).toBe(0);
    expect(await viewOf(target)).toEqual(await viewOf(source));
    expect(
      target
        .running()
        .map(({ jobId }) => jobId)
        .sort(),
    ).toEqual(['agents', 'web', 'web', 'web']);
    expect(await target.get('/v1/jobs?namespace=shop', { token: token.SecretID })).toHaveLength(1);
    expect((await target.get(`/v1/acl/token/${token.AccessorID}`)).SecretID).toBe(token.SecretID);
    const [before, after] = await Promise.all([source, target].map(({ get }) => get('/drover/v1/snapshot')));
    expect(after.Entries).toEqual(before.Entries);
    expect(await target.writesOf(async () => expect(await file.restore(target)).toEqual({ code: 0, steps: {} }))).toBe(
      0,
    );

    const audit = await target.get('/drover/v1/audit');
    expect(audit).toContainEqual(
      expect.objectContaining({
        Action: 'job.load',
        Subject: expect.objectContaining({ jobId: 'web', via: 'restore' }),
      }),
    );
    expect((await source.get('/drover/v1/audit')).map(({ Action }) => Action)).toContain('snapshot.save');
    expect(JSON.stringify([audit, target.logged, source.logged])).not.toMatch(new RegExp(`hunter2|${token.SecretID}`));
    await target.ok('PUT /v1/job/web/revert?namespace=shop', { JobVersion: 0 });
    expect(await target.get('/v1/job/web?namespace=shop')).toMatchObject({ Version: 3, TaskGroups: [{ Count: 1 }] });
  });

  test('nothing changes until the plan is confirmed, and the plan shows no secret', async () => {
    const { file } = await saved();
    const target = await clusterForTest({ nodes: 0 });
    const writes = await target.writesOf(async () => {
      const plan = await file.attempt(target, '--dry-run');
      expect(plan).toMatchObject({
        code: 0,
        stdout: like('+ job shop/web\n    3 allocations of group "g" would wait'),
      });
      expect(plan.stdout).not.toContain('hunter2');
      expect(await file.attempt(target)).toMatchObject({ code: 1, stderr: like('pass --yes') });
      expect(await file.attempt(target, '', { terminal: true, input: 'n\n' })).toMatchObject({ code: 1 });
    });
    expect(writes).toBe(0);
    expect(await file.attempt(target, '', { terminal: true, input: 'y\n' })).toMatchObject({ code: 0 });
    expect(await target.get('/v1/jobs?namespace=*')).toHaveLength(3);
  });

  test('a run that is cut off after any request is finished by the next', async () => {
    const { source, file } = await saved();
    const target = await clusterForTest({ seed: 2 });
    const { write } = target.platform.table;
    for (let runs = 0; ; runs++) {
      let loads = 0;
      target.hooks.before = (line) => (line.includes('/load') && ++loads > 1 ? 400 : undefined);
      // Each write takes so long that its request takes on no other.
      target.platform.table.write = async (...change) =>
        write.apply(target.platform.table, change).then(() => loads === 1 && target.platform.clock.sleep(9000));
      const { code, stderr } = await file.attempt(target, '--yes');
      if (code === 0) break;
      expect(stderr).toContain('Run the command again for the rest');
      expect(runs).toBeLessThan(20);
    }
    target.platform.table.write = write;
    expect(await viewOf(target)).toEqual(await viewOf(source));
  });

  test('one job brings what it needs, and nothing else', async () => {
    const { file } = await saved();
    const target = await clusterForTest();
    expect(await file.attempt(target, '--job web')).toMatchObject({ code: 1, stderr: like('There is shop/web') });
    const { steps } = await file.restore(target, '--job web --namespace shop');
    expect(Object.keys(steps)).toEqual([
      ...['quota small', 'namespace shop', 'policy own', 'variable shop/nomad/jobs/web'],
      ...['job shop/web', 'job-version shop/web@1', 'job-version shop/web@0'],
    ]);
  });

  test('a paused schedule arrives paused', async () => {
    const { file } = await saved(async (source) => {
      await source.run('hourly', {}, { Type: 'batch', Periodic: { Specs: ['0 * * * *'] } });
      await source.ok('PUT /drover/v1/job/hourly/pause');
    });
    const target = await clusterForTest();
    expect((await file.restore(target)).steps).toEqual({ 'job default/hourly': like('arrives paused') });
    expect((await target.ok('GET /v1/job/hourly')).DroverPaused).toBe(true);
  });

  test('one job brings the variables that it reads, and the policies of its namespace', async () => {
    const read = ['consul/app/a', 'consul/port', 'db', 'nomad/jobs', 'team/db'];
    const { file } = await saved(async ({ ok }) => {
      for (const path of [...read, 'consul/other', 'team/db2']) await ok(`PUT /v1/var/${path}`, { Items: { k: 'v' } });
      await ok('PUT /v1/acl/policy/all', { Rules: READ, JobACL: { Namespace: 'default' } });
      await ok('PUT /v1/acl/policy/theirs', { Rules: READ, JobACL: { Namespace: 'default', JobID: 'other' } });
      const { Job } = submission('web');
      const EmbeddedTmpl = '{{ nomadVar "nomad/jobs" }}{{ nomadVar "team/db" }}{{ key "port" }}{{ ls "app/" }}';
      Object.assign(Job.TaskGroups[0].Tasks[0], {
        Templates: [{ DestPath: 'local/f', EmbeddedTmpl }],
        Secrets: [{ Name: 'db', Provider: 'nomad', Path: 'db' }],
      });
      await ok('PUT /v1/jobs', { Job });
    });
    const { steps } = await file.restore(await clusterForTest(), '--job web');
    expect(Object.keys(steps)).toEqual([
      'policy all',
      ...read.map((path) => `variable default/${path}`),
      'job default/web',
    ]);
  });

  test('batch work does not run again, and a schedule does not catch up', async () => {
    const { file } = await saved(async (source) => {
      for (const id of ['done', 'busy']) await source.run(id, {}, { Type: 'batch' });
      await source.run('hourly', {}, { Type: 'batch', Periodic: { Specs: ['0 * * * *'] } });
      await source.ok('PUT /v1/job/hourly/periodic/force');
      source.world.agents[0].report(source.running().find(({ jobId }) => jobId === 'done').allocId, {
        status: 'complete',
      });
      await source.world.settle();
    });
    const target = await clusterForTest({ startAt: Date.UTC(2026, 5, 1, 0, 30) });
    expect((await file.restore(target)).steps).toEqual({
      'job default/busy': like('arrives stopped: its work may have been done already'),
      'job default/done': like('arrives stopped: it had finished'),
      'job default/hourly': like('launches from its next time on'),
    });
    await target.world.pass(MINUTE);
    expect(target.running()).toEqual([]);
    await target.ok('PUT /v1/system/gc');
    expect((await target.get('/v1/jobs')).map(({ ID }) => ID)).toEqual(['busy', 'hourly']);
    await file.restore(target, '--start all');
    expect(target.running().map(({ jobId }) => jobId)).toEqual(['busy']);
  });

  test('a cluster that checks no tokens takes all but the rules of access', async () => {
    const { file } = await saved();
    const { code, steps } = await file.restore(await clusterForTest({ acl: false }));
    expect(code).toBe(0);
    expect(steps).toMatchObject({
      'policy reader': like('hold: this cluster checks no tokens'),
      'job shop/web': like('create'),
    });
  });

  test('a snapshot of many pages, with a job of the largest, fits the gateway', async () => {
    const noise = (size) => randomBytes(size / 2).toString('hex');
    const { source, file } = await saved(async ({ ok }) => {
      for (let at = 0; at < 12; at++) await ok(`PUT /v1/var/v${at}`, { Items: { k: noise(60_000) } });
      for (const image of ['a', 'b', 'c'])
        await ok('PUT /v1/jobs', { ...submission('big', { image, Count: 0 }), Submission: { Source: noise(700_000) } });
      const Templates = [{ DestPath: 'local/t', EmbeddedTmpl: '"'.repeat(1_200_000) }];
      await ok('PUT /v1/jobs', submission('huge', { Count: 0, task: { Templates } }));
    });
    const target = await clusterForTest();
    expect(Object.keys((await file.restore(target)).steps)).toHaveLength(16);
    expect(source.seen.length).toBeGreaterThan(2);
    expect(
      Math.max(...[...source.seen, ...target.seen].flatMap(({ sent, received }) => [sent, received])),
    ).toBeLessThan(2e6);
    for (const path of ['/v1/job/big/submission?version=0', '/v1/job/huge', '/v1/var/v9']) {
      const [was, is] = await Promise.all([source, target].map(({ get }) => get(path)));
      expect([is.Source, is.TaskGroups, is.Items]).toEqual([was.Source, was.TaskGroups, was.Items]);
    }
  });
});

describe('into the same cluster', () => {
  test('it undoes changes, deletes nothing, and restarts no task of a job that is unchanged', async () => {
    const { source, file } = await saved();
    await source.ok('DELETE /v1/job/agents?purge=true');
    await source.ok('PUT /v1/var/other', { Items: { k: 'changed' } });
    await source.ok('DELETE /v1/job/web/versions/golden/tag?namespace=shop');
    await source.ok('PUT /v1/job/web/scale?namespace=shop', { Target: { Group: 'g' }, Count: 2 });
    await submit(source, 'new');
    await submit(source, 'old/é#1');
    const before = source.running().map(({ allocId }) => allocId);
    expect((await file.restore(source, '--keep-existing')).steps).toMatchObject({
      'variable default/other': like('hold'),
    });
    expect((await file.restore(source)).steps).toEqual({
      'variable default/other': like('replace: differs in k;'),
      'job shop/web': like('replace: a new version, which at first updates in place 2 allocations, adds 1'),
      'job default/old/é#1': like('hold: it was stopped, and has been run since'),
    });
    expect(source.running().map(({ allocId }) => allocId)).toEqual(expect.arrayContaining(before));
    expect(source.running()).toHaveLength(before.length + 2);
    expect((await source.get('/v1/job/web/versions?namespace=shop')).Versions.at(-1).VersionTag.Name).toBe('golden');
    expect((await source.get('/drover/v1/var/versions/other')).map(({ Items }) => Items.k)).toEqual([
      'v',
      'changed',
      'v',
    ]);
  });

  test('a token that was revoked or cut down stays so, unless that is asked for', async () => {
    const { source, file, made } = await saved(async ({ ok }) => {
      await ok('PUT /v1/acl/policy/reader', { Rules: READ });
      const make = (Name, more) => ok('PUT /v1/acl/token', { Name, Type: 'management', ...more });
      return [await make('leaked'), await make('demoted'), await make('brief', { ExpirationTTL: '1m' })];
    });
    const [leaked, demoted] = made;
    await source.ok(`DELETE /v1/acl/token/${leaked.AccessorID}`);
    await source.ok(`PUT /v1/acl/token/${demoted.AccessorID}`, {
      Name: 'demoted',
      Type: 'client',
      Policies: ['reader'],
    });
    await source.platform.clock.sleep(2 * MINUTE);
    const statuses = () =>
      Promise.all(
        made.map(async ({ SecretID: token }) => (await source.send('GET /v1/acl/tokens', undefined, { token })).status),
      );
    expect(Object.values((await file.restore(source)).steps).sort()).toEqual([
      like('hold: it has been changed here'),
      'hold: it has expired',
      like('hold: it was revoked here at 2026-01-01T'),
    ]);
    expect(await statuses()).toEqual([403, 403, 403]);
    await file.restore(source, '--revive-tokens');
    expect(await statuses()).toEqual([200, 200, 403]);
    await source.ok(`DELETE /v1/acl/token/${leaked.AccessorID}`);
  });

  test("it leaves the operator's own token, a replaced join token and a paused scheduler as they are", async () => {
    const {
      source,
      file,
      made: own,
    } = await saved(async ({ ok }) => {
      await ok('PUT /drover/v1/node/pool/gpu/join-token');
      return ok('PUT /v1/acl/token', { Type: 'client', Policies: ['none'] });
    });
    await source.ok(`PUT /v1/acl/token/${own.AccessorID}`, { Type: 'management' });
    await source.ok('PUT /drover/v1/node/pool/gpu/join-token');
    await source.ok('PUT /v1/operator/scheduler/configuration', {
      SchedulerAlgorithm: 'spread',
      PauseEvalBroker: true,
    });
    expect((await file.restore(source, '--revive-tokens', { env: { DROVER_TOKEN: own.SecretID } })).steps).toEqual({
      'scheduler settings': like('replace: differs in algorithm'),
      [`token ${own.AccessorID}`]: like('hold: it differs, and is the token that you are using'),
    });
    expect((await source.get('/v1/operator/scheduler/configuration')).SchedulerConfig).toMatchObject({
      SchedulerAlgorithm: 'binpack',
      PauseEvalBroker: true,
    });
  });

  test('what changes between the plan and the load is not overwritten', async () => {
    const { source, file } = await saved(({ ok }) => ok('PUT /v1/var/a', { Items: { k: '1' } }));
    await source.ok('PUT /v1/var/a', { Items: { k: '2' } });
    source.hooks.before = async (line) =>
      void (line.includes('/load') && (await source.ok('PUT /v1/var/a', { Items: { k: '3' } })));
    expect(await file.restore(source)).toEqual({
      code: 2,
      steps: { 'variable default/a': 'refuse: it has changed here since the plan was made' },
    });
    expect((await source.get('/v1/var/a')).Items.k).toBe('3');
  });

  test('a job that has since been made anew keeps its own history, and one of another type is refused', async () => {
    const { source, file } = await saved(async (cluster) => {
      for (const id of ['a', 'b']) for (const image of ['one', 'two']) await submit(cluster, id, { image });
    });
    for (const id of ['a', 'b']) await source.ok(`DELETE /v1/job/${id}?purge=true`);
    await source.platform.clock.sleep(1000);
    await submit(source, 'a', { image: 'three' });
    await source.run('b', {}, { Type: 'system' });
    expect(await file.restore(source)).toEqual({
      code: 2,
      steps: {
        'job default/a': like('replace'),
        'job default/b': like('refuse: job "b" cannot change from a system job to a service job'),
        'job-version default/a@0': 'hold: the job here has a history of its own',
        'job-version default/b@0': 'hold: the job here has a history of its own',
      },
    });
  });
});

test('a version that was held is held again when it replaces the job here', async () => {
  const { file } = await saved((source) =>
    submit(source, 'web', { image: 'two' }, { Meta: { drover_after: 'migrate' } }),
  );
  const target = await clusterForTest();
  await submit(target, 'web');
  await file.restore(target);
  expect((await target.get('/v1/job/web')).StatusDescription).toContain('Version 1 is held');
  expect(target.running()).toMatchObject([{ version: 0 }]);
});

test('only a management token saves or plans', async () => {
  const { source, file } = await saved(async () => {});
  const env = {
    DROVER_TOKEN: await source.tokenWith('operator { policy = "write" }\nnamespace "*" { policy = "write" }'),
  };
  for (const result of [await file.save(source, '', { env }), await file.attempt(source, '--yes', { env })])
    expect(result).toMatchObject({ code: 1, stderr: like('this needs a management token') });
});

test.each([
  ['a kind of a later release', { Kind: 'comet', Name: 'a', Value: {} }, 'knows no such kind'],
  [
    'a setting of a later release',
    { Kind: 'pool', Name: 'a', Value: { name: 'a', description: '', meta: [], spot: true } },
    'its setting spot',
  ],
  [
    'a name that is not its own',
    { Kind: 'pool', Name: 'a', Value: { name: 'b', description: '', meta: [] } },
    'its name is not',
  ],
  ['a value that does not unpack', { Kind: 'job', Name: 'a', Packed: 'AAAA' }, 'in gzip and base64'],
  [
    'no namespace',
    { Kind: 'variable', Name: 'no/a', Value: { namespace: 'no', path: 'a', items: [['k', 'v']] } },
    'it needs namespace no',
  ],
])('an entry with %s is refused', async (_, entry, cause) => {
  const { ok } = await clusterForTest({ nodes: 0 });
  const verdicts = await ok('PUT /drover/v1/snapshot/load', { Source: 'snapshot', Entries: [{ ...entry, Index: 0 }] });
  expect(verdicts).toMatchObject([{ Action: 'refuse', Notes: [like(cause)] }]);
});
