import { CENSUS_PREFIX } from '../../src/platform/topology.ts';
import { type Meter, totalOf } from './meter.ts';
import { DAY_MS, MONTH_MS, PRICES } from './prices.ts';

/** Prometheus servers, each of which scrapes the whole cluster in so many parts. */
export interface Scrapers {
  servers: number;
  everyMs: number;
  shards?: number;
}

/** Dollars that are spent while the work runs beside the scrapers, with what the bucket keeps of their censuses. */
export async function whileScraped(
  meter: Meter,
  { servers, everyMs, shards = 1 }: Scrapers,
  work: () => Promise<unknown>,
) {
  const { cloud, timeline } = meter.region;
  const failures: string[] = [];
  let isOver = false;
  const scrape = async (server: number) => {
    await timeline.sleep((server * everyMs) / servers);
    while (!isOver) {
      const next = timeline.sleep(everyMs);
      for (let shard = 1; shard <= shards; shard++) {
        const path = `/v1/metrics?format=prometheus&shard=${shard}/${shards}`;
        const { status, body } = await cloud.request('GET', path, undefined, undefined, undefined, {
          'accept-encoding': 'gzip',
        });
        if (status !== 200) failures.push(body);
      }
      await next;
    }
  };
  const stored = () => meter.putBytes.get(CENSUS_PREFIX) ?? 0;
  const before = stored();
  for (let server = 0; server < servers; server++) void scrape(server);
  const spent = await meter.during(work);
  isOver = true;
  if (failures.length > 0) throw new Error(`a scrape failed: ${failures[0]}`);
  // An old version is kept for a day, and until the midnight after.
  return totalOf(spent) + (stored() - before) * PRICES.blobByte * ((2 * DAY_MS) / MONTH_MS);
}
