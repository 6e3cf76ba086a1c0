import { sweepExpired } from '../../src/control/history/expiry.ts';
import { AUDIT_RETENTION_DAYS } from '../../src/model/audit.ts';
import { RUN_RETENTION_DAYS } from '../../src/model/run.ts';
import { Meter } from './meter.ts';
import { DAY_MS, MONTH_MS, PRICES } from './prices.ts';
import { HOUR_MS } from './region.ts';

const TASKS = 10;
/** A submission, a stop and a collection. */
const CHANGES = 3;

/** What one run and one audit entry cost after they are written: their storage, and the sweep that deletes them. */
export async function costOfKeeping(): Promise<{ run: number; entry: number }> {
  const meter = new Meter();
  const { region } = meter;
  const { timeline, cloud } = region;
  await region.addHosts(1);
  const steps = [
    () => region.submit('job', { count: TASKS }),
    () => region.call('DELETE', '/v1/job/job'),
    () => region.call('PUT', '/v1/system/gc'),
  ];
  for (const step of steps) {
    await timeline.finish(step(), HOUR_MS);
    await timeline.run(2 * 60_000);
  }
  await region.until('the collection ending', () => cloud.isIdle);

  /** Sweeps as if so many days had passed, and a few hours more. */
  async function sweepAfter(days: number) {
    const at = Math.ceil((timeline.now + days * DAY_MS) / HOUR_MS + 1) * HOUR_MS;
    const platform = { ...cloud.platform, clock: { ...cloud.platform.clock, now: () => at } };
    const held = meter.tableBytes;
    const spent = await meter.during(() => timeline.finish(sweepExpired(platform), HOUR_MS));
    return spent.DynamoDB + spent.S3 + ((held - meter.tableBytes) * PRICES.tableByte * days * DAY_MS) / MONTH_MS;
  }
  const idle = await sweepAfter(0);
  const run = ((await sweepAfter(RUN_RETENTION_DAYS)) - idle) / TASKS;
  return { run, entry: ((await sweepAfter(AUDIT_RETENTION_DAYS.usual)) - idle) / CHANGES };
}
