import { awaitsPromotion, type Deployment } from '../model/deployment.ts';

/** The words are Nomad's, since users' scripts match on them. */

const CAUSES: Record<NonNullable<Deployment['cause']>, string> = {
  unhealthy: 'Failed due to unhealthy allocations',
  'progress-deadline': 'Failed due to progress deadline',
  operator: 'Deployment marked as failed',
  'job-stopped': 'Cancelled because job is stopped',
  'newer-version': 'Cancelled due to newer version of job',
};

function rollback({ revertTo, noRevert }: Deployment): string {
  if (revertTo !== undefined) return ` - rolling back to job version ${revertTo}`;
  if (!noRevert) return '';
  return noRevert.code === 'same-job'
    ? ` - not rolling back to stable job version ${noRevert.version} as current job has same specification`
    : ' - no stable job version to auto revert to';
}

export function wordDeployment(deployment: Deployment): string {
  const { status, cause, groups } = deployment;
  if (cause) return CAUSES[cause] + rollback(deployment);
  if (status === 'successful') return 'Deployment completed successfully';
  if (status === 'paused') return 'Deployment is paused';
  const gated = groups.filter(awaitsPromotion);
  if (gated.length === 0) return 'Deployment is running';
  const isAutomatic = gated.every((group) => group.autoPromote);
  return `Deployment is running ${isAutomatic ? 'pending automatic promotion' : 'but requires manual promotion'}`;
}
