import type { Allocation } from '../../model/allocation.ts';
import { type Deployment, isActive, withProgress } from '../../model/deployment.ts';
import type { JobRef } from '../../model/head.ts';
import { headInForce } from '../../scheduler/dependencies.ts';
import { failed, paused, promoted, promotionObstacle } from '../../scheduler/rollout.ts';
import { updatePlacement } from '../../store/allocations.ts';
import { advance } from '../../store/heads.ts';
import { type JobRows, putDeployment, readJobRows } from '../../store/job-rows.ts';
import type { Operator } from '../commit.ts';
import { Rejection } from '../rejection.ts';
import { stateOf } from '../scheduling/job-state.ts';
import { type Accepted, commitJob, onJob } from './jobs.ts';
import { withEvaluation } from './new-version.ts';

/** What an operator can do to a deployment. Each changes its record, and the pass that follows acts on that. */

export type DeploymentRef = JobRef & { id: string };

/** Bounds the verdicts of one request, since they go in one transaction. */
const MAX_VERDICTS = 90;

type Amendment = { deployment: Deployment; allocations?: [before: Allocation, after: Allocation][] };

async function amend(
  operator: Operator,
  verb: string,
  ref: DeploymentRef,
  change: (read: Deployment, rows: JobRows) => Amendment | Promise<Amendment>,
) {
  const { platform } = operator;
  const action = { ...onJob(verb, ref), code: `deployment.${verb}`, deploymentId: ref.id } as const;
  let revertTo: number | undefined;
  const accepted = await commitJob(operator, action, async () => {
    const rows = await readJobRows(platform, ref, true);
    const read = rows?.deployments.find((each) => each.id === ref.id);
    if (!rows || !read) throw new Rejection('notFound', 'deployment not found');
    const { head: before } = rows;
    if (!isActive(read)) throw new Rejection('invalid', `the deployment has already ended as ${read.status}`);
    if (before.stop || before.incarnation !== read.incarnation || headInForce(before).version !== read.version) {
      throw new Rejection('invalid', 'the job has changed since this deployment began');
    }
    const { deployment, allocations = [] } = await change(withProgress(read, rows.allocations), rows);
    revertTo = deployment.revertTo;
    const head = advance(before, platform.clock.now(), 1 + allocations.length);
    const { fence, modifyIndex } = head;
    const proposal = withEvaluation(platform, before, head, { trigger: 'deployment-watcher' });
    proposal.operations.push(
      putDeployment({ ...deployment, modifyIndex }, fence),
      ...allocations.map(([old, now]) => updatePlacement(old, { ...now, modifyIndex }, fence)),
    );
    return proposal;
  });
  return { ...accepted, revertTo };
}

/** Promotes a deployment's canaries. Without `groups`, it promotes every group. */
export const promoteDeployment = (operator: Operator, ref: DeploymentRef, groups?: string[]): Promise<Accepted> =>
  amend(operator, 'promote', ref, (deployment, { allocations }) => {
    const obstacle = promotionObstacle(deployment, allocations, groups);
    if (obstacle) throw new Rejection('invalid', obstacle);
    return { deployment: promoted(deployment, groups) };
  });

/** Fails a deployment. `revertTo` in the answer is the version that `auto_revert` goes back to. */
export const failDeployment = (operator: Operator, ref: DeploymentRef) =>
  amend(operator, 'fail', ref, async (deployment, rows) => ({
    deployment: failed(deployment, deployment.groups, await stateOf(operator.platform, rows, []), 'operator'),
  }));

export const pauseDeployment = (operator: Operator, ref: DeploymentRef, pause: boolean): Promise<Accepted> =>
  amend(operator, pause ? 'pause' : 'resume', ref, (deployment) => ({ deployment: paused(deployment, pause) }));

/** Records an operator's verdicts on health, for `health_check = "manual"`. */
export const judgeAllocations = (operator: Operator, ref: DeploymentRef, verdicts: ReadonlyMap<string, boolean>) =>
  amend(operator, 'judge', ref, (deployment, rows) => {
    if (verdicts.size > MAX_VERDICTS) throw new Rejection('invalid', `at most ${MAX_VERDICTS} allocations at a time`);
    const allocations = [...verdicts].map(([id, healthy]): [Allocation, Allocation] => {
      const allocation = rows.allocations.find((each) => each.id === id && each.deploymentId === deployment.id);
      if (!allocation) throw new Rejection('invalid', `allocation ${id} is not part of this deployment`);
      return [
        allocation,
        { ...allocation, judged: { deploymentId: deployment.id, healthy, at: operator.platform.clock.now() } },
      ];
    });
    return { deployment, allocations };
  });
