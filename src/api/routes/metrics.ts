import { z } from 'zod';
import { countBlocked } from '../../control/history/gauges.ts';
import { currentCensus } from '../../control/usage/shared-census.ts';
import { acceptsGzip } from '../http.ts';
import { queryOf } from '../input.ts';
import { MAX_SHARDS, scrape } from '../metrics/scrape.ts';
import { A_TOKEN } from '../requirements.ts';
import { route } from '../route.ts';

const Shard = z
  .string()
  .transform((text) => /^(\d+)\/(\d+)$/.exec(text)?.slice(1).map(Number) ?? [])
  .transform(([number = 0, of = 0]) => ({ number, of }))
  .refine(
    ({ number, of }) => number >= 1 && number <= of && of <= MAX_SHARDS,
    `expected a part of a whole, such as 1/4, with at most ${MAX_SHARDS} parts`,
  );

const Query = z.object({
  format: z.enum(['json', 'prometheus']).default('json'),
  shard: Shard.default({ number: 1, of: 1 }),
});

export const METRICS = [
  route('GET /v1/metrics', A_TOKEN, async ({ platform, request, permissions }) => {
    const asked = { ...queryOf(request, Query), gzip: acceptsGzip(request) };
    // This gauge is promised to agree with `eval list`, and takes only a few reads.
    const counting = asked.shard.number === 1 ? countBlocked(platform) : undefined;
    const [census, blockedJobs] = await Promise.all([currentCensus(platform), counting]);
    return scrape(census, {
      ...asked,
      blockedJobs,
      seesNodes: permissions.inArea('node', 'read'),
      seesJobs: census.jobs.map((job) => permissions.onJob(job, 'read-job')),
    });
  }),
];
