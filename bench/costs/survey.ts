import { RECOUNT_AFTER_SECONDS } from '../../src/control/jobs/summaries.ts';
import { alarm, minute } from '../../src/control/triggers/timers.ts';
import { CENSUS_EVERY_MS } from '../../src/control/usage/shared-census.ts';
import { SETTLED_MS } from '../../src/store/families.ts';
import { printTable } from '../report.ts';
import { MeteredCluster } from './cluster.ts';
import { tellUsage } from './usage.ts';

/** The usual size. Each figure is taken at this, and at ten times it. */
const USUAL = { nodes: 100, jobs: 30, largeJob: 200, blocked: 10 };
const JOB_SIZE = 50;
const NODES_PER_SHARD = 250;
const TOO_LARGE = { count: 1, task: { Resources: { CPU: 10, MemoryMB: 100_000 } } };

async function build(scale: number): Promise<MeteredCluster> {
  const cluster = new MeteredCluster();
  // So that each node runs many jobs.
  await cluster.call('PUT', '/v1/operator/scheduler/configuration', { SchedulerAlgorithm: 'spread' });
  for (let at = 0; at < USUAL.nodes * scale; at++) await cluster.join();
  await cluster.settle();
  await cluster.submit('large', { count: USUAL.largeJob * scale });
  for (let at = 0; at < USUAL.jobs * scale; at++) await cluster.submit(`job${at}`, { count: JOB_SIZE });
  await cluster.passMinutes(2);
  return cluster;
}

async function survey(scale: number): Promise<Map<string, string>> {
  const cluster = await build(scale);
  const { platform } = cluster;
  const figures = new Map<string, string>();
  const measureAlone = async (title: string, action: () => Promise<unknown>) => {
    const { reads, writes } = await cluster.cost(action);
    figures.set(title, [reads, writes].map((units) => Math.ceil(units).toLocaleString('en-US')).join(' / '));
    await cluster.settle();
  };
  /** With all that follows from it at once. */
  const measure = (title: string, action: () => Promise<unknown>) =>
    measureAlone(title, () => action().then(() => cluster.settle()));
  const get = (path: string, tag?: string) => cluster.call('GET', path, undefined, tag ? { 'if-none-match': tag } : {});
  const node = cluster.nodes.find(({ runs }) => [...runs.values()].some(({ jobId }) => jobId === 'large'));
  const { allocId } = [...(node?.runs.values() ?? [])].find(({ jobId }) => jobId === 'large') ?? {};
  if (!node || !allocId) throw new Error('the large job does not run');

  await measure('A list of the jobs', () => get('/v1/jobs'));
  const { headers } = await get('/v1/job/large/allocations?index=1');
  await measureAlone("A query for the large job's allocations, held 25 s", () =>
    get(`/v1/job/large/allocations?index=${headers['x-nomad-index']}`),
  );
  await measure('`why` for the large job', () => get('/drover/v1/job/large/why'));
  let tag = '""';
  const pollOverview = async () => {
    tag = (await get('/drover/v1/overview/jobs', tag)).headers.etag ?? tag;
  };
  await measure("The overview's jobs, at first", pollOverview);
  await platform.clock.sleep(SETTLED_MS);
  await pollOverview();
  await measure('The same, while nothing changes', pollOverview);
  await measure('A report from the large job', () => cluster.sync(node, [{ allocId, status: 'running' }]));
  await measure("The overview's jobs, after that report", pollOverview);
  await measure('The pass that follows that report', () => platform.clock.sleep(RECOUNT_AFTER_SECONDS * 1000));
  await measure('A node joins', () => cluster.join());
  await measure('A node is made ineligible', () =>
    cluster.call('PUT', `/v1/node/${node.nodeId}/eligibility`, { Eligibility: 'ineligible' }),
  );
  await measure('A tick', () => alarm(platform, JSON.stringify({ kind: 'tick' })));

  for (let at = 0; at < USUAL.blocked * scale; at++) await cluster.submit(`blocked${at}`, TOO_LARGE);
  await cluster.passMinutes(2);
  await measure('A job of one comes and goes', async () => {
    await cluster.submit('small', { count: 1 });
    await cluster.settle();
    await cluster.call('DELETE', '/v1/job/small');
  });
  await cluster.passMinutes(2);
  await measure("A minute's sweeps and gauges", () => minute(platform));
  await tellUsage(cluster);
  const scrape = async () => {
    for (let shard = 1, shards = Math.ceil(cluster.nodes.length / NODES_PER_SHARD); shard <= shards; shard++) {
      const path = `/v1/metrics?format=prometheus&shard=${shard}/${shards}`;
      await cluster.call('GET', path, undefined, { 'accept-encoding': 'gzip' });
    }
  };
  await measure('`/v1/metrics`, at first', scrape);
  await platform.clock.sleep(SETTLED_MS);
  await scrape();
  await platform.clock.sleep(CENSUS_EVERY_MS);
  await measure('The same, with a new census', scrape);
  await measure('The same, from the last census', scrape);
  await measure('Five idle minutes, in which each blocked job is tried', () => cluster.passMinutes(5));
  await measure('`system gc`', () => cluster.call('PUT', '/v1/system/gc'));
  return figures;
}

export async function costs(): Promise<void> {
  const [usual, large] = [await survey(1), await survey(10)];
  printTable(
    'Read units / write units',
    ['', 'Usual size', 'Ten times'],
    [...usual].map(([title, figure]) => [title, figure, large.get(title) ?? '']),
  );
}
