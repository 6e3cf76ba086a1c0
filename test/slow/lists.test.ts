import { gunzipSync } from 'node:zlib';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { handler as api } from '../../functions/api.ts';
import { submitJob } from '../../src/control/jobs/jobs.ts';
import { directTransport } from '../../src/dev/direct.ts';
import { listen } from '../../src/dev/gateway.ts';
import { apiFunctions, apiRoute } from '../../src/dev/routes.ts';
import { MemoryStore } from '../../src/platform/embedded/memory-store.ts';
import { embeddedPlatform } from '../../src/platform/embedded/platform.ts';
import { GATEWAY } from '../../src/platform/topology.ts';
import { putAllocation } from '../../src/store/allocations.ts';
import { getHead } from '../../src/store/heads.ts';
import { invoke, refused } from '../api/api.ts';
import { jobOf } from '../control/fixtures.ts';
import { ref, seededRandom } from '../control/world.ts';

/** One job that needs several pages by itself, a small one, and many of a thousand. */
const COUNTS = {
  large: 9990,
  small: 10,
  ...Object.fromEntries(Array.from({ length: 90 }, (_, at) => [`job-${at}`, 1000])),
};
const TOTAL = 100_000;
/** Seconds of work, on a machine that other tests may be keeping busy. */
const PATIENCE_MS = 180_000;

// The clock stands still, so that only size cuts a page short.
const clock = { now: () => Date.UTC(2026, 0, 1), sleep: async () => {} };
const store = new MemoryStore();
const platform = embeddedPlatform({ store, clock, random: seededRandom('large'), streamed: () => false });
const get = (path, on = platform) => invoke(on, `GET ${path}`);

/** In order of key, which is the only order in which the store takes so many quickly. */
async function load(puts) {
  const mutations = [];
  const staging = { get: () => undefined, scan: () => [], commit: async (decide) => mutations.push(...decide()) };
  const { table } = embeddedPlatform({ store: staging, indexLagMs: 0, streamed: () => false });
  for (let at = 0; at < puts.length; at += 100) await table.write(puts.slice(at, at + 100));
  await store.commit(() => mutations.sort((a, b) => (a.key < b.key ? -1 : 1)));
}

/** Written as rows, since scheduling them would take minutes. */
beforeAll(async () => {
  const { uuid } = platform.random;
  const nodeIds = Array.from({ length: 1000 }, uuid);
  const puts = [];
  for (const [jobId, Count] of Object.entries(COUNTS)) {
    const { evalId, index: createIndex } = await submitJob({ platform }, jobOf(jobId, { Count }));
    const { incarnation } = await getHead(platform, ref(jobId));
    const task = { name: 't', state: 'running', failed: false, restarts: 0, startedAt: clock.now() };
    const shared = {
      ...{ ...ref(jobId), incarnation, version: 0, group: 'g', evalId, createIndex, modifyIndex: createIndex },
      ...{ nodeName: 'node', cpu: 100, memory: 100, disk: 10, ports: [], desired: 'run', nodesEvaluated: 1, score: 1 },
      report: { status: 'running', index: createIndex, tasks: [task] },
    };
    for (let index = 0; index < Count; index++) {
      puts.push(putAllocation({ ...shared, id: uuid(), index, nodeId: nodeIds[puts.length % nodeIds.length] }, 0));
    }
  }
  expect(puts.length).toBe(TOTAL);
  await load(puts);
}, PATIENCE_MS);

async function walk(path) {
  const ids = [];
  let pages = 0;
  for (let next = ''; next !== undefined; pages++) {
    const reply = await get(`${path}?next_token=${encodeURIComponent(next)}`);
    expect(reply.status).toBe(200);
    expect(Buffer.byteLength(JSON.stringify(reply.result))).toBeLessThan(GATEWAY.payloadBytes);
    ids.push(...reply.json.map(({ ID }) => ID));
    next = reply.next;
  }
  return { pages, rows: ids.length, distinct: new Set(ids).size };
}

test("100,000 allocations come once each, in pages under Lambda's limit", { timeout: PATIENCE_MS }, async () => {
  expect(await walk('/v1/allocations')).toMatchObject({ rows: TOTAL, distinct: TOTAL });
  expect(await walk('/v1/job/large/allocations')).toEqual({ pages: 2, rows: COUNTS.large, distinct: COUNTS.large });
});

test('a list that is asked for whole is whole, or is refused with what to do', { timeout: PATIENCE_MS }, async () => {
  const headers = { 'accept-encoding': 'gzip' };
  const { result, next } = await invoke(platform, 'GET /v1/job/large/allocations', undefined, { headers });
  expect([JSON.parse(gunzipSync(Buffer.from(result.body, 'base64')).toString()).length, next]).toEqual([
    COUNTS.large,
    undefined,
  ]);
  const advice = refused(400, /too long to give whole.*per_page/);
  expect(await get('/v1/job/large/allocations')).toEqual(advice);
  expect(await invoke(platform, 'GET /v1/allocations', undefined, { headers })).toEqual(advice);
});

test('through the front, all 100,000 come as one list', { timeout: PATIENCE_MS }, async () => {
  const cluster = [platform, { api, sync: api }] as const;
  const front = directTransport(apiFunctions(...cluster));
  const { origin, close } = await listen({ port: 0, route: apiRoute(...cluster), log: platform.log, front });
  onTestFinished(close);
  const rows = await (await fetch(`${origin}/v1/allocations`)).json();
  expect([rows.length, new Set(rows.map(({ ID }) => ID)).size]).toEqual([TOTAL, TOTAL]);
});

test('a request about a few things reads a few rows', async () => {
  const [{ ID, NodeID }] = (await get('/v1/job/small/allocations')).json;
  const paths = [
    ...['job/small', 'job/small/summary', 'job/small/allocations', 'job/small/evaluations', 'jobs?prefix=small'],
    ...[`allocation/${ID}`, `allocations?prefix=${ID.slice(0, 8)}`, 'allocations?per_page=20', 'evaluations?job=small'],
    ...[`node/${NodeID}/allocations`, 'metrics', 'nodes', 'vars', 'services'],
  ];
  // The first scrape takes a census of everything, and later ones read what has changed.
  await get('/v1/metrics');
  for (const path of paths) {
    const before = platform.table.usage.readUnits;
    expect((await get(`/v1/${path}`)).status, path).toBe(200);
    // One query of every allocation would take over 10,000.
    expect(platform.table.usage.readUnits - before, path).toBeLessThan(500);
  }
});

test('a filter that matches nothing gives a token before the function times out', async () => {
  let now = clock.now();
  const slow = { ...platform, clock: { ...clock, now: () => (now += 1000) } };
  expect(await get('/v1/allocations?filter=JobID == "none"&next_token=', slow)).toMatchObject({
    json: [],
    next: expect.any(String),
  });
  expect(await get('/v1/allocations?filter=JobID == "none"', slow)).toEqual(refused(400, /too long to give whole/));
});
