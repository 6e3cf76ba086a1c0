import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { totalmem } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { ROOT } from '../../scripts/bundles.ts';
import { operatorOf } from '../cli/drover.ts';
import { groupOf, NO_ROLLOUT } from '../control/fixtures.ts';
import { MIB } from '../metrics/reports.ts';
import { type Cluster, startCluster } from '../support/cluster.ts';
import { Daemon, run } from '../support/processes.ts';
import { dashboardQueries } from './dashboards.ts';

/** A real Prometheus scrapes `drover dev` by the example's settings, while two agents run real tasks. */

const { PROMETHEUS_BIN, PATH } = process.env;
const env = { PATH: PROMETHEUS_BIN ? `${dirname(PROMETHEUS_BIN)}:${PATH}` : PATH };
const promtool = (args: string[], input?: string) => run(['promtool', ...args], { env, input });

/** Longer than a census that has no allowance left is kept. */
const PATIENCE = { timeout: 90_000, interval: 250 };
const AWKWARD = 'odd"job\\{é}';
const node = (script: string) => ({ task: { Config: { command: process.execPath, args: ['-e', script] } } });

let cluster: Cluster;
let prometheus: Daemon;
let address: string;
const operator = operatorOf(() => cluster);

async function query(text: string): Promise<{ labels: Record<string, string>; value: number }[]> {
  const reply = await (await fetch(`http://${address}/api/v1/query?query=${encodeURIComponent(text)}`)).json();
  expect(reply, text).toMatchObject({ status: 'success' });
  return reply.data.result.map(({ metric, value }) => ({ labels: metric, value: Number(value[1]) }));
}

const untilData = (text: string) =>
  prometheus
    .until(async () => (await query(text).catch(() => []))[0], PATIENCE)
    .catch((error) => {
      throw new Error(`no data for ${text}\n${cluster.output()}`, { cause: error });
    });

async function freeAddress() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return `127.0.0.1:${port}`;
}

async function runJobs() {
  const submit = (ID, group, job = {}) =>
    cluster.api('PUT', '/v1/jobs', { Job: { ID, TaskGroups: [groupOf(group)], ...job } });
  const holds =
    'const held = Buffer.alloc(100 << 20, 1); setInterval(() => { for (const end = Date.now() + 50; Date.now() < end; ) held[0]++; }, 250)';
  await submit('web', { memory: 300, ...NO_ROLLOUT, ...node(holds) }, { Type: 'system' });
  await submit(AWKWARD, { ...NO_ROLLOUT, task: { Config: { command: '/bin/sleep', args: ['3600'] } } });
  await submit('big', { memory: 9_999_999 }, { Type: 'batch' });
  const twice = { RestartPolicy: { Attempts: 1, Delay: 1e9, Mode: 'fail' }, ReschedulePolicy: { Attempts: 0 } };
  await submit('greedy', { memory: 64, ...twice, ...node('Buffer.alloc(500 << 20, 1)') }, { Type: 'batch' });
}

beforeAll(async () => {
  await promtool(['--version']).catch(() => {
    throw new Error('test:prometheus needs `prometheus` and `promtool` on PATH, or beside PROMETHEUS_BIN');
  });
  cluster = await startCluster({ acl: true, heartbeatTtl: '9s' });
  const [{ nodeId }] = [await cluster.startAgent(), await cluster.startAgent()];
  const { Attributes } = await cluster.api('GET', `/v1/node/${nodeId}`);
  if (Attributes['driver.raw_exec.cgroups'] === 'none') throw new Error('test:prometheus needs root, for cgroups');
  await runJobs();

  await operator.run(['acl', 'policy', 'apply', 'metrics', join(ROOT, 'examples/metrics-policy.hcl')]);
  const { SecretID } = await operator.json('acl token create --name prometheus --policy metrics');
  const { directory } = cluster;
  writeFileSync(join(directory, 'drover-token'), `${SecretID}\n`);
  const settings = readFileSync(join(ROOT, 'examples/prometheus.yml'), 'utf8')
    .replace('127.0.0.1:4646', new URL(cluster.address).host)
    .replace(/(scrape_\w+): \d+s/g, '$1: 3s');
  writeFileSync(join(directory, 'prometheus.yml'), settings);
  address = await freeAddress();
  prometheus = new Daemon(
    ['prometheus', '--config.file=prometheus.yml', '--storage.tsdb.path=series', `--web.listen-address=${address}`],
    { cwd: directory, env },
  ).start();
  await untilData(`count(nomad_client_allocs_memory_rss{exported_job="web"} > ${100 * MIB}) == 2`);
}, 180_000);

afterAll(async () => {
  await prometheus?.kill();
  await cluster?.stop();
});

test("all 21 queries of Grafana's Nomad dashboards return data, for each node", async () => {
  const instances = (await query('nomad_client_uptime{datacenter="dc1"}')).map(({ labels }) => labels.instance);
  expect(instances.sort()).toEqual(['node-1', 'node-2']);
  for (const instance of instances) {
    const queries = dashboardQueries(instance);
    const empty = [];
    for (const text of queries) if (!Number.isFinite((await query(text))[0]?.value)) empty.push(text);
    expect([queries.length, empty]).toEqual([21, []]);
  }
});

test('the figures are those of the real tasks and host', async () => {
  const [{ value: rss }] = await query('max(nomad_client_allocs_memory_rss{exported_job="web"})');
  expect(rss / MIB).toBeLessThan(300);
  await untilData('nomad_client_allocs_cpu_total_percent{exported_job="web"} > 1 < 100');
  await untilData(`nomad_client_allocs_cpu_total_percent{exported_job=${JSON.stringify(AWKWARD)}} == 0`);
  const [{ value: total }] = await query('nomad_client_host_memory_total{instance="node-1"}');
  expect(total).toBe(Math.round(totalmem() / MIB) * MIB);
});

test.each([
  'nomad_nomad_blocked_evals_total_blocked == 1',
  'nomad_nomad_job_summary_queued{exported_job="big"} == 1',
  'nomad_nomad_job_summary_failed{exported_job="greedy"} == 1',
  'nomad_client_allocs_restart{exported_job="greedy"} == 1',
  'nomad_client_allocs_oom_killed{exported_job="greedy"} == 2',
])('an alert on %s fires', async (text) => {
  expect(await untilData(text)).toHaveProperty('labels.job', 'nomad');
});

test("promtool parses the output, and its only remarks are those that it makes of Nomad's names", async () => {
  const remarksOn = async (text) => (await promtool(['check', 'metrics'], text)).stderr.split('\n').filter(Boolean);
  const ours = await remarksOn(await operator.run('operator metrics --format prometheus'));
  const nomads = await remarksOn(readFileSync(join(ROOT, 'test/metrics/nomad.prom'), 'utf8'));
  // The recording has no task that was killed for memory.
  expect(ours.filter((remark) => !nomads.includes(remark))).toEqual([
    'nomad_client_allocs_oom_killed counter metrics should have "_total" suffix',
  ]);
  expect(await promtool(['check', 'config', join(cluster.directory, 'prometheus.yml')])).toMatchObject({ code: 0 });
});

test('drover top and the charts show the same tasks', async () => {
  expect(await operator.run('top web --sort memory')).toMatch(
    /^\w{8} +web +t +node-\d +\d+ MHz +100 MHz +\d+% +1\d\d MiB +300 MiB +\d+%$/m,
  );
  expect(await operator.run('top --node node-2 --limit 1')).toMatch(/default +web +t +node-2 /);
  expect(await operator.run('top --nodes')).toMatch(/^\w{8} +node-1 +\d+ MHz /m);
  expect(await operator.attempt('top --nodes web')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('takes no job'),
  });
  const watching = operator.launch('top --watch', undefined);
  await vi.waitUntil(() => watching.stdout().includes('Allocation'), PATIENCE);
  watching.interrupt();
  expect(await watching.done).toBe(130);

  const { Series, Problems } = await cluster.api('GET', '/drover/v1/usage/job/web');
  expect([Problems, Math.max(...Series[0].MemoryMB) > 100]).toEqual([[], true]);
});
