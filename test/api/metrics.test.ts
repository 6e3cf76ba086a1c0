import { gunzipSync } from 'node:zlib';
import { describe, expect, test, vi } from 'vitest';
import { scrape } from '../../src/api/metrics/scrape.ts';
import { CENSUS_EVERY_MS, currentCensus, SPARE_CENSUSES } from '../../src/control/usage/shared-census.ts';
import { packUsage } from '../../src/protocol/usage.ts';
import { MINUTE, NO_ROLLOUT, SECOND } from '../control/fixtures.ts';
import { hostFigures, MIB, runsTask, tellUsage, writeReport } from '../metrics/reports.ts';
import { parseSeries, valuesOf } from '../metrics/series.ts';
import { apiForTest, invoke, refused, submission } from './api.ts';

const PROMETHEUS = 'GET /v1/metrics?format=prometheus';
const MEMORY = 'nomad_client_allocs_memory_usage';

/** Nodes that each run one allocation of `web`, and have said what it uses. */
async function clusterOf(count: number, options = {}) {
  const api = await apiForTest(options);
  const nodes = await api.world.addNodes(count);
  for (const node of nodes) node.onStart = runsTask(api.world);
  await api.run('web', { Count: count, memory: 6000, ...NO_ROLLOUT });
  for (const node of nodes) await tellUsage(api.platform, node);
  const series = async (query = '', sending = {}) =>
    parseSeries((await api.send(PROMETHEUS + query, undefined, sending)).text);
  /** After long enough that no census is reused. */
  const next = () => api.world.pass(5 * SECOND).then(() => series());
  const readsOf = async (call) => {
    const used = () => api.platform.table.usage.readUnits + api.platform.leases.usage.readUnits;
    const before = used();
    await call();
    return used() - before;
  };
  return { ...api, nodes, series, next, readsOf };
}

describe("a host's word", () => {
  test('counts only for the allocations that are placed on it', async () => {
    const { platform, nodes, next } = await clusterOf(2);
    const [liar, other] = nodes;
    await tellUsage(platform, other, {}, []);
    await tellUsage(platform, liar, { memory: 999 * MIB }, [other.running[0].allocId, crypto.randomUUID()]);
    expect(valuesOf(await next(), MEMORY)).toEqual([]);
  });

  test('that is rubbish, or from the future, is no usage and spoils no other', async () => {
    const { platform, world, nodes, next, get } = await clusterOf(3);
    await writeReport(platform, nodes[0], Buffer.from('\x01rubbish'));
    await writeReport(platform, nodes[1], packUsage({ host: hostFigures(world.now + MINUTE), cores: [], tasks: [] }));
    expect(valuesOf(await next(), MEMORY)).toEqual([64 * MIB]);
    expect((await get('/drover/v1/usage/nodes')).Nodes.map(({ Usage }) => Usage)).toEqual([
      'fresh',
      'missing',
      'missing',
    ]);
  });

  test('goes stale, and is then withheld and not shown as zero', async () => {
    const { world, next, get } = await clusterOf(1);
    const MeasuredAt = world.now;
    await world.pass(80 * SECOND);
    expect(valuesOf(await next(), MEMORY)).toEqual([64 * MIB]);
    await world.pass(5 * SECOND);
    const series = await next();
    expect(series.filter(({ name }) => /_host_|memory_usage|cpu_total/.test(name))).toEqual([]);
    expect(valuesOf(series, 'nomad_client_allocs_cpu_allocated')).toEqual([100]);
    expect(valuesOf(series, 'drover_node_usage_timestamp_seconds')).toEqual([MeasuredAt / 1000]);
    const [task] = (await get('/drover/v1/usage/tasks')).Tasks;
    expect([task.Usage, task.MeasuredAt, task.Used]).toEqual(['stale', MeasuredAt, undefined]);
  });
});

test('a node that is down offers no room and runs no task', async () => {
  const { world, nodes, next } = await clusterOf(2);
  await world.cutOff(nodes[0]);
  const series = await next();
  expect(series.filter(({ labels }) => labels.host === 'n0').map(({ name, value }) => [name, value])).toEqual([
    ['drover_node_up', 0],
  ]);
  expect(valuesOf(series, 'nomad_nomad_job_summary_unknown')).toEqual([1]);
});

test("users' text stays inside its label", async () => {
  const api = await apiForTest();
  const nodeClass = 'a"} 1\nnomad_forged{b="\\n\\';
  const node = await api.world.addNode({ nodeClass });
  node.onStart = runsTask(api.world);
  await api.run('w"e\\b{é},');
  const series = parseSeries((await api.send(PROMETHEUS)).text);
  expect(valuesOf(series, 'drover_node_up', { node_class: nodeClass })).toEqual([1]);
  expect(valuesOf(series, 'nomad_client_allocs_restart', { job: 'w"e\\b{é},' })).toEqual([0]);
  expect(series.filter(({ name }) => name === 'nomad_forged')).toEqual([]);
});

test('a token is shown the jobs that it may read, and nodes if it may read those', async () => {
  const api = await clusterOf(1, { acl: true });
  await api.ok('PUT /v1/namespace/other', {});
  await api.ok('PUT /v1/jobs?namespace=other', submission('theirs', NO_ROLLOUT, { Namespace: 'other' }));
  await api.run('beside', { Count: 0, ...NO_ROLLOUT });
  const shownTo = async (rules) => {
    const series = await api.series('', { token: await api.tokenWith(rules) });
    const jobs = [...new Set(series.flatMap(({ labels }) => labels.job ?? []))];
    return [jobs, ...valuesOf(series, 'nomad_nomad_job_status_running'), series.some(({ labels }) => labels.node_id)];
  };
  expect(await shownTo('namespace "*" { policy = "read" }\nnode { policy = "read" }')).toEqual([
    ['beside', 'web', 'theirs'],
    3,
    true,
  ]);
  expect(await shownTo('namespace "other" { policy = "read" }')).toEqual([['theirs'], 1, false]);
  expect(await shownTo('namespace "default" {\njob "web" { policy = "read" }\n}')).toEqual([['web'], 1, false]);
  expect(await shownTo('node { policy = "read" }')).toEqual([[], 0, true]);
});

test('the JSON form has the same series', async () => {
  const { get, series } = await clusterOf(1);
  const { Gauges, Counters, Timestamp } = await get('/v1/metrics');
  const both = [...Gauges, ...Counters].map(({ Name, Labels, Value, Sum }) => [
    Name.replaceAll('.', '_'),
    Labels,
    Value ?? Sum,
  ]);
  expect(both).toEqual((await series()).map(({ name, labels, value }) => [name, labels, value]));
  expect(Timestamp).toBe('2026-01-01 00:00:00 +0000 UTC');
});

test('shards add up to the whole, and share no series', async () => {
  const { series, send } = await clusterOf(6);
  const texts = (all) => all.map((each) => JSON.stringify(each)).sort();
  const parts = [await series('&shard=1/3'), await series('&shard=2/3'), await series('&shard=3/3')];
  expect(texts(parts.flat())).toEqual(texts(await series()));
  expect(parts.filter((part) => valuesOf(part, MEMORY).length > 0).length).toBeGreaterThan(1);
  for (const shard of ['0/2', '3/2', '1', '1/257', 'a/b'])
    expect(await send(`${PROMETHEUS}&shard=${shard}`)).toEqual(refused(400, /^shard: expected a part of a whole/));
});

test('a scrape is compressed once, and one that is too large is told how to part it', async () => {
  const { platform, send } = await clusterOf(1);
  const { result } = await send(PROMETHEUS, undefined, { headers: { 'accept-encoding': 'gzip' } });
  expect(gunzipSync(Buffer.from(result.body, 'base64')).toString()).toBe((await send(PROMETHEUS)).text);

  const census = await currentCensus(platform);
  const ofNodes = (count, gzip) => () => {
    const nodes = Array.from({ length: count }, (_, at) => ({ ...census.nodes[0], nodeId: `${at}`.padEnd(36) }));
    const wanted = {
      format: 'prometheus',
      gzip,
      shard: { number: 1, of: 1 },
      seesNodes: true,
      seesJobs: [],
      blockedJobs: 0,
    };
    return scrape({ ...census, nodes }, wanted);
  };
  expect(ofNodes(4000, true)).toThrow(
    /has 128010 series, and a reply holds 100000: scrape it in parts, with shard=1\/2 to shard=2\/2/,
  );
  expect(ofNodes(900, false)).toThrow(/send Accept-Encoding: gzip, or scrape it in parts/);
});

describe('the census', () => {
  test('is taken once in 25 s, however many scrape and on whichever worker', async () => {
    const { platform, world, readsOf } = await clusterOf(3);
    const put = vi.spyOn(platform.blobs, 'put');
    const workers = [platform, { ...platform }, { ...platform }];
    const costs = [];
    for (let at = 0; at < 5 * MINUTE; at += 5 * SECOND) {
      for (const worker of workers) costs.push(await readsOf(() => invoke(worker, PROMETHEUS)));
      await world.pass(5 * SECOND);
    }
    expect(put.mock.calls.length).toBeLessThanOrEqual(SPARE_CENSUSES + (5 * MINUTE) / CENSUS_EVERY_MS + 1);
    expect(costs.slice(-15).filter((units) => units === 4)).toHaveLength(14);
  });

  test('is taken by one of several who ask at once', async () => {
    const { platform } = await clusterOf(1);
    const put = vi.spyOn(platform.blobs, 'put');
    const { sleep } = platform.clock;
    platform.clock.sleep = (ms) => new Promise(setImmediate).then(() => sleep(ms));
    const replies = await Promise.all([1, 2, 3].map(() => invoke({ ...platform }, PROMETHEUS)));
    expect([new Set(replies.map(({ text }) => text)).size, replies[0].status, put.mock.calls.length]).toEqual([
      1, 200, 1,
    ]);
  });

  test('of many jobs reads only those that have changed, and loses none that is purged or collected', async () => {
    const api = await clusterOf(1, { logsEvents: true, indexLagMs: 0 });
    for (let at = 0; at < 25; at++) await api.run(`job${at}`, { cpu: 10, memory: 10, ...NO_ROLLOUT });
    const first = await api.readsOf(api.series);
    await api.ok('DELETE /v1/job/job1?purge=true');
    await api.run('job2', { Count: 3, cpu: 10, memory: 10, ...NO_ROLLOUT });
    await api.world.pass(5 * SECOND);
    expect(await api.readsOf(api.series)).toBeLessThan(first / 3);
    const running = async (job) => valuesOf(await api.series(), 'nomad_nomad_job_summary_running', { job });
    expect([await running('job1'), await running('job2'), await running('job3')]).toEqual([[], [3], [1]]);

    // Collection makes no event.
    await api.ok('DELETE /v1/job/job3');
    expect(valuesOf(await api.next(), 'nomad_nomad_job_status_dead')).toEqual([1]);
    await api.ok('PUT /v1/system/gc');
    await api.world.pass(15 * MINUTE);
    expect(await running('job3')).toEqual([]);
  });

  test('that runs out of time says so, and the next one goes on', async () => {
    const api = await clusterOf(1, { indexLagMs: 0 });
    for (let at = 0; at < 40; at++) await api.run(`job${at}`, { Count: 0, ...NO_ROLLOUT });
    const { table, clock } = api.platform;
    const query = table.query.bind(table);
    const slow = vi.spyOn(table, 'query').mockImplementation(async (asked) => {
      if (asked.partition.startsWith('job#default')) await clock.sleep(SECOND);
      return query(asked);
    });
    const counted = (series) =>
      ['drover_census_jobs_behind', 'nomad_nomad_job_status_running'].flatMap((name) => valuesOf(series, name));
    const [behind, running] = counted(await api.series());
    expect([behind > 0, behind + running]).toEqual([true, 41]);
    slow.mockRestore();
    expect(counted(await api.next())).toEqual([0, 41]);
  });

  test('goes on past a job that cannot be read, and tries it again', async () => {
    const { platform, run, series, next } = await clusterOf(1);
    await run('broken', { Count: 0, ...NO_ROLLOUT });
    const query = platform.table.query.bind(platform.table);
    const broken = vi
      .spyOn(platform.table, 'query')
      .mockImplementation((asked) =>
        asked.partition.endsWith('#broken') ? Promise.reject(new Error('no')) : query(asked),
      );
    const during = await series();
    expect([valuesOf(during, MEMORY), valuesOf(during, 'drover_census_jobs_behind')]).toEqual([[64 * MIB], [1]]);
    broken.mockRestore();
    expect(valuesOf(await next(), 'nomad_nomad_job_summary_running', { job: 'broken' })).toEqual([0]);
  });

  test('that is damaged in the bucket is taken anew', async () => {
    const { platform, world, series } = await clusterOf(1);
    await series();
    for (const { key } of await platform.blobs.list('census/')) await platform.blobs.put(key, Buffer.from('rubbish'));
    await world.pass(5 * SECOND);
    expect(valuesOf(parseSeries((await invoke({ ...platform }, PROMETHEUS)).text), MEMORY)).toEqual([64 * MIB]);
  });
});

test('the list of tasks is ranked, cut and filtered', async () => {
  const { platform, world, nodes, get, send } = await clusterOf(3);
  await tellUsage(platform, nodes[1], { cpuUser: 48, memory: 8 * MIB });
  await tellUsage(platform, nodes[2], { cpuUser: 0, memory: 512 * MIB });
  await world.pass(5 * SECOND);
  const listed = async (query) => (await get(`/drover/v1/usage/tasks?${query}`)).Tasks.map(({ NodeName }) => NodeName);
  expect(await listed('')).toEqual(['n1', 'n0', 'n2']);
  expect(await listed('sort=memory&limit=2')).toEqual(['n2', 'n0']);
  expect([await listed(`node_id=${nodes[0].id}`), await listed('job=we')]).toEqual([['n0'], []]);
  expect(await get('/drover/v1/usage/tasks?limit=1')).toMatchObject({
    Total: 3,
    Tasks: [{ JobID: 'web', Task: 't', Asked: { CPU: 100, MemoryMB: 6000 }, Used: { CPU: 1250, MemoryMB: 8 } }],
  });
  expect(await send('GET /drover/v1/usage/job/web?window=week')).toEqual(refused(400, /^window: /));
});

test('a chart says when an agent is too old to have one', async () => {
  const api = await apiForTest();
  const node = await api.world.addNode({ capabilities: ['stats'] });
  const { Problems } = await api.get(`/drover/v1/usage/node/${node.id}`);
  expect(Problems).toEqual([
    `Node ${node.id.slice(0, 8)} is left out: the agent on it is too old to remember its use of resources; upgrade it.`,
  ]);
});
