import { type Deployment, isActive } from '../../../model/deployment.ts';
import { timeOfIndex } from '../../../model/stamp.ts';
import { collect } from '../../../store/core/access.ts';
import { wordDeployment } from '../../../wording/deployments.ts';
import { listDeploymentsByAge } from '../../jobs/by-age.ts';
import { eventKey, type Happening, type Inquiry, inOrder, mayReadJob } from './happening.ts';

/** No index has deployments by their end, so the cluster's are looked for among the last to begin. */
const MAX_DEPLOYMENTS = 100;

function endOf(deployment: Deployment): Happening {
  const { id, namespace, jobId, version, status, modifyIndex } = deployment;
  const how = status === 'successful' ? 'succeeded' : status === 'failed' ? 'failed' : 'was cancelled';
  return {
    id: `deployment/${id}`,
    at: Math.floor(timeOfIndex(modifyIndex)),
    kind: 'deployment',
    outcome: status === 'successful' ? 'good' : status === 'failed' ? 'bad' : undefined,
    summary: `The deployment of version ${version} of job "${jobId}" ${how}`,
    details: status === 'successful' ? [] : [wordDeployment(deployment)],
    about: { namespace, jobId, version },
    echoes: eventKey('deployment', id),
  };
}

async function lastBegun({ platform, until }: Inquiry): Promise<Deployment[]> {
  const span = { descending: true, from: `${(until + 1) * 1000}.0` };
  return (await collect(listDeploymentsByAge(platform, span), MAX_DEPLOYMENTS)).map(({ record }) => record).reverse();
}

/** How deployments ended. Their beginning is the change that made their version. */
export async function* deployments(inquiry: Inquiry) {
  const all = inquiry.job ? (inquiry.view?.deployments ?? []) : await lastBegun(inquiry);
  yield* inOrder(all.filter((each) => !isActive(each) && mayReadJob(inquiry, each)).map(endOf));
}
