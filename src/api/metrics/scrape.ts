import { gzipSync } from 'node:zlib';
import { LRUCache } from 'lru-cache';
import { type Census, usageIn } from '../../control/usage/census.ts';
import { placedTasks } from '../../control/usage/placed-tasks.ts';
import { sha256 } from '../../model/digest.ts';
import { groupBy } from '../../scheduler/grouping.ts';
import type { HttpResponse } from '../http.ts';
import { invalid } from '../input.ts';
import { MAX_PAGE_BYTES } from '../page.ts';
import { reply } from '../reply.ts';
import type { Subject } from './catalogue.ts';
import { exposition, summary } from './formats.ts';
import { clusterSubject, jobSubjects, nodeSubjects, taskSubjects } from './subjects.ts';

/** One reply of `/v1/metrics`: the part of a census that its caller may see and has asked for. */

/** So many series compress to about 3 MB, which in base64 is still under Lambda's 6 MB. */
export const MAX_SERIES = 100_000;
export const MAX_SHARDS = 256;
/** Shards are uneven and clusters grow, so the advice leaves this much room. */
const HEADROOM = 1.25;
const GZIP_LEVEL = 1;
/** A worker keeps this much of the replies that it has made from a census, for the scrapers that come next. */
const KEPT_BYTES = 32 * 1024 * 1024;

export interface Wanted {
  format: 'json' | 'prometheus';
  gzip: boolean;
  shard: { number: number; of: number };
  seesNodes: boolean;
  /** For each of the census's jobs. */
  seesJobs: boolean[];
  /** Counted for this call, and so newer than the census. Only the first shard has it. */
  blockedJobs: number | undefined;
}

/** A node's series and its tasks' stay together in one shard. The first has the cluster's own. */
function subjectsOf(census: Census, { shard, seesNodes, seesJobs, blockedJobs }: Wanted): Subject[] {
  const isOurs = (name: string) =>
    shard.of === 1 || Number.parseInt(sha256(name).slice(0, 8), 16) % shard.of === shard.number - 1;
  const jobs = census.jobs.filter((_, at) => seesJobs[at]);
  const ours = { ...census, nodes: census.nodes.filter(({ nodeId }) => isOurs(nodeId)) };
  const usage = usageIn(ours, census.at);
  const byNode = groupBy(
    census.jobs.flatMap(({ allocations }) => allocations),
    ({ nodeId }) => nodeId,
  );
  return [
    ...(shard.number === 1 ? [clusterSubject(census, jobs, blockedJobs)] : []),
    ...jobs.filter(({ namespace, jobId }) => isOurs(`${namespace}/${jobId}`)).flatMap(jobSubjects),
    ...(seesNodes ? ours.nodes : []).flatMap((node) =>
      nodeSubjects(node, byNode.get(node.nodeId) ?? [], usage.ofNode(node.nodeId)),
    ),
    ...[...placedTasks(ours, jobs, usage)].flatMap((task) => taskSubjects(task, census.at)),
  ];
}

const seriesIn = (subjects: readonly Subject[]): number =>
  subjects.reduce((sum, { values }) => sum + Object.values(values).filter((each) => each !== undefined).length, 0);

function tooLarge(what: string, times: number, { shard, gzip }: Wanted): Error {
  const parts = Math.min(MAX_SHARDS, Math.ceil(shard.of * times * HEADROOM));
  const remedy = `scrape it in parts, with shard=1/${parts} to shard=${parts}/${parts}`;
  return invalid(`this scrape has ${what}: ${gzip ? remedy : `send Accept-Encoding: gzip, or ${remedy}`}`);
}

function render(census: Census, wanted: Wanted): HttpResponse {
  const subjects = subjectsOf(census, wanted);
  const series = seriesIn(subjects);
  if (series > MAX_SERIES)
    throw tooLarge(`${series} series, and a reply holds ${MAX_SERIES}`, series / MAX_SERIES, { ...wanted, gzip: true });
  const [type, text] =
    wanted.format === 'json'
      ? ['application/json', summary(subjects, census.at)]
      : ['text/plain; version=0.0.4; charset=utf-8', exposition(subjects)];
  const body = wanted.gzip ? gzipSync(text, { level: GZIP_LEVEL }) : text;
  // Lambda counts bytes in base64, and text as a JSON string.
  const bytes = wanted.gzip ? (body.length * 4) / 3 : Buffer.byteLength(JSON.stringify(text));
  if (bytes > MAX_PAGE_BYTES) throw tooLarge("more than a function's reply holds", bytes / MAX_PAGE_BYTES, wanted);
  const response = reply(200, type, body);
  const encoding = wanted.gzip && { 'content-encoding': 'gzip', vary: 'Accept-Encoding' };
  return { ...response, headers: { ...response.headers, ...encoding } };
}

const replies = new WeakMap<Census, LRUCache<string, HttpResponse>>();

export function scrape(census: Census, wanted: Wanted): HttpResponse {
  const kept =
    replies.get(census) ?? new LRUCache({ maxSize: KEPT_BYTES, sizeCalculation: ({ body }) => body.length + 1 });
  replies.set(census, kept);
  const key = sha256(JSON.stringify(wanted));
  const response = kept.get(key) ?? render(census, wanted);
  kept.set(key, response);
  return response;
}
