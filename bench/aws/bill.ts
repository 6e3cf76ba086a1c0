import { join } from 'node:path';
import { SWEEP_MS } from '../../src/control/usage/counted-jobs.ts';
import { DOORBELL_HOLD_SECONDS } from '../../src/platform/topology.ts';
import { RETENTION_MS } from '../../src/scheduler/garbage.ts';
import { printTable } from '../report.ts';
import { inScratch } from '../scratch.ts';
import { TASKS_PER_NODE } from '../workload.ts';
import { defaultTemplate, fixedCharges } from './fixed.ts';
import { costOfKeeping } from './history.ts';
import { Meter, sum, totalOf } from './meter.ts';
import { DAY_MS, MONTH_MS, PRICES } from './prices.ts';
import type { Region } from './region.ts';
import { monthOfRenewals } from './renewals.ts';
import { type Scrapers, whileScraped } from './scrapes.ts';
import { SESSION_CHARGES } from './sessions.ts';
import { monthInCloudWatch, monthOfLogs } from './task-logs.ts';
import { printSecretPolls } from './task-secrets.ts';

const SIZES = (process.env.BILL_NODES ?? '0,10,100,500').split(',').map(Number);
/** Three m5.large. */
const NOMAD_DOLLARS = 210;
/** As long as a rest, so that each window holds the same syncs. */
const WINDOW_MS = 10 * 60_000;
const TASKS_PER_JOB = 10;
const TASKS_PER_FILLER = 500;
/** A rollout is metered for a few jobs, and multiplied. */
const JOBS_ROLLED = 5;
/** How often each task logs a line. The bill assumes the first. */
const LOGGING = new Map([
  ['A line a minute', 60_000],
  ['A line in 10 s', 10_000],
  ['A line a second', 1000],
]);

/** Who scrapes `/v1/metrics`. The bill assumes the first. */
const SCRAPING = new Map<string, Scrapers>([
  ['One server, every minute', { servers: 1, everyMs: 60_000 }],
  ['Two servers, every 30 s', { servers: 2, everyMs: 30_000 }],
  ['Three servers, every 5 s', { servers: 3, everyMs: 5000 }],
]);
/** The size at which `scrapes` meters them all. */
const USUAL_NODES = 100;
const NODES_PER_SHARD = 250;
/** A sweep reads each job's head and its count of reports. */
const SWEEP_UNITS_PER_JOB = 2;

const money = (amount: number, digits = 2) => `$${amount.toFixed(digits)}`;

const service = (image: string) => ({
  count: TASKS_PER_JOB,
  task: { Env: { IMAGE: image } },
  group: {
    Networks: [{ DynamicPorts: [{ Label: 'http' }] }],
    Services: [{ Name: 'web', Provider: 'nomad', PortLabel: 'http' }],
    Update: { MaxParallel: 2, HealthCheck: 'task_states' },
  },
});

async function rollOut(region: Region, jobs: number, image: string): Promise<void> {
  const running = () =>
    [...region.hosts.values()].flatMap((host) => host.processes).filter(({ spec }) => spec.env.IMAGE === image);
  for (let at = 0; at < jobs; at++) await region.timeline.finish(region.submit(`job${at}`, service(image)), WINDOW_MS);
  for (let waited = 0; running().length < jobs * TASKS_PER_JOB; waited++) {
    if (waited === 100) throw new Error(`only ${running().length} tasks run image ${image}`);
    await region.timeline.run(10_000);
  }
  // Until the last of them has been judged healthy.
  await region.timeline.run(20_000);
  await region.until('the rollout ending', () => region.cloud.isIdle);
}

/** The tasks that are never rolled cost the same at rest in a few large jobs, which take far less CPU to start. */
async function fill(region: Region, tasks: number): Promise<void> {
  const { task, group } = service('filler');
  const running = () => sum([...region.hosts.values()].map((host) => host.processes.length));
  const wanted = running() + tasks;
  for (let left = tasks; left > 0; left -= TASKS_PER_FILLER) {
    const shape = { count: Math.min(left, TASKS_PER_FILLER), task, group: { ...group, Update: { MaxParallel: 0 } } };
    await region.timeline.finish(region.submit(`filler${left}`, shape), WINDOW_MS);
  }
  for (let waited = 0; running() < wanted; waited++) {
    if (waited === 100) throw new Error(`only ${running()} of ${wanted} tasks run`);
    await region.timeline.run(10_000);
  }
}

/** Fills nodes with tasks. Meters a window at rest, and what rolling one job adds to such a window. */
async function meterCluster(nodes: number, windowMs: number) {
  const meter = new Meter();
  const { region } = meter;
  const { timeline } = region;
  const jobs = (nodes * TASKS_PER_NODE) / TASKS_PER_JOB;
  const rolled = Math.min(jobs, JOBS_ROLLED);
  await region.addHosts(nodes);
  await rollOut(region, rolled, 'one');
  await fill(region, (jobs - rolled) * TASKS_PER_JOB);
  // The timers of the first deployments' deadlines are due in ten minutes.
  await timeline.run(12 * 60_000);
  const rest = await meter.during(() => timeline.run(windowMs));
  const { tableBytes } = meter;
  const endAt = timeline.now + windowMs;
  const busy = await meter.during(async () => {
    await rollOut(region, rolled, 'two');
    if (timeline.now > endAt) throw new Error('the rollouts outlasted their window');
    await timeline.run(endAt - timeline.now);
  });
  return { meter, jobs, rest, tableBytes, rollout: rolled && (totalOf(busy) - totalOf(rest)) / rolled };
}

/** What scrapers add to a window in which one job is rolled, which is about the day's rate at the usual size. */
async function monthOfScrapes(
  nodes: number,
  { meter, jobs }: Awaited<ReturnType<typeof meterCluster>>,
  ways: Iterable<[string, Scrapers]>,
) {
  const { region } = meter;
  const { timeline } = region;
  let images = 0;
  const window = async () => {
    const endAt = timeline.now + WINDOW_MS;
    await rollOut(region, 1, `scraped${images++}`);
    await timeline.run(endAt - timeline.now);
  };
  await window();
  const unscraped = totalOf(await meter.during(window));
  // The fillers stand for many jobs, each of which a sweep would read.
  const sweeps = (jobs * SWEEP_UNITS_PER_JOB * PRICES.readUnit * MONTH_MS) / SWEEP_MS;
  const dollars = new Map<string, number>();
  for (const [name, some] of ways) {
    const scrapers = { ...some, shards: Math.ceil(nodes / NODES_PER_SHARD) };
    // The first census reads everything, and the spare ones are soon spent.
    await whileScraped(meter, scrapers, window);
    const scraped = await whileScraped(meter, scrapers, window);
    dollars.set(name, ((scraped - unscraped) * MONTH_MS) / WINDOW_MS + sweeps);
  }
  return dollars;
}

/** What it costs, after one job's rollout, to fire its last timers, collect what it has ended, and keep and sweep its history. */
async function collection(): Promise<number> {
  const nodes = 2;
  const [soon, later] = [await meterCluster(nodes, WINDOW_MS), await meterCluster(nodes, RETENTION_MS + 2 * WINDOW_MS)];
  const { run, entry } = await costOfKeeping();
  return later.rollout - soon.rollout + TASKS_PER_JOB * run + entry;
}

/** Full nodes, on which every task is replaced by a rolling update once a day. */
async function monthlyBill(nodes: number, each: { fixed: number; collection: number; logs: number }) {
  const metered = await meterCluster(nodes, WINDOW_MS);
  const { jobs, rest, tableBytes, rollout } = metered;
  const [scrapes = 0] = nodes > 0 ? (await monthOfScrapes(nodes, metered, [...SCRAPING].slice(0, 1))).values() : [];
  const windows = MONTH_MS / WINDOW_MS;
  const doorbellPolls = (nodes * MONTH_MS) / (DOORBELL_HOLD_SECONDS * 1000);
  return {
    Fixed: each.fixed,
    // Ended allocations and old versions are allowed as much room again.
    DynamoDB: rest.DynamoDB * windows + 2 * tableBytes * PRICES.tableByte,
    SQS: rest.SQS * windows + doorbellPolls * PRICES.queueRequest,
    'Lambda, gateway, their logs': (totalOf(rest) - rest.DynamoDB - rest.SQS) * windows,
    Rollouts: ((rollout + each.collection) * jobs * MONTH_MS) / DAY_MS,
    "Tasks' logs": nodes * each.logs,
    Scrapes: scrapes,
  };
}

async function printBill(scratch: string): Promise<void> {
  const fixed = fixedCharges(await defaultTemplate(join(scratch, 'stack')));
  printTable(
    'Fixed, from the default stack',
    ['Item', 'A month'],
    [...fixed].map(([item, dollars]) => [item, money(dollars)]),
  );
  printTable(
    'Worked out from list prices: exec sessions',
    ['Item', 'Costs'],
    SESSION_CHARGES.map(([item, dollars]) => [item, money(dollars, 5)]),
  );
  const logs = new Map<string, number>();
  for (const [name, everyMs] of LOGGING) logs.set(name, await monthOfLogs(join(scratch, String(everyMs)), everyMs));
  printTable(
    'SIMULATED: archiving the logs of a node',
    ['Each task logs', 'A month', 'More with CloudWatch Logs, from list prices'],
    [...LOGGING].map(([name, everyMs]) => [name, money(logs.get(name) ?? 0, 3), money(monthInCloudWatch(everyMs))]),
  );

  printTable(
    'SIMULATED: renewing the tokens of 1,000 tasks, which the bill leaves out',
    ['Each task has', 'A month'],
    [...(await monthOfRenewals())].map(([name, dollars]) => [name, money(dollars)]),
  );

  printSecretPolls();

  const [assumed = 0] = logs.values();
  const each = { fixed: sum(fixed.values()), collection: await collection(), logs: assumed };
  const bills = [];
  for (const nodes of SIZES) {
    const parts = await monthlyBill(nodes, each);
    const total = sum(Object.values(parts));
    console.error(`${nodes} nodes: ${money(total)}`);
    bills.push({ nodes, parts, total });
  }
  printTable(
    'SIMULATED, not billed by AWS: a month of the control plane',
    ['Nodes', ...Object.keys(bills[0]?.parts ?? {}), 'Total'],
    bills.map(({ nodes, parts, total }) => [nodes, ...[...Object.values(parts), total].map((amount) => money(amount))]),
  );
  const [low, high] = bills.slice(-2);
  if (!low || !high) return;
  const perNode = (high.total - low.total) / (high.nodes - low.nodes);
  const even = Math.floor(high.nodes + (NOMAD_DOLLARS - high.total) / perNode);
  console.log(`Each further node costs ${money(perNode, 3)}, so three Nomad servers are cheaper past ${even} nodes.`);
}

export const bill = (): Promise<void> => inScratch(printBill);

export async function scrapes(): Promise<void> {
  const dollars = await monthOfScrapes(USUAL_NODES, await meterCluster(USUAL_NODES, WINDOW_MS), SCRAPING);
  const rows = [...dollars].map(([name, amount]) => [name, money(amount)]);
  printTable(`SIMULATED: scraping the metrics of ${USUAL_NODES} nodes`, ['Prometheus', 'A month'], rows);
}
