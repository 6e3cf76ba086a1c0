import { readFileSync } from 'node:fs';
import { beforeAll, describe, expect, test } from 'vitest';
import { Region } from '../../bench/aws/region.ts';
import { perform } from '../../src/agent/relay/actions.ts';
import { Relay } from '../../src/agent/relay/relay.ts';
import { COUNTERS, GAUGES } from '../../src/api/metrics/catalogue.ts';
import { groupOf, MINUTE, NO_ROLLOUT, SECOND } from '../control/fixtures.ts';
import { MIB } from './reports.ts';
import { parseSeries, valuesOf } from './series.ts';

/** Real agents' logic and real handlers, on virtual time. A host has 4 cores of 2,000 MHz, and 640 MiB to place. */
async function clusterOf(hosts: number, options = {}) {
  const region = new Region({ computeMs: () => 0 });
  const { timeline } = region;
  await region.addHosts(hosts, options);
  for (const { agent, link } of region.hosts.values()) {
    const relay = new Relay(
      link,
      (request) => perform(agent, {}, request),
      () => {},
      timeline.clock(),
    );
    agent.onReply = ({ requests }) => relay.take(requests);
  }
  const call = (line: string, body?) => timeline.finish(region.call(...line.split(' '), body), MINUTE);
  return {
    region,
    call,
    hosts: [...region.hosts.values()],
    pass: (ms: number) => timeline.run(ms),
    get: async (path: string) => JSON.parse(await call(`GET ${path}`)),
    scrape: async () => parseSeries(await call('GET /v1/metrics?format=prometheus')),
    run: (ID: string, group = {}, job = {}) =>
      call('PUT /v1/jobs', {
        Job: { ID, TaskGroups: [groupOf({ memory: 16, ...(!job.Type && NO_ROLLOUT), ...group })], ...job },
      }),
  };
}

const using = (CORES: number, mib: number) => ({ task: { Env: { CORES: String(CORES), MIB: String(mib) } } });
const recorded = (file: string) => readFileSync(new URL(file, import.meta.url), 'utf8');

describe("against Nomad's recording", () => {
  const nomad = parseSeries(recorded('nomad.prom'));
  /** Nomad's manual has these, and its `raw_exec` did not give them. */
  const UNRECORDED = /^nomad.client.allocs.(memory.(usage|max_usage|cache)|oom_killed)$/;
  let ours: typeof nomad;

  beforeAll(async () => {
    const { run, call, pass, scrape } = await clusterOf(1);
    const batch = { Type: 'batch' };
    const once = { RestartPolicy: { Attempts: 1, Delay: 1e9, Mode: 'fail' }, ReschedulePolicy: { Attempts: 0 } };
    await run('web', { cpu: 200, memory: 64, ...using(0.5, 40) });
    await run('done', { task: { Env: { RUNS: '1' } } }, batch);
    await run('crash', { ...once, task: { Env: { RUNS: '1', CODE: '1' } } }, batch);
    await run('big', { memory: 9_999_999 }, batch);
    await run('cron', {}, { ...batch, Periodic: { Specs: ['0 0 1 1 *'], SpecType: 'cron', Enabled: true } });
    await run('param', {}, { ...batch, ParameterizedJob: {} });
    await call('PUT /v1/job/cron/periodic/force');
    await call('PUT /v1/job/param/dispatch', {});
    await pass(MINUTE);
    ours = await scrape();
  });

  test("each name under nomad is Nomad's, in both forms", () => {
    const names = Object.keys({ ...GAUGES, ...COUNTERS }).filter(
      (name) => /^nomad/.test(name) && !UNRECORDED.test(name),
    );
    expect(nomad.map(({ name }) => name)).toEqual(
      expect.arrayContaining(names.map((name) => name.replaceAll('.', '_'))),
    );
    const gauges = names.filter((name) => name in GAUGES);
    expect(recorded('nomad-names.txt').split('\n')).toEqual(expect.arrayContaining(gauges));
  });

  test("each series has Nomad's type and labels, but for the name of a server", () => {
    const shapesOf = (series) =>
      new Set(
        series.map(({ name, type, labels }) => {
          const keys = Object.keys(labels).filter((key) => key !== 'host' || !name.startsWith('nomad_nomad'));
          return `${type} ${name} ${keys}`;
        }),
      );
    // Nomad counts a restart only once there is one.
    const comparable = ours.filter(
      ({ name, value }) => /^nomad/.test(name) && !UNRECORDED.test(name) && (value || !/restart/.test(name)),
    );
    const known = shapesOf(nomad);
    expect([...shapesOf(comparable)].filter((shape) => !known.has(shape))).toEqual([]);
  });

  test("only these of Nomad's are left out", () => {
    const given = new Set(Object.keys({ ...GAUGES, ...COUNTERS }).map((name) => name.replaceAll('.', '_')));
    expect([...new Set(nomad.map(({ name }) => name).filter((name) => !given.has(name)))]).toEqual([
      'nomad_client_allocated_max_memory',
      'nomad_client_allocs_cpu_total_ticks_count',
      'nomad_client_allocs_running',
      'nomad_client_host_cpu_total_ticks_count',
      'nomad_client_unallocated_network',
      'nomad_nomad_blocked_evals_cpu',
      'nomad_nomad_blocked_evals_memory',
      'nomad_nomad_blocked_evals_total_escaped',
      'nomad_nomad_blocked_evals_total_quota_limit',
    ]);
  });

  test.each([
    ['nomad_client_allocs_cpu_allocated', 'web'],
    ['nomad_client_allocs_memory_allocated', 'web'],
    ['nomad_client_allocs_restart', 'crash'],
    ['nomad_client_allocs_complete', 'done'],
    ['nomad_nomad_job_summary_running', 'web'],
    ['nomad_nomad_job_summary_complete', 'done'],
    ['nomad_nomad_job_summary_failed', 'crash'],
    ['nomad_nomad_job_summary_queued', 'big'],
    ['nomad_nomad_blocked_evals_job_memory', 'big'],
  ])("%s of %s has Nomad's value", (name, job) => {
    expect(valuesOf(nomad, name, { job })).toEqual([expect.any(Number)]);
    expect(valuesOf(ours, name, { job })).toEqual(valuesOf(nomad, name, { job }));
  });

  test('usage is what the task and the host really use', () => {
    const ofWeb = (name) => valuesOf(ours, `nomad_client_allocs_${name}`, { job: 'web' });
    const names = ['cpu_total_percent', 'cpu_user', 'cpu_system', 'cpu_total_ticks', 'memory_rss', 'memory_cache'];
    expect(names.flatMap(ofWeb)).toEqual([50, 40, 10, 1000, 40 * MIB, 32 * MIB]);
    expect(valuesOf(ours, 'nomad_client_host_cpu_idle')).toEqual([70, 70, 70, 70]);
    expect(valuesOf(ours, 'nomad_client_host_cpu_total_ticks', { cpu: 'cpu3' })).toEqual([600]);
    const ofHost = [
      'host_memory_used',
      'host_disk_used_percent',
      'allocated_memory',
      'unallocated_memory',
      'allocations_running',
      'allocations_terminal',
    ];
    expect(ofHost.flatMap((name) => valuesOf(ours, `nomad_client_${name}`))).toEqual([2048 * MIB, 25, 96, 544, 3, 2]);
    expect(['pending', 'running', 'dead'].flatMap((each) => valuesOf(ours, `nomad_nomad_job_status_${each}`))).toEqual([
      1, 5, 2,
    ]);
  });
});

describe('a host', () => {
  const writesInAMinute = async ({ region, pass }) => {
    const { usage } = region.cloud.embedded.leases;
    const before = usage.writeUnits;
    await pass(MINUTE);
    return usage.writeUnits - before;
  };

  test('writes no more for twenty tasks than for none, and its usage is under a minute old', async () => {
    const cluster = await clusterOf(1);
    await cluster.pass(MINUTE);
    const idle = await writesInAMinute(cluster);
    await cluster.run('web', { Count: 20 });
    await cluster.pass(MINUTE);
    expect(await writesInAMinute(cluster)).toBe(idle);
    const { At, Tasks } = await cluster.get('/drover/v1/usage/tasks');
    expect(Tasks.filter(({ MeasuredAt }) => At - MeasuredAt <= 35 * SECOND)).toHaveLength(20);
  });

  test('with more tasks than a beat carries, or that never beats, still reports them all', async () => {
    const cluster = await clusterOf(1, { byToken: true });
    const fresh = async () =>
      (await cluster.get('/drover/v1/usage/tasks')).Tasks.filter(({ Usage }) => Usage === 'fresh');
    await cluster.run('web', { Count: 2, memory: 10 });
    cluster.hosts[0].agent.loop.hearsRings(false);
    await cluster.pass(2 * MINUTE);
    expect(await fresh()).toHaveLength(2);
    cluster.hosts[0].agent.loop.hearsRings(true);
    await cluster.run('many', { Count: 60, memory: 10 });
    await cluster.pass(2 * MINUTE);
    expect(await fresh()).toHaveLength(62);
  });

  test('whose driver hangs goes on beating, and reports its other tasks', async () => {
    const cluster = await clusterOf(1);
    await cluster.run('web', { Count: 2 });
    await cluster.pass(30 * SECOND);
    let asked = 0;
    cluster.hosts[0].processes[0].run.stats = () => new Promise(() => asked++);
    await cluster.pass(2 * MINUTE);
    const { Tasks } = await cluster.get('/drover/v1/usage/tasks');
    expect([Tasks.map(({ Usage }) => Usage), asked]).toEqual([['fresh', 'missing'], 1]);
  });
});

describe('a chart', () => {
  const measured = (points) => [...new Set(points.filter((point) => point !== null))];

  test('of a job spans its rollout, and one of an allocation or a node has its own lines', async () => {
    const { run, pass, get, hosts } = await clusterOf(2);
    await run('web', { Count: 2, cpu: 300, memory: 400, ...using(0.5, 100) });
    await pass(3 * MINUTE);
    await run('web', { Count: 2, cpu: 300, memory: 400, ...using(0.1, 300) });
    await pass(3 * MINUTE);
    const job = await get('/drover/v1/usage/job/web');
    expect(job).toMatchObject({ StepMs: 30_000, NodesAsked: 2, Nodes: 2, Problems: [] });
    const [{ Name, Asked, CPU, MemoryMB }] = job.Series;
    expect([Name, Asked, CPU.length, CPU[100], CPU.at(-10), CPU.at(-2)]).toEqual([
      't',
      { CPU: 300, MemoryMB: 400 },
      120,
      null,
      1000,
      200,
    ]);
    expect(measured(MemoryMB)).toEqual([100, 300]);

    const { allocId } = hosts[0].processes[0].spec.allocation;
    const [task] = (await get(`/drover/v1/usage/allocation/${allocId}?window=day`)).Series;
    expect([task.Name, task.CPU.length, measured(task.CPU)]).toEqual(['t', 144, [200]]);
    const [node] = (await get(`/drover/v1/usage/node/${hosts[0].nodeId}`)).Series;
    expect(node).toMatchObject({ Asked: { CPU: 300, MemoryMB: 400 }, Capacity: { CPU: 8000, MemoryMB: 640 } });
    expect([measured(node.CPU), measured(node.MemoryMB)]).toEqual([[2400], [2048]]);
  });

  test('of a job shows a task at its limit, though its group has room to spare', async () => {
    const { run, pass, get } = await clusterOf(1);
    const taskOf = (Name, memory, mib) => ({ ...groupOf({ memory, ...using(0.1, mib) }).Tasks[0], Name });
    await run('web', { Tasks: [taskOf('roomy', 500, 10), taskOf('tight', 100, 95)] });
    await pass(MINUTE);
    const { Series } = await get('/drover/v1/usage/job/web');
    expect(Series.map(({ Group, Name, Asked, MemoryMB }) => [Group, Name, Asked.MemoryMB, measured(MemoryMB)])).toEqual(
      [
        ['g', 'roomy', 500, [10]],
        ['g', 'tight', 100, [95]],
      ],
    );
  });

  test('leaves out a node whose answer is nonsense', async () => {
    const { get, hosts } = await clusterOf(1);
    hosts[0].agent.usage.sampler.series = () => [[-1, 'many', null]];
    const { Problems } = await get(`/drover/v1/usage/node/${hosts[0].nodeId}`);
    expect(Problems).toEqual([expect.stringMatching(/is left out: its answer cannot be read/)]);
  });

  test('of a large job asks six nodes, and names one that does not answer', async () => {
    const { run, pass, get, hosts } = await clusterOf(7);
    await run('web', { Count: 7, memory: 400 });
    await pass(40 * SECOND);
    for (const host of hosts.slice(0, 2)) host.network = 'no gateway';
    const { NodesAsked, Nodes, Problems, Series } = await get('/drover/v1/usage/job/web');
    expect([NodesAsked, Nodes, measured(Series[0].CPU)]).toEqual([6, 7, [500]]);
    expect(Problems[0]).toMatch(/^Node \w{8} is left out: it did not answer within 5 s\.$/);
  });
});
