import { describe, expect, test } from 'vitest';
import { parseFilter } from '../../src/api/filter.ts';
import { SECOND } from '../control/fixtures.ts';
import { apiForTest, refused } from './api.ts';

const names = (rows) => rows.map(({ ID, Namespace }) => `${Namespace}:${ID}`);

/** Three nodes, and in each of two namespaces three jobs of two allocations and three variables. */
async function populated() {
  const api = await apiForTest();
  await api.world.addNodes(3);
  await api.ok('PUT /v1/namespace/team', {});
  for (const Namespace of ['team', 'default']) {
    for (const name of ['web-2', 'web', 'dé.b']) await api.run(name, { Count: 2 }, { Namespace, Meta: { of: name } });
    for (const path of ['a', 'a/b', 'c'])
      await api.ok(`PUT /v1/var/${path}?namespace=${Namespace}`, { Items: { path } });
  }
  return api;
}

describe('a list', () => {
  test('gives every row once, whatever the size of its pages', async () => {
    const { pages } = await populated();
    const lists = {
      'jobs?namespace=*': 6,
      'jobs?namespace=team': 3,
      'jobs?namespace=*&prefix=web': 4,
      'allocations?namespace=*': 12,
      'allocations?namespace=team': 6,
      'allocations?namespace=*&filter=JobID == "web"': 4,
      'evaluations?namespace=*': 6,
      'evaluations?namespace=*&job=web': 2,
      'deployments?namespace=*': 6,
      'job/web/allocations?': 2,
      'nodes?': 3,
      'node/pools?': 2,
      'namespaces?': 2,
      'vars?namespace=*': 6,
      'vars?namespace=*&prefix=a': 4,
    };
    const sorted = (found) => found.flatMap((page) => page.map((row) => JSON.stringify(row))).sort();
    for (const [list, count] of Object.entries(lists)) {
      const whole = await pages(`/v1/${list}`);
      expect([whole.length, whole[0].length], list).toEqual([1, count]);
      for (const size of [1, 2, 5]) {
        const paged = await pages(`/v1/${list}&per_page=${size}`);
        expect(sorted(paged), list).toEqual(sorted(whole));
        expect(paged.length, list).toBe(Math.ceil(count / size));
      }
      if (list.startsWith('vars') || list.startsWith('namespaces')) continue;
      const [forwards, backwards] = [
        await pages(`/v1/${list}&per_page=1`),
        await pages(`/v1/${list}&per_page=1&reverse=true`),
      ];
      expect(backwards.flat(), list).toEqual(forwards.flat().reverse());
    }
  });

  test('of jobs has an exact match first, and one of IDs takes a prefix', async () => {
    const { get } = await populated();
    expect(names(await get('/v1/jobs?prefix=web'))).toEqual(['default:web', 'default:web-2']);
    expect(names(await get('/v1/jobs?prefix=d&namespace=*'))).toEqual(['default:dé.b', 'team:dé.b']);
    for (const kind of ['allocations', 'evaluations', 'deployments', 'nodes']) {
      const [{ ID }] = await get(`/v1/${kind}`);
      expect(await get(`/v1/${kind}?prefix=${ID.slice(0, 6)}`), kind).toMatchObject([{ ID }]);
      expect(await get(`/v1/${kind}?prefix=zz`), kind).toEqual([]);
    }
  });

  test('goes on from its token when that row has gone', async () => {
    const { send, ok, get } = await populated();
    const { next } = await send('GET /v1/vars?per_page=1');
    await ok('DELETE /v1/var/a/b');
    expect(await get(`/v1/vars?next_token=${encodeURIComponent(next)}`)).toMatchObject([{ Path: 'c' }]);
  });

  test('of jobs is filtered by the whole job, as the stock CLI expects', async () => {
    const { get, run } = await populated();
    await run('cron', {}, { Type: 'batch', Periodic: { Specs: ['@daily'] } });
    await run('mail', {}, { Type: 'batch', ParameterizedJob: {} });
    const matching = async (filter) => names(await get(`/v1/jobs?filter=${encodeURIComponent(filter)}`));
    expect(await matching('Periodic is not nil')).toEqual(['default:cron']);
    expect(await matching('ParentID == "" and ParameterizedJob is not nil')).toEqual(['default:mail']);
    expect(await matching('all TaskGroups as g { g.Count == 1 }')).toEqual(['default:cron', 'default:mail']);
    expect(await matching('Meta.of == "web"')).toEqual(['default:web']);
  });

  test.each([
    ['per_page=-1', /^per_page: /],
    ['per_page=some', /^per_page: /],
    ['next_token=%25', /^next_token: /],
    ['next_token=a%20b.c', /^next_token: /],
    ['namespace=a%20b', /^namespace: /],
    ['filter=Stauts == "dead"', /^filter: there is no field Stauts/],
    ['filter=any TaskGroups as g { g.Cuont == 2 }', /^filter: there is no field g.Cuont/],
  ])('asked with %s gets a 400, and no rows', async (query, cause) => {
    const { send, run } = await apiForTest();
    await run('a');
    await run('b');
    expect(await send(`GET /v1/jobs?${query}`)).toEqual(refused(400, cause));
  });
});

describe('a filter', () => {
  const row = { ID: 'web-1', Count: 2, Stop: false, Tags: ['a', 'b'], Meta: { 'x.y': 'z' }, Note: '', Gone: undefined };

  test.each([
    ['ID == "web-1"', true],
    ['ID != `web-1`', false],
    ['Count == 2 and Stop == false', true],
    ['Count == 3 or not (Stop == true)', true],
    ['Count == 2 or Count == 3 and Stop == true', true],
    ['"a" in Tags', true],
    ['c not in Tags', true],
    ['Tags not contains "a"', false],
    ['ID contains "eb"', true],
    ['ID matches "^web-[0-9]$"', true],
    ['ID not matches "web"', false],
    ['Meta["x.y"] == z', true],
    ['Meta.absent == z', false],
    ['"x.y" in Meta', true],
    ['Note is empty and Tags is not empty', true],
    ['Gone is nil', true],
    ['Meta.constructor is nil', true],
    ['"/Meta/x.y" == z', true],
    ['any Tags as t { t == b }', true],
    ['all Tags as t {t==b}', false],
    ['any Tags as i, t { i == 0 and t == b }', false],
    ['any Tags as i, _ { i == 1 }', true],
    ['any Meta as k { k == "x.y" }', true],
    ['all Meta as _, v { v == z and Count == 2 }', true],
    ['any Meta.absent as k { k == a }', false],
    ['all Meta.absent as k { k == a }', true],
    ['any Tags as ID { ID == a } and ID == "web-1"', true],
    ['any Tags as t { t == a and (any Tags as t { t == b }) and t == a }', true],
    ['not (any Tags as t { t == c })', true],
    ['all not in Tags and not (any in Tags)', true],
  ])('%s is %s', (source, verdict) => expect(parseFilter(source)(row)).toBe(verdict));

  test.each([
    ['Count > 1', /cannot read "> 1"/],
    ['Count', /ends too soon/],
    ['Count == 2 Stop', /did not expect Stop/],
    ['(Count == 2', /ends too soon/],
    ['ID matches "("', /not a regular expression/],
    ['Tags == a', /use contains/],
    ['any ID as c { c == w }', /ID is neither/],
    ['any Tags { t == a }', /expected as/],
    ['any Tags as t, t { t == a }', /both the key and the value/],
    ['any Tags as _ { ID == a }', /other than _/],
    ['any Tags as t { t == a', /ends too soon/],
    ['(any Tags as t { t == a }) and t == a', /no field t$/],
    [`${'any Tags as t { '.repeat(40)}t == c${' }'.repeat(40)}`, /over 100000 members/],
    ['toString is nil', /no field toString/],
    ['('.repeat(3000), /over 2048 characters/],
  ])('is refused with its cause (%#)', (source, cause) => expect(() => parseFilter(source)(row)).toThrow(cause));
});

describe('a search', () => {
  test('finds a prefix in each context, within the namespace', async () => {
    const { ok, get, send } = await populated();
    const search = async (Prefix, Context, query = '') =>
      (await ok(`POST /v1/search${query}`, { Prefix, Context })).Matches;
    expect(await search('web', 'all')).toMatchObject({ jobs: ['web', 'web-2'], allocs: null, vars: null });
    expect(await search('a', 'vars')).toEqual({ vars: ['a', 'a/b'] });
    const [{ ID }] = await get('/v1/allocations?namespace=team');
    expect(await search(ID.slice(0, 8), 'allocs')).toEqual({ allocs: null });
    expect(await search(ID.slice(0, 8), 'allocs', '?namespace=*')).toEqual({ allocs: [ID] });
    expect(await search('aws-eb', 'plugins')).toEqual({ plugins: ['aws-ebs'] });
    expect(await send('POST /v1/search', { Context: 'recommendations' })).toEqual(refused(400, /^Context: /));
  });

  test('says when it has left matches out', async () => {
    const { ok, run, world } = await apiForTest();
    await world.addNode();
    await run('web', { Count: 21 });
    const { Matches, Truncations } = await ok('POST /v1/search', { Prefix: '' });
    expect([Matches.allocs.length, Truncations.allocs, Truncations.jobs]).toEqual([20, true, false]);
  });
});

describe('a blocking query', () => {
  async function timed(api, line) {
    const start = api.world.now;
    const reply = await api.send(line);
    return Object.assign(reply, { waited: api.world.now - start });
  }

  test('answers at once when it is behind, and unchanged after its wait or 25 s', async () => {
    const api = await apiForTest();
    await api.run('web');
    const { index, text, result } = await api.send('GET /v1/job/web');
    expect(result.headers).toMatchObject({ 'x-nomad-lastcontact': '0', 'x-nomad-knownleader': 'true' });
    const waits = {
      [`${index - 1}`]: 0,
      [`${index}&wait=2000ms`]: 2,
      [`${index}&wait=10m`]: 25,
      [`${index}&stale=`]: 25,
    };
    for (const [query, seconds] of Object.entries(waits)) {
      const reply = await timed(api, `GET /v1/job/web?index=${query}`);
      expect(reply, query).toMatchObject({ status: 200, index, text, waited: seconds * SECOND });
    }
    expect(await api.send('GET /v1/job/web?index=1&wait=soon')).toEqual(refused(400, /^wait: /));
    expect(await api.send('GET /v1/job/web?index=-1')).toEqual(refused(400, /^index: /));
  });

  test.each([
    'job/web',
    'job/web/summary',
    'job/web/allocations',
    'job/web/deployment',
    'jobs',
    'allocations',
    'evaluations',
  ])('on %s ends with a higher index when the job changes', async (path) => {
    const api = await apiForTest();
    await api.world.addNode();
    await api.run('web');
    const before = await api.send(`GET /v1/${path}`);
    api.meanwhile(() => api.run('web', { Count: 2 }));
    const after = await timed(api, `GET /v1/${path}?index=${before.index}`);
    expect(after.text).not.toBe(before.text);
    expect(after.index).toBeGreaterThan(before.index);
    expect(after.waited).toBeLessThan(SECOND);
  });

  test('on a list ends when a row is deleted, or when the first appears', async () => {
    const api = await apiForTest();
    const empty = await api.send('GET /v1/vars');
    api.meanwhile(() => api.ok('PUT /v1/var/a', { Items: { k: 'v' } }));
    const one = await api.send(`GET /v1/vars?index=${empty.index}`);
    expect(one.json).toHaveLength(1);
    api.meanwhile(() => api.ok('DELETE /v1/var/a'));
    const none = await api.send(`GET /v1/vars?index=${one.index}`);
    expect([none.json, none.index > one.index]).toEqual([[], true]);
    const again = await timed(api, `GET /v1/vars?index=${none.index}`);
    expect(again).toMatchObject({ index: none.index, waited: 25 * SECOND });
  });

  test('on a service misses no change made between two queries, and its index only rises', async () => {
    const api = await apiForTest();
    const agent = await api.world.addNode();
    await api.run('web');
    let { index } = await api.send('GET /v1/service/web');
    for (const ports of [[80], [80, 81], [81], []]) {
      const instance = (port) => ({
        id: `${port}`,
        name: 'web',
        address: '::1',
        port,
        tags: [],
        meta: {},
        passing: true,
      });
      agent.report(agent.running[0].allocId, { services: ports.map(instance) });
      await api.world.settle();
      const reply = await timed(api, `GET /v1/service/web?index=${index}`);
      expect([reply.json.map(({ Port }) => Port), reply.waited, reply.index > index]).toEqual([ports, 0, true]);
      index = reply.index;
    }
  });

  test("on a list waits for an index that is not a list's: a write's, or one far ahead", async () => {
    const api = await apiForTest();
    const { ModifyIndex } = await api.ok('PUT /v1/var/a', { Items: { k: 'v' } });
    for (const index of [ModifyIndex, 8_999_999_999_999_999]) {
      expect((await timed(api, `GET /v1/vars?index=${index}&wait=1s`)).waited).toBe(SECOND);
    }
  });
});
