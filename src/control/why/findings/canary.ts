import { isHealthyNow, isLive } from '../../../model/allocation.ts';
import { awaitsPromotion } from '../../../model/deployment.ts';
import type { Finder } from '../finding.ts';
import { command, idsOf } from '../phrases.ts';

export const canary: Finder = ({ deployment, rollout, current, view: { head } }) => {
  if (deployment?.status !== 'running' || !rollout || !awaitsPromotion(rollout)) return [];
  const healthy = current.filter((each) => each.canary && isLive(each) && isHealthyNow(each));
  const [first] = healthy;
  if (!first || healthy.length < rollout.desiredCanaries) return [];
  const subject = healthy.length > 1 ? `The ${healthy.length} canaries` : 'The canary';
  const state = `${subject} of version ${head.version} ${healthy.length > 1 ? 'are' : 'is'} healthy`;
  const finding = { kind: 'canary', ...idsOf(first) };
  if (deployment.groups.filter(awaitsPromotion).every(({ autoPromote }) => autoPromote)) {
    return [{ ...finding, summary: `${state}, and will be promoted once every group's canaries are.` }];
  }
  const [promote, fail] = [command(head, 'job promote', head.jobId), command(head, 'deployment fail', deployment.id)];
  const summary = `${state}, and the rollout waits for promotion.`;
  return [{ ...finding, summary, fix: `Go on with ${promote}, or give up with ${fail}.` }];
};
