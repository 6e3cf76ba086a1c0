import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import type { AllocationRunner } from '../../src/agent/allocation/runner.ts';
import { PUT_LIMITS } from '../../src/agent/cloudwatch/batch.ts';
import { makeTaskDirectories } from '../../src/agent/host/directories.ts';
import { logTarget, taskDirectories } from '../../src/agent/host/layout.ts';
import { Archive, TAILS_INTERVAL_MS } from '../../src/agent/relay/archive.ts';
import { LOG_TAILS_PREFIX } from '../../src/platform/topology.ts';
import { INCREMENT_SLOTS, MAX_INCREMENT_BYTES } from '../../src/protocol/host-rows.ts';
import type { Weather } from '../../test/simulation/cloud/weather.ts';
import { TASKS_PER_NODE } from '../workload.ts';
import { Meter, totalOf } from './meter.ts';
import { DAY_MS, MONTH_MS, PRICES } from './prices.ts';
import { HOUR_MS } from './region.ts';

/** A heavy log is followed for this many lines, and not for its whole day. */
const MAX_LINES = 10_000;
/** How long the bucket holds a byte: a stretch for its task's day, its run's 30 and two as an old version, and old tails for a day or two. */
const KEPT_DAYS = { stretch: 33, tails: 2 };
const PATHS = ['/api/v1/orders', '/api/v1/users', '/api/v1/cart/items', '/search', '/healthz'];

/** A line of about 120 bytes, of which a time, an ID and some figures differ from line to line. */
function lineAt(weather: Weather, at: number): string {
  const [id, ms] = [weather.uuid().slice(-12), weather.span(1, 900).toFixed(1)];
  const request = `method=GET path=${weather.pick(PATHS)} status=${weather.odds(0.9) ? 200 : 404}`;
  return `${new Date(at).toISOString()} level=info msg=request id=${id} ${request} duration=${ms}ms\n`;
}

const LINE_BYTES = 120;

/** What a fleet with `cloudWatchLogs` pays for a full node. The bill leaves it out, since it is off by default. */
export const monthInCloudWatch = (lineEveryMs: number): number =>
  TASKS_PER_NODE * (MONTH_MS / lineEveryMs) * (LINE_BYTES + PUT_LIMITS.perEvent) * PRICES.logByte;

/**
 * A month of archiving for a full node, each of whose tasks logs a line so often and ends after a day. The agent's own
 * archive reads real files.
 */
export async function monthOfLogs(dataDir: string, lineEveryMs: number): Promise<number> {
  const meter = new Meter();
  const { region } = meter;
  const { timeline, weather } = region;
  await region.addHosts(1);
  const [host] = region.hosts.values();
  await timeline.finish(region.submit('job', { count: TASKS_PER_NODE }), HOUR_MS);
  await region.until('the tasks starting', () => host?.processes.length === TASKS_PER_NODE);
  const { link, agent } = host ?? {};
  if (!link || !agent) throw new Error('no host has joined');

  const allocations = [...agent.allocations.values()].map(({ id, record }) => {
    const directories = taskDirectories(dataDir, id, 't');
    makeTaskDirectories(directories);
    const file = join(logTarget(directories).directory, 'stdout.0');
    const task = { record: { name: 't' }, run: {} as object | undefined, isDead: false };
    return { file, record, task, tasks: [task], nextAt: timeline.now + weather.between(0, lineEveryMs) };
  });
  // Virtual time moves only during a call, so little but the archive is metered.
  const driven = {
    rows: link.rows,
    identity: link.identity,
    nextSequence: () => link.nextSequence(),
    call: (...call: Parameters<typeof link.call>) => timeline.finish(link.call(...call), HOUR_MS),
    write: (...write: Parameters<typeof link.write>) => timeline.finish(link.write(...write), HOUR_MS),
  };
  let { now } = timeline;
  const fail = (_: string, problem: string) => {
    throw new Error(problem);
  };
  const archive = new Archive(driven, dataDir, fail, { ...timeline.clock(), now: () => now });
  const catchUp = () => archive.catchUp(allocations as unknown as AllocationRunner[], 'rotated');

  const lifeMs = Math.min(DAY_MS, MAX_LINES * lineEveryMs);
  const dollars = await meter.during(async () => {
    for (const endAt = now + lifeMs; now < endAt; await catchUp()) {
      now += TAILS_INTERVAL_MS;
      for (const each of allocations)
        for (; each.nextAt < now; each.nextAt += lineEveryMs) appendFileSync(each.file, lineAt(weather, each.nextAt));
    }
    for (const { task } of allocations) Object.assign(task, { run: undefined, isDead: true });
    await catchUp();
  });
  let stored = INCREMENT_SLOTS * MAX_INCREMENT_BYTES * PRICES.tableByte;
  for (const [prefix, bytes] of meter.putBytes)
    stored +=
      ((bytes * DAY_MS) / lifeMs) * KEPT_DAYS[prefix === LOG_TAILS_PREFIX ? 'tails' : 'stretch'] * PRICES.blobByte;
  return (totalOf(dollars) * MONTH_MS) / lifeMs + stored;
}
