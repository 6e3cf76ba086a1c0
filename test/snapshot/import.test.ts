import { expect, test, vi } from 'vitest';
import { readOnly } from '../../src/cli/import/connections.ts';
import { submission } from '../api/api.ts';
import { refusal, scriptedApi } from '../cli/scripted-api.ts';
import { clusterForTest, outcomeOf } from './cluster.ts';

/** What a real Nomad will not do on demand. test/clients/import.test.ts has the real one. */

const like = (text) => expect.stringContaining(text);
const tokensSeenBy = ({ seen }) => new Set(seen.map(({ headers }) => headers['x-nomad-token']).filter(Boolean));

/** A Nomad from before pools, roles and variables, with these jobs. */
const nomadWith = (jobs = [], routes = {}) =>
  scriptedApi({
    'GET /v1/acl/token/self': { Type: 'management' },
    'GET /v1/jobs': jobs.map(({ ID }) => ({ ID, Namespace: 'default' })),
    ...Object.fromEntries(jobs.map((job) => [`GET /v1/job/${job.ID}`, { Version: 0, Namespace: 'default', ...job }])),
    ...routes,
  });

test.each([
  ["Nomad's variables name Nomad", ({ from }) => ({ NOMAD_ADDR: from, NOMAD_TOKEN: 'theirs' }), ['theirs'], true],
  [
    'they name Nomad, and Drover has no token',
    ({ from }) => ({ NOMAD_ADDR: from, NOMAD_TOKEN: 'theirs', DROVER_TOKEN: '' }),
    ['theirs'],
    false,
  ],
  [
    'they name Drover',
    ({ to, ours }) => ({ NOMAD_ADDR: to, NOMAD_TOKEN: ours, DROVER_ADDR: '', DROVER_TOKEN: '' }),
    [],
    true,
  ],
  [
    'they name neither',
    () => ({ NOMAD_TOKEN: 'third', DROVER_TOKEN: '', DROVER_FROM_TOKEN: 'theirs' }),
    ['theirs'],
    false,
  ],
])('no token goes astray when %s', async (_, envOf, atNomad, reachesDrover) => {
  const [cluster, nomad] = [await clusterForTest({ nodes: 0 }), await nomadWith([submission('web').Job])];
  const env = envOf({ from: nomad.address, to: cluster.address, ours: cluster.token });
  const { code } = await cluster.drover(`import --yes --from ${nomad.address}`, { env });
  expect([tokensSeenBy(nomad), tokensSeenBy(cluster)]).toEqual([
    new Set(atNomad),
    new Set(reachesDrover ? [cluster.token] : []),
  ]);
  expect(code).toBe(reachesDrover ? 0 : 1);
});

test('ends that are mixed up are sent no token', async () => {
  const [cluster, nomad, other] = [
    await clusterForTest({ nodes: 0 }),
    await nomadWith(),
    await clusterForTest({ nodes: 0 }),
  ];
  const env = { DROVER_FROM_TOKEN: 'theirs' };
  for (const [from, to, cause] of [
    [nomad, nomad, 'both ends'],
    [cluster, nomad, 'is not a Drover cluster'],
    [other, cluster, 'drover operator snapshot'],
  ])
    expect(await cluster.drover(`import --from ${from.address} --address ${to.address}`, { env })).toMatchObject({
      code: 1,
      stderr: like(cause),
    });
  expect([cluster, nomad, other].flatMap((each) => [...tokensSeenBy(each)])).toEqual([]);
});

test('nothing but a read of Nomad itself can be sent', async () => {
  const [url, send] = [new URL('http://127.0.0.1:1'), vi.fn()];
  await expect(readOnly(url, send)({ method: 'PUT', url, headers: {} })).rejects.toThrow('only reads');
  await expect(readOnly(url, send)({ method: 'GET', url: new URL('http://127.0.0.1:2'), headers: {} })).rejects.toThrow(
    'redirects',
  );
  expect(send).not.toHaveBeenCalled();
});

test('a failure to read Nomad imports nothing, and a job that goes meanwhile is passed over', async () => {
  const cluster = await clusterForTest();
  const jobs = ['a', 'b'].map((id) => submission(id).Job);
  const broken = await nomadWith(jobs, { 'GET /v1/job/b': refusal(400, 'no leader') });
  expect(await cluster.drover(`import --yes --from ${broken.address}`)).toMatchObject({
    code: 1,
    stderr: like('Reading Nomad failed: no leader'),
  });
  expect(await cluster.get('/v1/jobs')).toEqual([]);
  const busy = await nomadWith(jobs, { 'GET /v1/job/b': refusal(404) });
  expect(outcomeOf(await cluster.drover(`import --yes --json --from ${busy.address}`))).toEqual({
    code: 0,
    steps: { 'job default/a': 'create' },
  });
});

test('a job is judged by the namespace that it will find', async () => {
  const cluster = await clusterForTest();
  const nomad = await nomadWith([submission('web').Job], {
    'GET /v1/namespaces': [{ Name: 'default', Capabilities: { DisabledTaskDrivers: ['raw_exec'] } }],
  });
  const plan = async (flags) =>
    outcomeOf(await cluster.drover(`import --from ${nomad.address} --json ${flags}`)).steps['job default/web'];
  expect(await plan('--dry-run')).toBe('create');
  expect(await plan('--dry-run --overwrite')).toBe('refuse: namespace "default" does not allow the driver "raw_exec"');
});

test('with --start none a service waits, until a later import starts it', async () => {
  const [cluster, nomad] = [await clusterForTest(), await nomadWith([submission('web').Job])];
  await cluster.drover(`import --yes --start none --from ${nomad.address}`);
  await cluster.ok('PUT /v1/system/gc');
  expect([await cluster.get('/v1/jobs'), cluster.running()]).toMatchObject([[{ ID: 'web', Stop: true }], []]);
  await cluster.drover(`import --yes --from ${nomad.address}`);
  expect(cluster.running()).toHaveLength(1);
});

test("a namespace brings its quota, and a job leaves Nomad's region behind", async () => {
  const cluster = await clusterForTest();
  const nomad = await nomadWith([submission('web', {}, { Region: 'eu' }).Job], {
    'GET /v1/namespaces': [{ Name: 'shop', Quota: 'small' }],
    'GET /v1/quotas': [{ Name: 'small', Limits: [{ Region: 'global', RegionLimit: { CPU: 500 }, Hash: 'AA==' }] }],
  });
  expect(outcomeOf(await cluster.drover(`import --yes --json --from ${nomad.address}`)).steps).toEqual({
    'quota small': 'create',
    'namespace shop': 'create',
    'job default/web': 'create',
  });
  expect((await cluster.get('/v1/quota/small')).Limits[0].RegionLimit.CPU).toBe(500);
});

test("one job brings what it reads, and the plan says that Consul's keys stay behind", async () => {
  const { Job } = submission('web');
  const [group] = Job.TaskGroups;
  group.Constraints = [{ LTarget: '${attr.consul.version}', Operand: 'semver', RTarget: '>= 1.8.0' }];
  group.Tasks[0].Templates = [{ DestPath: 'local/f', EmbeddedTmpl: '{{ nomadVar "db" }}{{ keyOrDefault "a" "b" }}' }];
  const nomad = await nomadWith([Job], {
    'GET /v1/namespaces': [{ Name: 'default', Description: 'Ours', Capabilities: null }],
    'GET /v1/acl/policies': [{ Name: 'all' }],
    'GET /v1/acl/policy/all': { Name: 'all', Rules: 'node { policy = "read" }', JobACL: { Namespace: 'default' } },
    'GET /v1/vars': ['db', 'other'].map((Path) => ({ Namespace: 'default', Path })),
    ...Object.fromEntries(['db', 'other'].map((path) => [`GET /v1/var/${path}`, { Items: { k: 'v' } }])),
  });
  const cluster = await clusterForTest();
  expect(outcomeOf(await cluster.drover(`import --dry-run --json --job web --from ${nomad.address}`)).steps).toEqual({
    'namespace default': expect.stringMatching(/differs in description$/),
    'policy all': 'create',
    'variable default/db': 'create',
    'job default/web': expect.stringMatching(/^create: its templates read Consul's keys[^:]*$/),
  });
});
