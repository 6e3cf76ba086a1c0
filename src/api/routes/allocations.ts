import { z } from 'zod';
import { listAllocationsByAge } from '../../control/jobs/by-age.ts';
import { stopAllocation } from '../../control/jobs/jobs.ts';
import {
  allocationsOnNode,
  type Details,
  findAllocation,
  getDetails,
  getSpec,
  readWork,
} from '../../control/jobs/reads.ts';
import { readJobOfAllocation } from '../../control/jobs/versions.ts';
import type { Allocation } from '../../model/allocation.ts';
import { queryFlag, queryOf } from '../input.ts';
import { byAge, pageByAge, pageOf } from '../page.ts';
import { found, json } from '../reply.ts';
import { byJob, inArea, inNamespace, mayReadLogs, onObject, toList } from '../requirements.ts';
import { type Call, jobOf, route } from '../route.ts';
import { accepted } from '../shapes/accepted.ts';
import { allocationStub, checkStatus, fullAllocation, resourcesOf } from '../shapes/allocation.ts';

/** Events are a read for each allocation, so longer lists go without. */
const MAX_LISTED_WITH_EVENTS = 100;

export const requireAllocation = async (call: Call): Promise<Allocation> =>
  call.admit(found(await findAllocation(call.platform, call.id), 'alloc'));

async function detailsFor(call: Call, { id, namespace, jobId }: Allocation): Promise<Details | undefined> {
  const details = await getDetails(call.platform, id);
  if (!details || mayReadLogs(call, { namespace, jobId })) return details;
  return {
    ...details,
    tasks: details.tasks.map((task) => ({ ...task, stderrTail: undefined, firstStderrTail: undefined })),
  };
}

function stubsFor(call: Call, withEvents: boolean) {
  const { resources } = queryOf(call.request, z.object({ resources: queryFlag }));
  return async (allocation: Allocation) => {
    const details = withEvents && allocation.report ? detailsFor(call, allocation) : undefined;
    const [job, told] = await Promise.all([getSpec(call.platform, allocation), details]);
    const stub = allocationStub(allocation, job, told);
    return resources ? { ...stub, AllocatedResources: resourcesOf(allocation, job).AllocatedResources } : stub;
  };
}

export const allocationList = (call: Call, allocations: readonly Allocation[], index?: number) =>
  pageOf(call, allocations, { ...byAge, index, row: stubsFor(call, allocations.length <= MAX_LISTED_WITH_EVENTS) });

async function inFull(call: Call, allocation: Allocation, onlyItsGroup = false) {
  const [state, details] = await Promise.all([
    readJobOfAllocation(call.platform, allocation),
    detailsFor(call, allocation),
  ]);
  if (!state) return undefined;
  const TaskGroups = state.job.TaskGroups.filter(({ Name }) => !onlyItsGroup || Name === allocation.group);
  return fullAllocation(allocation, { ...state, job: { ...state.job, TaskGroups } }, details);
}

async function checks(call: Call) {
  const allocation = await requireAllocation(call);
  const results = (await getDetails(call.platform, allocation.id))?.checks ?? [];
  return json(Object.fromEntries(results.map((check) => [check.id, checkStatus(allocation, check)])));
}

export const ALLOCATIONS = [
  route('GET /v1/allocations', byJob(toList('read-job')), (call) =>
    pageByAge(call, listAllocationsByAge, stubsFor(call, false)),
  ),

  route('GET /v1/job/*id/allocations', inNamespace('read-job'), async (call) => {
    const { all } = queryOf(call.request, z.object({ all: queryFlag }));
    const { head, allocations } = await readWork(call.platform, jobOf(call), all);
    return allocationList(call, allocations, head?.modifyIndex);
  }),

  // Each allocation comes with its job, cut down to its own group: a job of many groups would otherwise fill the page
  // alone.
  route('GET /v1/node/:id/allocations', inArea('node', 'read'), async (call) => {
    const allocations = await allocationsOnNode(call.platform, call.id);
    const readable = allocations.filter((each) => call.permissions.onJob(each, 'read-job'));
    return pageOf(call, readable, { ...byAge, row: (allocation) => inFull(call, allocation, true) });
  }),

  route('GET /v1/allocation/:id', onObject('read-job'), async (call) => {
    const allocation = found(await inFull(call, await requireAllocation(call)), 'alloc');
    return json(allocation, allocation.ModifyIndex);
  }),

  route('GET /v1/allocation/:id/checks', onObject('read-job'), checks),
  route('GET /v1/client/allocation/:id/checks', onObject('read-job'), checks),

  route('PUT /v1/allocation/:id/stop', onObject('alloc-lifecycle'), async (call) => {
    const { no_shutdown_delay } = queryOf(call.request, z.object({ no_shutdown_delay: queryFlag }));
    const allocation = await requireAllocation(call);
    return accepted(await stopAllocation(call, allocation, allocation.id, no_shutdown_delay));
  }),
];
