import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { outcomeOf } from '../snapshot/cluster.ts';
import { cleanEnvironment, clusterForTest, DROVER } from '../support/cluster.ts';
import { PATIENCE, run } from '../support/processes.ts';
import { NOMAD, startNomad } from './nomad.ts';

const like = (text) => expect.stringContaining(text);
/** More than one of the pages that an import asks for. */
const MANY = 520;
const AWKWARD = { user: 'ada', text: 'a"b\\n\n\t<é>\u0001 ${x} %{y}' };

let nomad: Awaited<ReturnType<typeof startNomad>>;
beforeAll(async () => {
  nomad = await startNomad({ port: 4656 });
  await furnish();
});
afterAll(() => nomad?.stop());

async function ok(program, { address, token }, args, input?) {
  const env = { ...cleanEnvironment(), NOMAD_ADDR: address, NOMAD_TOKEN: token };
  const words = typeof args === 'string' ? args.split(' ') : args;
  const { code, stdout, stderr } = await run([...program, ...words], { env, input });
  if (code !== 0) throw new Error(`${words.join(' ')} exited ${code}:\n${stdout}${stderr}`);
  return stdout;
}
const stock = (args, input?) => ok([NOMAD], nomad, args, input);

async function api(method, path, body?) {
  const reply = await fetch(nomad.address + path, {
    method,
    headers: { 'x-nomad-token': nomad.token },
    body: JSON.stringify(body),
  });
  const text = await reply.text();
  if (!reply.ok) throw new Error(`${method} ${path}: ${text}`);
  return text && JSON.parse(text);
}

const jobFile = (
  id,
  settings = '',
  { driver = 'raw_exec', seconds = 600, group = '', task = '' } = {},
) => `job "${id}" {
  ${settings}
  group "g" {
    ${group}
    task "t" {
      driver = "${driver}"
      config {
        command = "/bin/sleep"
        args    = ["${seconds}"]
      }
      resources {
        cpu    = 20
        memory = 20
      }
      ${task}
    }
  }
}
`;

const WEB = jobFile('web', 'namespace = "shop"\n  update {\n    min_healthy_time = "1ms"\n  }', {
  group: 'network {\n port "http" {}\n}\nservice {\n provider = "nomad"\n port = "http"\n}',
  task: 'template {\n destination = "local/f"\n change_mode = "signal"\n change_signal = "SIGCONT"\n data = "{{ with nomadVar \\"nomad/jobs/web\\" }}{{ .user }}{{ end }}"\n}',
});

async function furnish() {
  await api('PUT', '/v1/namespace', {
    Name: 'shop',
    Description: 'Sells',
    Meta: { team: 'a' },
    Capabilities: { DisabledTaskDrivers: ['docker'] },
  });
  await api('PUT', '/v1/node/pools', { Name: 'gpu', Description: 'Big', Meta: { a: 'b' } });
  const Rules =
    'namespace "shop" {\n  policy = "read"\n  variables {\n    path "*" { capabilities = ["list"] }\n  }\n}\n';
  for (const Name of ['reader', 'anonymous'])
    await api('PUT', `/v1/acl/policy/${Name}`, {
      Name,
      Description: 'Reads',
      Rules: Name === 'reader' ? Rules : 'node { policy = "read" }',
    });
  await api('PUT', '/v1/acl/policy/own', { Name: 'own', Rules, JobACL: { Namespace: 'shop', JobID: 'web' } });
  for (const [Name, policy] of [
    ['staff', 'reader'],
    ['guests', 'anonymous'],
  ])
    await api('PUT', '/v1/acl/role', { Name, Policies: [{ Name: policy }] });
  await api('PUT', '/v1/var/nomad/jobs/web?namespace=shop', { Items: AWKWARD });
  for (let at = 0; at < MANY; at++) await api('PUT', `/v1/var/many/${at}`, { Items: { at: `${at}` } });
  const batch = 'type = "batch"';
  for (const file of [
    WEB,
    jobFile('nightly', `${batch}\n periodic {\n crons = ["0 3 1 1 *"]\n}`),
    jobFile('greet', `${batch}\n parameterized {}`, {
      task: 'secret "db" {\n provider = "nomad"\n path = "nomad/jobs/greet"\n}',
    }),
    jobFile('busy', batch),
    jobFile('done', batch, { seconds: 0 }),
    jobFile('retired'),
    jobFile('train', 'node_pool = "gpu"'),
    jobFile('legacy', '', { driver: 'qemu' }),
  ])
    await stock('job run -detach -', file);
  await api('PUT', '/v1/job/nightly/periodic/force');
  await api('PUT', '/v1/job/greet/dispatch', { JobID: 'greet' });
  await api('DELETE', '/v1/job/retired');
  // Nomad refuses to scale until the first deployment has ended.
  await vi.waitFor(
    () => api('PUT', '/v1/job/web/scale?namespace=shop', { Target: { Group: 'g' }, Count: 2 }),
    PATIENCE,
  );
  await vi.waitFor(async () => expect((await api('GET', '/v1/job/done')).Status).toBe('dead'), PATIENCE);
}

/** Stands before Nomad, and notes all that is sent to it. */
async function watched(onFinished, tls?) {
  const seen = [];
  const server = (tls ? createTlsServer : createServer)(tls ?? {}, (incoming, response) => {
    const { method, url, headers } = incoming;
    seen.push({ method, url, token: headers['x-nomad-token'] });
    const onward = request(nomad.address + url, { method, headers }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    );
    incoming.pipe(onward);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onFinished(() => void server.close().closeAllConnections());
  return { seen, address: `http${tls ? 's' : ''}://127.0.0.1:${server.address().port}` };
}

test('an import reports first, copies a live cluster, only reads from it, and can be run twice', async ({
  onTestFinished,
}) => {
  const [cluster, from] = await Promise.all([clusterForTest({ acl: true }), watched(onTestFinished)]);
  await cluster.startAgent();
  const env = { NOMAD_ADDR: from.address, NOMAD_TOKEN: nomad.token };
  const attempt = (...flags) => cluster.cli(['import', '--from', from.address, ...flags], { env });
  const load = async (...flags) => outcomeOf(await attempt('--yes', '--json', ...flags));

  const report = await attempt('--dry-run');
  expect(report.code, report.stderr).toBe(2);
  for (const line of [
    'Left out 2 launched jobs',
    'Left out as stopped: default/retired.',
    'Left out as finished: default/done.',
    // Nomad adds constraints of its own for a secret, which must not keep the job off Drover's nodes.
    '+ job default/greet\n+ job',
    // Nomad copies a job's namespace into its services, which must draw no warning.
    '+ job shop/web\n\n',
    '! job default/legacy\n    task "t" uses the driver "qemu"',
    '! role guests\n    it needs policy anonymous, which is left out',
    '+ job default/nightly\n    arrives stopped: it would launch in both clusters',
    '+ job default/train\n    1 allocation of group "g" would wait: no ready node of the pool "gpu"',
  ])
    expect(report.stdout).toContain(line);
  expect(report.stdout.match(/would wait/g)).toHaveLength(1);
  expect(await cluster.api('GET', '/v1/jobs?namespace=*')).toEqual([]);

  const refused = {
    'policy anonymous': like('refuse'),
    'role guests': like('refuse'),
    'job default/legacy': like('refuse'),
  };
  expect(await load()).toMatchObject({ code: 2, steps: refused });
  const jobs = async () =>
    Object.fromEntries((await cluster.api('GET', '/v1/jobs?namespace=*')).map(({ ID, Stop }) => [ID, Stop]));
  expect(await jobs()).toEqual({ web: false, greet: false, train: false, nightly: true, busy: true });
  expect(await cluster.api('GET', '/v1/vars?prefix=many/')).toHaveLength(MANY);
  for (const [path, ...keys] of [
    ['/v1/var/nomad/jobs/web?namespace=shop', 'Items'],
    ['/v1/namespace/shop', 'Description', 'Meta'],
    ['/v1/node/pool/gpu', 'Description', 'Meta'],
    ['/v1/acl/policy/own', 'Rules', 'JobACL'],
    ['/v1/acl/role/name/staff', 'ID', 'Policies'],
  ]) {
    const [theirs, ours] = await Promise.all([api('GET', path), cluster.api('GET', path)]);
    for (const key of keys) expect(ours[key], `${path} ${key}`).toEqual(theirs[key]);
  }
  expect((await cluster.api('GET', '/v1/job/web/submission?namespace=shop&version=0')).Source).toBe(WEB);
  const running = async () =>
    (await cluster.api('GET', '/v1/allocations?namespace=*')).filter(({ ClientStatus }) => ClientStatus === 'running');
  await vi.waitFor(async () => expect((await running()).map(({ JobID }) => JobID)).toEqual(['web', 'web']), PATIENCE);
  // The job's own file, run here afterwards, must find nothing to restart.
  const plan = await cluster.cli(['job', 'plan', '--json', '-'], {
    input: WEB.replace('group "g" {', '$&\ncount = 2'),
  });
  expect(JSON.parse(plan.stdout).Annotations.DesiredTGUpdates.g, plan.stdout).toMatchObject({
    DestructiveUpdate: 0,
    Place: 0,
  });

  expect((await load()).steps).toEqual(refused);
  await cluster.api('PUT', '/v1/var/many/7', { Items: { at: 'ours' } });
  await cluster.api('DELETE', '/v1/job/greet');
  expect((await load('--start', 'services,periodic')).steps).toEqual({
    ...refused,
    'variable default/many/7': like('pass --overwrite'),
    'job default/greet': like('pass --overwrite'),
    'job default/nightly': like('start'),
  });
  await load('--overwrite');
  expect((await cluster.api('GET', '/v1/var/many/7')).Items).toEqual({ at: '7' });
  expect(await jobs()).toEqual({ web: false, greet: false, train: false, nightly: false, busy: true });

  expect(new Set(from.seen.map(({ method }) => method))).toEqual(new Set(['GET']));
  expect(new Set(from.seen.map(({ token }) => token))).toEqual(new Set([undefined, nomad.token]));
  expect(from.seen.some(({ url }) => /^\/v1\/vars.*next_token=[^&]/.test(url))).toBe(true);
}, 120_000);

test('a token that sees only part is refused, unless that is asked for', async () => {
  const cluster = await clusterForTest({ acl: true });
  const { SecretID } = await api('PUT', '/v1/acl/token', { Type: 'client', Policies: ['reader'] });
  const attempt = (DROVER_FROM_TOKEN, ...flags) =>
    cluster.cli(['import', '--from', nomad.address, '--yes', ...flags], { env: { DROVER_FROM_TOKEN } });
  expect(await attempt(SecretID)).toMatchObject({ code: 1, stderr: like('--partial') });
  for (const token of ['', 'mistyped', crypto.randomUUID()])
    expect(await attempt(token)).toMatchObject({ code: 1, stderr: like('DROVER_FROM_TOKEN') });
  expect(outcomeOf(await attempt(SecretID, '--partial', '--json'))).toEqual({
    code: 2,
    steps: {
      'namespace shop': 'create',
      'policy reader': 'create',
      'variable shop/nomad/jobs/web': like('may list it, but not read it'),
      'job shop/web': like('create'),
    },
  });
});

test("Nomad's certificates serve for Nomad alone", async ({ onTestFinished }) => {
  const cluster = await clusterForTest({ acl: true });
  for (const words of ['ca create', 'cert create -server', 'cert create -cli'])
    await run([NOMAD, 'tls', ...words.split(' ')], { cwd: cluster.directory, env: cleanEnvironment() });
  const path = (name) => join(cluster.directory, `${name}.pem`);
  const [ca, cert, key] = ['nomad-agent-ca', 'global-server-nomad', 'global-server-nomad-key'].map((name) =>
    readFileSync(path(name)),
  );
  const from = await watched(onTestFinished, { ca, cert, key, requestCert: true, rejectUnauthorized: true });
  const [NOMAD_CACERT, NOMAD_CLIENT_CERT, NOMAD_CLIENT_KEY] = [
    'nomad-agent-ca',
    'global-cli-nomad',
    'global-cli-nomad-key',
  ].map(path);
  const tls = { NOMAD_CACERT, NOMAD_CLIENT_CERT, NOMAD_CLIENT_KEY, NOMAD_TLS_SERVER_NAME: 'server.global.nomad' };
  const attempt = (env, ...flags) =>
    cluster.cli(['import', '--from', from.address, '--dry-run', '--namespace', 'shop', ...flags], {
      env: { DROVER_FROM_TOKEN: nomad.token, ...env },
    });
  const planned = { code: 0, stdout: like('+ job shop/web') };
  expect(await attempt({ ...tls, NOMAD_ADDR: from.address })).toMatchObject(planned);
  expect(
    await attempt(
      {},
      '--from-ca-cert',
      NOMAD_CACERT,
      '--from-client-cert',
      NOMAD_CLIENT_CERT,
      '--from-client-key',
      NOMAD_CLIENT_KEY,
    ),
  ).toMatchObject(planned);
  expect(await attempt(tls)).toMatchObject({ code: 1, stderr: like('--from-ca-cert') });

  // The same server as the destination is shown no certificate, and is not trusted.
  const requests = from.seen.length;
  const crossed = await cluster.cli(['import', '--from', nomad.address, '--address', from.address], {
    env: { ...tls, NOMAD_ADDR: nomad.address },
  });
  expect([crossed.stderr, from.seen.length]).toEqual([like('certificate'), requests]);
});

describe('what Nomad prints loads as it is', () => {
  const prints = {};
  beforeAll(async () => {
    await api('PUT', '/v1/var/held?lock-acquire', { Items: { k: 'v' }, Lock: { TTL: '1h' } });
    await api('PUT', '/v1/var/odd', { Items: { 'a b': '${a"b}', '1x': '\u0007', 'a.b': '' } });
    const Config = {
      JWKSURL: 'https://127.0.0.1:1/keys',
      BoundAudiences: ['drover'],
      BoundIssuer: ['https://127.0.0.1:1'],
    };
    await api('PUT', '/v1/acl/auth-method', {
      Name: 'ci',
      Type: 'JWT',
      TokenLocality: 'local',
      MaxTokenTTL: '1h',
      Config,
    });
    for (const [name, command] of Object.entries({
      namespace: 'namespace status -json shop',
      pool: 'node pool info -json gpu',
      json: 'var get -namespace shop -out=json nomad/jobs/web',
      hcl: 'var get -namespace shop -out=hcl nomad/jobs/web',
      held: 'var get -out=json held',
      heldHcl: 'var get -out=hcl held',
      odd: 'var get -out=hcl odd',
      job: 'job inspect -namespace shop web',
      policy: 'operator api -X GET /v1/acl/policy/own',
      reader: 'operator api -X GET /v1/acl/policy/reader',
      role: 'operator api -X GET /v1/acl/role/name/staff',
      method: 'acl auth-method info -json ci',
      rule: 'acl binding-rule create -json -auth-method ci -bind-type role -bind-name staff',
      token: 'acl token create -json -role-name staff -ttl 1h',
    }))
      prints[name] = await stock(command);
  });

  const ACCESS = { role: 'role', method: 'auth-method', rule: 'binding-rule', token: 'token' };

  async function check(cluster) {
    const get = (path) => cluster.api('GET', path);
    expect((await get('/v1/var/nomad/jobs/web?namespace=shop')).Items).toEqual(AWKWARD);
    expect((await get('/v1/var/held')).Items).toEqual({ k: 'v' });
    expect(await get('/v1/namespace/shop')).toMatchObject({
      Meta: { team: 'a' },
      Capabilities: { DisabledTaskDrivers: ['docker'] },
    });
    expect(await get('/v1/node/pool/gpu')).toMatchObject({ Description: 'Big', Meta: { a: 'b' } });
    const { Rules, JobACL } = JSON.parse(prints.policy);
    expect(await get('/v1/acl/policy/own')).toMatchObject({ Rules, JobACL });
    expect(await get(`/v1/acl/binding-rule/${JSON.parse(prints.rule).ID}`)).toMatchObject({ BindName: 'staff' });
    const asBearer = await cluster.request(
      'GET',
      '/v1/job/web?namespace=shop',
      undefined,
      JSON.parse(prints.token).SecretID,
    );
    expect(await asBearer.json()).toMatchObject({ TaskGroups: [{ Count: 2 }] });
  }

  test.each([
    ['nomad', [NOMAD]],
    ['drover', DROVER],
  ])('through %s', async (name, program) => {
    const cluster = await clusterForTest({ acl: true });
    const file = (print, extension = 'json') => {
      const path = join(cluster.directory, `${print}.${extension}`);
      writeFileSync(path, prints[print]);
      return path;
    };
    const command = (words, input?) => ok(program, cluster, words, input);
    await command(`namespace apply -json ${file('namespace')}`);
    await command(`node pool apply -json ${file('pool')}`);
    await command(`var put @${file('hcl', 'hcl')}`);
    expect((await cluster.api('GET', '/v1/var/nomad/jobs/web?namespace=shop')).Items).toEqual(AWKWARD);
    await expect(command(`var put @${file('json')}`)).rejects.toThrow(/conflict/i);
    await cluster.api('DELETE', '/v1/var/nomad/jobs/web?namespace=shop');
    await command(`var put @${file('json')}`);
    await command(`var put @${file('held')}`);
    await command(`var put -force @${file('heldHcl', 'hcl')}`);
    await command(`job run -detach -json ${file('job')}`);
    await command(`acl policy apply own ${file('policy')}`);
    await command(`acl policy apply reader ${file('reader')}`);
    if (name === 'drover') {
      await command([
        'acl',
        'load',
        ...Object.keys(ACCESS)
          .reverse()
          .map((print) => file(print)),
      ]);
      await command(`var put @${file('odd', 'hcl')}`);
      expect((await cluster.api('GET', '/v1/var/odd')).Items).toEqual((await api('GET', '/v1/var/odd')).Items);
    } else {
      for (const [print, path] of Object.entries(ACCESS))
        await command(`operator api -X PUT /v1/acl/${path}`, prints[print]);
      for (const words of [`save ${cluster.directory}/new.snap`, `restore ${file('pool')}`])
        await expect(command(`operator snapshot ${words}`)).rejects.toThrow('drover operator snapshot');
    }
    await check(cluster);
  });

  test('through the API, twice', async () => {
    const cluster = await clusterForTest({ acl: true });
    const paths = {
      ...{ namespace: '/v1/namespace', pool: '/v1/node/pools', json: '/v1/var/nomad/jobs/web', held: '/v1/var/held' },
      ...{ job: '/v1/jobs', policy: '/v1/acl/policy/own', reader: '/v1/acl/policy/reader' },
      ...Object.fromEntries(Object.entries(ACCESS).map(([print, path]) => [print, `/v1/acl/${path}`])),
    };
    for (const _ of [1, 2])
      for (const [print, path] of Object.entries(paths)) await cluster.api('PUT', path, prints[print]);
    await check(cluster);
    await cluster.api('DELETE', `/v1/acl/token/${JSON.parse(prints.token).AccessorID}`);
    await expect(cluster.api('PUT', paths.token, prints.token)).rejects.toThrow('revoked');
  });
});
