import { median, printTable } from '../report.ts';
import { TASKS_PER_NODE } from '../workload.ts';
import { HOUR_MS, Region } from './region.ts';

const STARTS = 200;
/** The first and last tenth are left out of a rate, as the workers are not all busy then. */
const EDGE = 0.1;

async function startLatency(): Promise<number[]> {
  const region = new Region();
  const { timeline } = region;
  let startedAt = 0;
  const starting = () => {
    startedAt = timeline.now;
  };
  await region.addHosts(STARTS / TASKS_PER_NODE, { observer: { starting } });
  const times: number[] = [];
  for (let run = 0; run < STARTS; run++) {
    await timeline.run(region.weather.between(2000, 3000));
    const began = timeline.now;
    void region.submit(`job${run}`, { count: 1 });
    await region.until('a start', () => startedAt > began);
    times.push(startedAt - began);
  }
  return times.sort((a, b) => a - b);
}

async function placementRate(workers: number, nodes: number, jobs: number, count: number, hasQuota = false) {
  const placedAt: number[] = [];
  const region: Region = new Region({
    scheduleWorkers: workers,
    leaseMs: 24 * HOUR_MS,
    onCommit(changes) {
      for (const { before, after } of changes)
        if (!before && after?.kind === 'allocation') placedAt.push(region.timeline.now);
    },
  });
  await region.addSilentNodes(nodes);
  if (hasQuota) {
    const Limits = [{ Region: 'global', RegionLimit: { MemoryMB: 1e9 } }];
    await region.timeline.finish(region.call('PUT', '/v1/quota/team', { Limits }), HOUR_MS);
    await region.timeline.finish(region.call('PUT', '/v1/namespace/default', { Quota: 'team' }), HOUR_MS);
  }
  const { transactions } = region.cloud.table;
  // The submissions are left out, since they cannot meet.
  Object.assign(transactions, { tried: -jobs, cancelled: 0 });
  const submissions = Array.from({ length: jobs }, (_, at) =>
    region.timeline.sleep(5 * at).then(() => region.submit(`job${at}`, { count })),
  );
  await region.timeline.finish(Promise.all(submissions), HOUR_MS);
  await region.until('every placement', () => placedAt.length === jobs * count);
  const middle = placedAt.slice(EDGE * placedAt.length, (1 - EDGE) * placedAt.length);
  const rate = (1000 * middle.length) / ((middle.at(-1) ?? 0) - (middle[0] ?? 0));
  const [throttled] = [...(region.partitions?.throttles ?? [])].sort(([, a], [, b]) => b - a);
  const cancelled = `${((100 * transactions.cancelled) / transactions.tried).toFixed(1)}%`;
  return [
    `${jobs} × ${count}`,
    nodes,
    workers,
    rate,
    cancelled,
    throttled ? `${throttled[0]} (${throttled[1]})` : 'nothing',
  ];
}

export async function rates(): Promise<void> {
  const times = await startLatency();
  printTable(
    `SIMULATED, not measured on AWS: submit to process started, ${STARTS} runs (ms)`,
    ['Median', '90th percentile', 'Slowest'],
    [[median(times), times[0.9 * STARTS] ?? 0, times.at(-1) ?? 0]],
  );
  printTable(
    'SIMULATED, not measured on AWS: sustained placement rate',
    ['Jobs × count', 'Nodes', 'Workers', 'Placements a second', 'Transactions cancelled', 'Most throttled (times)'],
    [
      await placementRate(8, 1000, 1, 5000),
      await placementRate(8, 1000, 100, 100),
      await placementRate(16, 1000, 100, 100),
      await placementRate(16, 5000, 200, 250),
      await placementRate(64, 5000, 200, 250),
    ],
  );
}

/** Every job is under the same quota, so their passes all meet at its ledger. */
export async function quotaRates(): Promise<void> {
  const rows = [];
  for (const [jobs, count] of [
    [200, 1],
    [20, 100],
  ] as const) {
    for (const hasQuota of [false, true])
      rows.push([hasQuota ? 'one' : 'none', ...(await placementRate(8, 200, jobs, count, hasQuota))]);
  }
  printTable(
    'SIMULATED, not measured on AWS: placement rate under one quota',
    [
      'Quota',
      'Jobs × count',
      'Nodes',
      'Workers',
      'Placements a second',
      'Transactions cancelled',
      'Most throttled (times)',
    ],
    rows,
  );
}
