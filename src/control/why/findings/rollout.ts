import { awaitsPromotion } from '../../../model/deployment.ts';
import type { Finder } from '../finding.ts';
import { command, lasting } from '../phrases.ts';

export const pausedRollout: Finder = ({ deployment, rollout, view: { head } }) => {
  if (deployment?.status !== 'paused' || !rollout) return [];
  if (rollout.healthy >= rollout.desiredTotal && !awaitsPromotion(rollout)) return [];
  const summary = `The rollout of version ${deployment.version} is paused, with ${rollout.healthy} of ${rollout.desiredTotal} healthy.`;
  return [{ kind: 'paused', summary, fix: `Go on with ${command(head, 'deployment resume', deployment.id)}.` }];
};

export const rolloutInProgress: Finder = ({ deployment, rollout, now }) => {
  if (deployment?.status !== 'running' || !rollout || rollout.healthy >= rollout.desiredTotal) return [];
  const goal = awaitsPromotion(rollout) ? `${rollout.desiredCanaries} canaries` : rollout.desiredTotal;
  const { requireProgressBy: deadline } = rollout;
  const summary = `Version ${deployment.version} is rolling out, with ${rollout.healthy} of ${goal} healthy so far.`;
  const details = deadline ? [`The rollout fails unless another is healthy within ${lasting(deadline - now)}.`] : [];
  return [{ kind: 'rollout', summary, details }];
};
