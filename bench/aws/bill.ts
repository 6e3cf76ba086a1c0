import { TAILS_INTERVAL_MS } from '../../src/agent/relay/archive.ts';
import { Link } from '../../src/agent/sync/link.ts';
import { DOORBELL_HOLD_SECONDS, FUNCTIONS, QUEUES } from '../../src/platform/topology.ts';
import { printTable } from '../report.ts';
import { TASKS_PER_NODE } from '../workload.ts';
import { Region } from './region.ts';

/** Dollars, on demand in us-east-1, with no free tier. */
const PRICES = {
  writeUnit: 0.625e-6,
  readUnit: 0.125e-6,
  invocation: 0.2e-6,
  gbSecond: 0.0000133334,
  queueRequest: 0.4e-6,
  fifoRequest: 0.5e-6,
  gatewayRequest: 1e-6,
  blobPut: 5e-6,
};
const MONTH_MS = 730 * 60 * 60_000;
const DAYS = 730 / 24;
const WATCHED_MS = 3 * 60_000;
const TASKS_PER_JOB = 10;
/** A rollout is metered for a few jobs, and multiplied. */
const JOBS_ROLLED = 5;
/** Lambda keeps this many long polls open on each queue that it consumes. */
const POLLERS = 5;
/** A message is sent, received and deleted. Batches make it fewer. */
const REQUESTS_PER_MESSAGE = 3;
/** The cost of sending a node's tails is the mean of this many calls. */
const TAILS_METERED = 50;
const SERVICES = ['DynamoDB', 'Lambda', 'HTTP API', 'SQS'] as const;

type Dollars = Record<(typeof SERVICES)[number], number>;

const service = (image: string) => ({
  count: TASKS_PER_JOB,
  task: { Env: { IMAGE: image } },
  group: {
    Networks: [{ DynamicPorts: [{ Label: 'http' }] }],
    Services: [{ Name: 'web', Provider: 'nomad', PortLabel: 'http' }],
    Update: { MaxParallel: 2, HealthCheck: 'task_states' },
  },
});

/** What a region has used so far, at list prices. */
class Meter {
  private readonly spent: Dollars = { DynamoDB: 0, Lambda: 0, 'HTTP API': 0, SQS: 0 };
  readonly region = new Region({
    onInvoked: (name, ms, messages) => {
      this.spent.Lambda +=
        PRICES.invocation + (Math.ceil(ms) / 1000) * (FUNCTIONS[name].memoryMb / 1024) * PRICES.gbSecond;
      if (name === 'api' || name === 'sync') this.spent['HTTP API'] += PRICES.gatewayRequest;
      if (name !== 'dispatch')
        this.spent.SQS +=
          messages * REQUESTS_PER_MESSAGE * (name === 'schedule' ? PRICES.fifoRequest : PRICES.queueRequest);
    },
    onRing: (nodeId) => {
      this.spent.SQS += REQUESTS_PER_MESSAGE * PRICES.queueRequest;
      this.region.hosts.get(nodeId)?.ring();
    },
  });

  /** Dollars spent while the work ran, and how long it took. */
  async during(work: () => Promise<unknown>): Promise<{ dollars: Dollars; ms: number }> {
    const [before, began] = [this.read(), this.region.timeline.now];
    await work();
    const dollars = this.read();
    for (const name of SERVICES) dollars[name] -= before[name];
    return { dollars, ms: this.region.timeline.now - began };
  }

  private read(): Dollars {
    const { table, leases } = this.region.cloud.embedded;
    const [reads, writes] = [
      table.usage.readUnits + leases.usage.readUnits,
      table.usage.writeUnits + leases.usage.writeUnits,
    ];
    return { ...this.spent, DynamoDB: reads * PRICES.readUnit + writes * PRICES.writeUnit };
  }
}

async function rollOut(region: Region, jobs: number, image: string): Promise<void> {
  const running = () =>
    [...region.hosts.values()].flatMap((host) => host.processes).filter(({ spec }) => spec.env.IMAGE === image);
  for (let at = 0; at < jobs; at++) await region.timeline.finish(region.submit(`job${at}`, service(image)), WATCHED_MS);
  for (let waited = 0; running().length < jobs * TASKS_PER_JOB; waited++) {
    if (waited === 100) throw new Error(`only ${running().length} tasks run image ${image}`);
    await region.timeline.run(10_000);
  }
  // Until the last of them has been judged healthy.
  await region.timeline.run(20_000);
  await region.until('the rollout ending', () => region.cloud.isIdle);
}

/** A month of one node's tails, if some task of it logs in every interval. Their size does not change the price of a call. */
async function monthOfTails(): Promise<number> {
  const meter = new Meter();
  const { region } = meter;
  await region.addHosts(1);
  const [host] = region.hosts.values();
  if (!host) throw new Error('no host has joined');
  await host.killAgent();
  const link = await Link.open(host.machine.deps);
  const { dollars } = await meter.during(async () => {
    for (let sent = 0; sent < TAILS_METERED; sent++)
      await region.timeline.finish(link.call('archive', { tails: 'AAAA' }), WATCHED_MS);
  });
  const each = SERVICES.reduce((sum, name) => sum + dollars[name] / TAILS_METERED, PRICES.blobPut);
  return (each * MONTH_MS) / TAILS_INTERVAL_MS;
}

/** Full nodes, on which every task is replaced by a rolling update once a day. */
async function monthlyBill(nodes: number, tailsPerNode: number): Promise<(string | number)[]> {
  const meter = new Meter();
  const { region } = meter;
  const jobs = (nodes * TASKS_PER_NODE) / TASKS_PER_JOB;
  await region.addHosts(nodes);
  await rollOut(region, jobs, 'one');
  // A worker learns the size of the fleet, and so the length of a lease, within a minute.
  await region.timeline.run(90_000);
  const rest = await meter.during(() => region.timeline.run(WATCHED_MS));
  const rollouts = await meter.during(() => rollOut(region, Math.min(jobs, JOBS_ROLLED), 'two'));
  const polls = ((nodes + POLLERS * Object.keys(QUEUES).length) * MONTH_MS) / (DOORBELL_HOLD_SECONDS * 1000);
  const atRest = SERVICES.map(
    (name) => (rest.dollars[name] * MONTH_MS) / rest.ms + (name === 'SQS' ? polls * PRICES.fifoRequest : 0),
  );
  const extra = SERVICES.reduce(
    (sum, name) => sum + rollouts.dollars[name] - (rest.dollars[name] * rollouts.ms) / rest.ms,
    0,
  );
  const daily = (extra / JOBS_ROLLED) * jobs * DAYS;
  const total = atRest.reduce((sum, each) => sum + each, daily);
  const amounts = [...atRest, daily, total, total + nodes * tailsPerNode];
  return [nodes, nodes * TASKS_PER_NODE, ...amounts.map((amount) => `$${amount.toFixed(2)}`)];
}

export async function bill(): Promise<void> {
  const rows = [];
  const tailsPerNode = await monthOfTails();
  for (const nodes of [0, 10, 100, 300, 1000]) rows.push(await monthlyBill(nodes, tailsPerNode));
  printTable(
    'SIMULATED, not billed by AWS: a month of the control plane',
    ['Nodes', 'Tasks', ...SERVICES, 'Daily rollouts', 'Total, silent tasks', 'Total, logging tasks'],
    rows,
  );
}
