import { awaitsPromotion } from '../../../model/deployment.ts';
import { wordDeployment } from '../../../wording/deployments.ts';
import type { Finder } from '../finding.ts';
import { command, lasting, sentence } from '../phrases.ts';

export const haltedRollout: Finder = ({ deployment, rollout, view: { head, versions } }) => {
  if (!deployment || !rollout || (rollout.healthy >= rollout.desiredTotal && !awaitsPromotion(rollout))) return [];
  const subject = `The rollout of version ${deployment.version}`;
  const progress = `${rollout.healthy} of ${rollout.desiredTotal} healthy`;
  if (deployment.status === 'paused') {
    const fix = `Go on with ${command(head, 'deployment resume', deployment.id)}.`;
    return [{ kind: 'paused', summary: `${subject} is paused, with ${progress}.`, fix }];
  }
  if (deployment.status !== 'failed') return [];
  const stable = versions.findLast((each) => each.stable && each.version !== head.version);
  const back = stable ? `, or go back with ${command(head, 'job revert', head.jobId, `${stable.version}`)}` : '';
  const summary = `${subject} failed, with ${progress}.`;
  return [
    {
      kind: 'rollout-failed',
      summary,
      details: [sentence(wordDeployment(deployment))],
      fix: `Run a corrected job${back}.`,
    },
  ];
};

export const rolloutInProgress: Finder = ({ deployment, rollout, now }) => {
  if (deployment?.status !== 'running' || !rollout || rollout.healthy >= rollout.desiredTotal) return [];
  const goal = awaitsPromotion(rollout) ? `${rollout.desiredCanaries} canaries` : rollout.desiredTotal;
  const { requireProgressBy: deadline } = rollout;
  const summary = `Version ${deployment.version} is rolling out, with ${rollout.healthy} of ${goal} healthy so far.`;
  const details = deadline ? [`The rollout fails unless another is healthy within ${lasting(deadline - now)}.`] : [];
  return [{ kind: 'rollout', summary, details }];
};
