import * as z from 'zod/mini';
import type { Client } from '../client/client.ts';
import { unlessMissing } from '../client/errors.ts';
import { route } from '../client/route.ts';
import type { Allocation } from '../wire/allocation.ts';
import { Job } from '../wire/job.ts';
import { Run } from '../wire/run.ts';
import { type Found, findAllocation, findJob, ID_PREFIX, NoMatch, onlyMatch } from './find.ts';
import { jsonAt } from './output/json.ts';
import type { Session } from './session.ts';

/** Finds jobs and allocations that may have been collected, and are then known only by their runs. */

/** More matches than an error shows. */
const MAX_MATCHES = 100;

export interface Named {
  jobId: string;
  client: Client;
}

export function unlessNoMatch(error: unknown): undefined {
  if (error instanceof NoMatch) return undefined;
  throw error;
}

async function isKnown(client: Client, jobId: string): Promise<boolean> {
  if ((await client.get(route`/v1/job/${jobId}`, Job).catch(unlessMissing))?.value.ID === jobId) return true;
  return (await client.list(route`/drover/v1/job/${jobId}/runs`, Run, { most: 1 })).value.length > 0;
}

/** A launch is looked for among its parent's, and any other job in one page of the cluster's latest runs. */
async function collectedJob({ client, namespace }: Session, typed: string): Promise<Named> {
  const parent = namespace === '*' ? undefined : /^(.+)\/[^/]*$/s.exec(typed)?.[1];
  const query = { job_prefix: typed };
  const launches =
    parent && (await client.list(route`/drover/v1/job/${parent}/runs`, Run, { query, most: MAX_MATCHES }));
  const { value: runs } =
    launches && launches.value.length > 0 ? launches : await client.get('/drover/v1/runs', z.array(Run), { query });
  const names = runs.map(
    ({ Namespace, JobID, ParentID }) => [Namespace, ParentID.startsWith(typed) ? ParentID : JobID] as const,
  );
  const jobs = [...new Map(names.map((name) => [name.join('/'), name])).values()];
  const exact = jobs.filter(([, jobId]) => jobId === typed);
  const [within, jobId] = onlyMatch(
    'job',
    typed,
    exact.length > 0 ? exact : jobs,
    ([space, id]) => `${id} (namespace ${space}, collected)`,
  );
  return { jobId, client: client.in(within) };
}

/** A whole name comes before any prefix, so `web` means the job that has gone, and not `web-prod`. */
export async function findJobOrItsRuns(session: Session, typed: string): Promise<Named> {
  const { client } = session;
  if (session.namespace !== '*' && (await isKnown(client, typed))) return { jobId: typed, client };
  const live = await findJob(session, typed).catch(unlessNoMatch);
  return live ? { jobId: live.value.ID, client: live.client } : collectedJob(session, typed);
}

export type AllocationOrRun =
  { allocation: Found<Allocation>; run?: undefined } | { allocation?: undefined; run: Found<Run> };

export async function findAllocationOrRun(session: Session, typed: string): Promise<AllocationOrRun> {
  const allocation = await findAllocation(session, typed).catch(unlessNoMatch);
  if (allocation) return { allocation };
  if (!ID_PREFIX.test(typed)) throw new NoMatch('allocation', typed);
  const everywhere = session.client.in(session.namespace ?? '*');
  const reply = await everywhere.list('/drover/v1/runs', Run, { query: { prefix: typed }, most: MAX_MATCHES });
  const value = onlyMatch(
    'allocation',
    typed,
    reply.value,
    (run) => `${run.AllocID}  ${run.JobID} (${run.Status}, collected)`,
  );
  return { run: { ...reply, value, json: jsonAt(reply.json, [0]), client: session.client.in(value.Namespace) } };
}
