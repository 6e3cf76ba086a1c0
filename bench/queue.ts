import pMap from 'p-map';
import { dispatchJob } from '../src/control/jobs/launch.ts';
import { minute } from '../src/control/triggers/timers.ts';
import { startDev } from '../src/dev/start.ts';
import { Permissions } from '../src/model/acl.ts';
import { MAX_HELD, MAX_RUNNING_KEY } from '../src/model/queue.ts';
import { silentLog } from '../src/platform/embedded/platform.ts';
import { PRICES } from './aws/prices.ts';
import { HOUR_MS, Region } from './aws/region.ts';
import { Client, now, until } from './client.ts';
import { median, printTable } from './report.ts';
import { inScratch } from './scratch.ts';
import { jobOf, type Shape } from './workload.ts';

const LAUNCHES = 10_000;
const LIMIT = 50;
const HOSTS = 5;
const TASK_SECONDS = 1;
const CALLERS = 16;
const REPEATS = 5;

const queuedJob = (limit: number, task?: Shape['task']) => ({
  ...jobOf('work', { count: 1, type: 'batch', task }),
  ParameterizedJob: {},
  Meta: { [MAX_RUNNING_KEY]: `${limit}` },
});

const percentile = (sorted: number[], share: number): number => sorted[Math.floor(share * (sorted.length - 1))] ?? 0;

/** On simulated AWS: the real handlers and agent logic, with assumed delays and processes that only take their time. */
export async function turnover(launches = LAUNCHES): Promise<void> {
  const region = new Region();
  const { timeline } = region;
  const starts: number[] = [];
  await region.addHosts(HOSTS, { observer: { starting: () => starts.push(timeline.now) } });
  const Job = queuedJob(LIMIT, { Env: { RUNS: `${TASK_SECONDS}` } });
  await timeline.finish(region.call('PUT', '/v1/jobs', { Job }), HOUR_MS);
  const began = timeline.now;
  const dispatch = () => region.call('PUT', '/v1/job/work/dispatch', {});
  await timeline.finish(pMap(Array(launches).keys(), dispatch, { concurrency: CALLERS }), HOUR_MS);
  const dispatchedAt = timeline.now;
  await region.until('the last start', () => starts.length === launches);

  // Tasks are all as long, so the nth to end frees the seat of the start that comes a limit later.
  const gaps = starts.slice(LIMIT).map((start, at) => start - (starts[at] ?? 0) - TASK_SECONDS * 1000);
  gaps.sort((a, b) => a - b);
  if (percentile(gaps, 0) < 0) throw new Error(`more than ${LIMIT} launches ran at once`);
  printTable(
    `${launches} dispatches of ${TASK_SECONDS} s from ${CALLERS} callers, under a limit of ${LIMIT}, on simulated AWS`,
    ['', ''],
    [
      ['Dispatches a second', (1000 * launches) / (dispatchedAt - began)],
      ['Milliseconds from one ending to the next starting: median', median(gaps)],
      ['95th percentile', percentile(gaps, 0.95)],
      ['99th percentile', percentile(gaps, 0.99)],
      ['Longest', percentile(gaps, 1)],
      ['Seconds until the last start', (timeline.now - began) / 1000],
    ],
  );
}

/** On `drover dev`'s control plane, in real time. Its one node never syncs, so the first launch keeps the only seat. */
export function costOfHolding(depth = MAX_HELD): Promise<void> {
  return inScratch(async (dataDir) => {
    const log = { ...silentLog, error: console.error };
    const dev = await startDev({ port: 0, dataDir, leaseMs: 24 * HOUR_MS, log });
    const { platform } = dev;
    const client = new Client(dev.address);
    const quiet = () =>
      until('quiet', async () => platform.stream.isEmpty && platform.eventStream.isEmpty && platform.work.size === 0);
    const metered = async (work: () => Promise<unknown>) => {
      const [before, began] = [{ ...platform.table.usage }, now()];
      await work();
      const ms = now() - began;
      await quiet();
      const { readUnits, writeUnits } = platform.table.usage;
      return { ms, reads: readUnits - before.readUnits, writes: writeUnits - before.writeUnits };
    };
    const operator = { platform, permissions: Permissions.ALL };
    const request = { payload: new Uint8Array(), meta: {} };
    const dispatch = () => dispatchJob(operator, { namespace: 'default', jobId: 'work' }, request);
    const reading = (path: string) => () => client.text('GET', path);
    const routine = async (launch: string) => {
      const calls = {
        'The list of jobs': reading('/v1/jobs'),
        "The console's list of jobs": reading('/drover/v1/overview/jobs'),
        "The parent's summary": reading('/v1/job/work/summary'),
        'A page of its queue': reading('/drover/v1/job/work/queue'),
        '`why` of the last in line': reading(`/drover/v1/job/${launch}/why`),
        "A minute's upkeep": () => minute(platform),
      };
      const costs = [];
      for (const [name, call] of Object.entries(calls)) {
        const runs = await pMap(Array(REPEATS).keys(), () => metered(call), { concurrency: 1 });
        costs.push({ name, reads: median(runs.map(({ reads }) => reads)), ms: median(runs.map(({ ms }) => ms)) });
      }
      return costs;
    };
    try {
      await client.joinFakeNodes(1);
      await client.text('PUT', '/v1/jobs', { Job: queuedJob(1) });
      await metered(dispatch);
      const second = await dispatch();
      await quiet();
      const few = await routine(second.jobId);
      const filling = await metered(() => pMap(Array(depth - 2).keys(), dispatch, { concurrency: CALLERS }));
      const last = await dispatch();
      await quiet();
      const many = await routine(last.jobId);
      const cancelling = await metered(() => client.text('DELETE', '/drover/v1/job/work/queue'));
      printTable(
        `Each of ${depth} held launches, on the embedded table`,
        ['', 'Write units', 'Read units', 'Dollars a million, for the table'],
        Object.entries({ Dispatching: filling, Cancelling: cancelling }).map(([name, { writes, reads }]) => [
          ...[name, writes / depth, reads / depth],
          (1e6 * (writes * PRICES.writeUnit + reads * PRICES.readUnit)) / depth,
        ]),
      );
      printTable(
        'Routine work, by the launches held',
        ['', 'Read units at 1', `at ${depth}`, 'Milliseconds at 1', `at ${depth}`],
        few.map(({ name, reads, ms }, at) => [name, reads, many[at]?.reads ?? 0, ms, many[at]?.ms ?? 0]),
      );
    } finally {
      await dev.stop();
    }
  });
}
