import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { ensureConsole } from '../../scripts/bundles.ts';
import { ROUTES } from '../../src/api/routes.ts';
import { Contended } from '../../src/platform/table.ts';
import { apiForTest, refused, submission } from './api.ts';

await ensureConsole();

const ID = '0a0a0a0a-0000-4000-8000-000000000000';

describe('a route', () => {
  test.each([
    [`GET /v1/client/allocation/${ID}/exec`, 'drover proxy'],
    ['GET /v1/volume/host/data', 'dynamic host volumes'],
    ['PUT /v1/search/fuzzy', 'fuzzy search'],
    ['PUT /v1/acl/token/onetime', 'one-time tokens'],
    ['GET /v1/agent/monitor', "agents' own logs"],
    ['GET /v1/operator/raft/configuration', 'Raft'],
  ])('of Nomad that Drover lacks says so: %s', async (line, feature) => {
    const { send } = await apiForTest();
    expect(await send(line)).toEqual(refused(501, new RegExp(`a Nomad route that Drover lacks.*${feature}`)));
  });

  test('that nobody has is a 404, and a wrong method a 405', async () => {
    const { send } = await apiForTest();
    expect(await send('GET /v1/sheep')).toEqual(refused(404, 'Drover has no route /v1/sheep'));
    expect(await send('DELETE /v1/nodes')).toEqual(refused(405, 'takes GET'));
    expect(await send('GET /agent/v1/sync')).toEqual(refused(405, 'takes POST'));
  });

  test('is declared once, and named in the manual', () => {
    const manual = readFileSync(new URL('../../docs/api.md', import.meta.url), 'utf8');
    const lines = ROUTES.map(({ method, path }) => `${method} ${path}`);
    expect(new Set(lines).size).toBe(lines.length);
    const unnamed = ROUTES.map(({ path }) => path.replace('*id', ':id')).filter(
      (path) => !manual.includes(`${path}\``),
    );
    expect(unnamed).toEqual([]);
  });

  test('that meets a throttled table asks for another try', async () => {
    const { send, platform } = await apiForTest();
    const { get } = platform.table;
    platform.table.get = () => Promise.reject(new Contended('throttled'));
    const reply = await send('GET /v1/job/web');
    platform.table.get = get;
    expect(reply).toMatchObject({ status: 429, result: { headers: { 'retry-after': '1' } } });
  });
});

const HOSTILE = [
  ...[
    '__proto__',
    'constructor',
    '#',
    'a#b',
    '%',
    '%2F',
    '*',
    ':id',
    '/',
    'a//b',
    '../a',
    '$&',
    '<b>"\'',
    '\u{10ffff}',
  ],
  ...['\0', 'a\r\nx-evil: 1', '\u001b[2J', ' ', 'é'.repeat(140), '#'.repeat(880), 'x'.repeat(880), 'x'.repeat(5000)],
];

describe('hostile input', () => {
  /** Refusals are fine. A 500 is a fault, and so is a header that could not be sent. */
  function expectCalm({ logged }, { status, result }, what) {
    expect(status, `${what.slice(0, 300)}\n${logged.at(-1)}`).not.toBe(500);
    expect(Object.values(result.headers).join(), what).toMatch(/^[ -~]*$/);
  }

  test('in a path or a parameter is never a fault', async () => {
    const api = await apiForTest({ acl: true });
    await api.run('web');
    const parameters = ['prefix', 'next_token', 'namespace', 'job', 'filter', 'node_id'];
    for (const { method, path } of ROUTES) {
      for (const name of HOSTILE.map(encodeURIComponent)) {
        const lines = /[:*]id/.test(path)
          ? [path.replace(/[:*]id/, () => name)]
          : method === 'GET' && /s$/.test(path)
            ? [...parameters.map((key) => `${path}?${key}=${name}`), `${path}?next_token=default.${name}`]
            : [];
        for (const line of lines) expectCalm(api, await api.send(`${method} ${line}`), `${method} ${line}`);
      }
    }
  });

  test('in a body is never a fault', async () => {
    const api = await apiForTest({ acl: true });
    const agent = await api.world.addNode();
    await api.run('web');
    await api.run('mail', {}, { Type: 'batch', ParameterizedJob: { MetaOptional: ['__proto__'] } });
    const text = fc.constantFrom('', 'a', 'g', 'client', '\ud800', ...HOSTILE);
    const number = fc.constantFrom(0, 1, -1, 0.5, 2 ** 53, 1e300);
    const map = fc.dictionary(text, text, { maxKeys: 2 });
    const junk = fc.constantFrom(null, true, [], [[]], {}, 'a', 7);
    const body = (fields) =>
      fc.record(
        Object.fromEntries(
          Object.entries(fields).map(([key, value]) => [
            key,
            fc.oneof({ arbitrary: value, weight: 8 }, { arbitrary: junk, weight: 1 }),
          ]),
        ),
      );
    const client = fc.constant('client');
    const bodies = {
      '/v1/jobs': body({
        Job: text.map((name) => submission(name, { Meta: { [name]: name } }).Job),
        Submission: body({ Source: text, VariableFlags: map }),
      }),
      '/v1/jobs/parse': body({ JobHCL: text, Variables: text }),
      '/v1/job/web/scale': body({ Target: body({ Group: text }), Count: number, Message: text }),
      '/v1/job/web/revert': body({ JobVersion: number }),
      '/v1/job/mail/dispatch': body({ Meta: map, IdPrefixTemplate: text, Priority: number }),
      '/v1/var/a': body({ Items: map }),
      '/v1/namespace': body({ Name: text, Description: text, Meta: map }),
      '/v1/node/pools': body({ Name: text, Meta: map }),
      '/v1/search': body({ Prefix: text }),
      '/v1/client/metadata': body({ NodeID: fc.constant(agent.id), Meta: map }),
      [`/v1/node/${agent.id}/drain`]: body({ DrainSpec: body({ Deadline: number }), Meta: map }),
      '/v1/acl/policy/p': body({ Rules: text, JobACL: body({ Namespace: text, JobID: text }) }),
      '/v1/acl/token': body({
        Type: client,
        Name: text,
        Policies: fc.array(text, { maxLength: 2 }),
        ExpirationTTL: number,
      }),
      '/v1/acl/token?roles': body({ Type: client, Roles: fc.array(body({ ID: text, Name: text }), { maxLength: 2 }) }),
      '/v1/acl/role': body({ ID: text, Name: text, Policies: fc.array(body({ Name: text }), { maxLength: 2 }) }),
      '/v1/acl/auth-method': body({
        Name: text,
        Type: fc.constant('JWT'),
        TokenLocality: fc.constant('local'),
        MaxTokenTTL: fc.constant('1h'),
        Config: body({ JWKSURL: text, ClaimMappings: map }),
      }),
      '/v1/acl/binding-rule': body({ ID: text, AuthMethod: text, BindType: fc.constant('role'), Selector: text }),
      '/v1/acl/login': body({ AuthMethodName: text, LoginToken: text }),
      '/v1/acl/token?update': body({ Type: client, Policies: fc.constant(['p']), AccessorID: text }),
    };
    for (const [path, arbitrary] of Object.entries(bodies)) {
      for (const sent of fc.sample(arbitrary, { numRuns: 60, seed: 1 })) {
        expectCalm(api, await api.send(`PUT ${path}`, sent), `${path} ${JSON.stringify(sent)}`);
      }
    }
    const deep = `{"Job":{"ID":"a","Meta":${'['.repeat(100_000)}${']'.repeat(100_000)}}}`;
    expect((await api.send('PUT /v1/jobs', deep)).status).toBe(400);
  });

  test.each(['__proto__', 'a#b', 'a+b', '*', 'a//b', '<b>"\'', '$&', '羊'.repeat(70)])(
    'that is a valid name stays that name: %s',
    async (name) => {
      const { run, get, pages, ok, world } = await apiForTest();
      await world.addNode();
      await run('!first');
      await run(name, { Name: '__proto__' });
      const path = `/v1/job/${encodeURIComponent(name)}`;
      expect((await get(path)).ID).toBe(name);
      expect(Object.entries((await get(`${path}/summary`)).Summary)).toMatchObject([['__proto__', { Running: 1 }]]);
      expect((await pages('/v1/jobs?per_page=1')).flat().map((job) => job.ID)).toEqual(['!first', name]);
      await ok(`DELETE ${path}?purge=true`);
      expect(await get('/v1/jobs')).toMatchObject([{ ID: '!first', Stop: false }]);
    },
  );

  test('that is echoed cannot be taken for a page', async () => {
    const { send } = await apiForTest();
    expect((await send('GET /v1/<script>')).result.headers).toEqual({
      'content-type': 'text/plain; charset=utf-8',
      'x-content-type-options': 'nosniff',
    });
  });
});
