import { z } from 'zod';
import { listDeploymentsByAge } from '../../control/jobs/by-age.ts';
import { findDeployment, readWork } from '../../control/jobs/reads.ts';
import { type Allocation, allocationIndex } from '../../model/allocation.ts';
import { type Deployment, isActive, withProgress } from '../../model/deployment.ts';
import type { Platform } from '../../platform/platform.ts';
import { queryFlag, queryOf } from '../input.ts';
import { byAge, pageByAge, pageOf } from '../page.ts';
import { found, json } from '../reply.ts';
import { byJob, inNamespace, onObject, toList } from '../requirements.ts';
import { type Call, jobOf, route } from '../route.ts';
import { deploymentShape } from '../shapes/deployment.ts';
import { allocationList } from './allocations.ts';

export const requireDeployment = async (call: Call): Promise<Deployment> =>
  call.admit(found(await findDeployment(call.platform, call.id), 'deployment'));

/** An active deployment's counts come from its allocations, and so its index rises with their verdicts. */
function counted(deployment: Deployment, allocations: readonly Allocation[]) {
  if (!isActive(deployment)) return deploymentShape(deployment);
  const judged = allocations.filter(({ deploymentId, report }) => deploymentId === deployment.id && report?.health);
  const modifyIndex = judged.reduce((most, each) => Math.max(most, allocationIndex(each)), deployment.modifyIndex);
  return deploymentShape({ ...withProgress(deployment, allocations), modifyIndex });
}

async function upToDate(platform: Platform, deployment: Deployment) {
  const rows = isActive(deployment) ? await readWork(platform, deployment, true) : undefined;
  return counted(rows?.deployments.find(({ id }) => id === deployment.id) ?? deployment, rows?.allocations ?? []);
}

/** A job's deployments, oldest first. */
async function deploymentsOfJob(call: Call) {
  const { all } = queryOf(call.request, z.object({ all: queryFlag }));
  const { head, deployments: listed, allocations } = await readWork(call.platform, jobOf(call), all);
  return {
    listed,
    row: (deployment: Deployment) => counted(deployment, allocations),
    index: head?.jobModifyIndex ?? 0,
  };
}

export const DEPLOYMENT_READS = [
  route('GET /v1/deployments', byJob(toList('read-job')), (call) =>
    pageByAge(call, listDeploymentsByAge, (deployment) => upToDate(call.platform, deployment)),
  ),

  route('GET /v1/deployment/:id', onObject('read-job'), async (call) => {
    const deployment = await upToDate(call.platform, await requireDeployment(call));
    return json(deployment, deployment.ModifyIndex);
  }),

  route('GET /v1/deployment/allocations/:id', onObject('read-job'), async (call) => {
    const deployment = await requireDeployment(call);
    const { allocations } = await readWork(call.platform, deployment, true);
    const placed = allocations.filter(({ deploymentId }) => deploymentId === deployment.id);
    return allocationList(call, placed, deployment.modifyIndex);
  }),

  route('GET /v1/job/*id/deployments', inNamespace('read-job'), async (call) => {
    const { listed, row, index } = await deploymentsOfJob(call);
    return pageOf(call, listed, { ...byAge, row, index });
  }),

  route('GET /v1/job/*id/deployment', inNamespace('read-job'), async (call) => {
    const { listed, row, index } = await deploymentsOfJob(call);
    const [latest = null] = listed.slice(-1).map(row);
    return json(latest, Math.max(index, latest?.ModifyIndex ?? 0));
  }),
];
