import { awaitsPromotion, type Deployment } from '../../../model/deployment.ts';
import { wordDeployment } from '../../../wording/deployments.ts';
import type { Evidence, Finder, Finding } from '../finding.ts';
import { clause, command, idsOf, onNode, sentence } from '../phrases.ts';
import { faultsIn } from './faults.ts';
import { fullDisk, isShortOfDisk } from './full-disk.ts';

function verdictOn({ culprits }: Evidence): Finding | undefined {
  for (const { allocation, tasks } of culprits) {
    const verdict = tasks.flatMap(({ events }) => events).findLast(({ type }) => type === 'Alloc Unhealthy');
    if (!verdict) continue;
    return { kind: 'unhealthy', summary: `${onNode(allocation)} was ${clause(verdict.message)}`, ...idsOf(allocation) };
  }
  return undefined;
}

/** Whether all that was placed became healthy, and the group ran out of time for want of a place for the rest. */
function lackedRoom({ cause, groups }: Deployment, { group }: Evidence): boolean {
  const rollout = groups.find(({ name }) => name === group.Name);
  if (cause !== 'progress-deadline' || !rollout) return false;
  const wanted = awaitsPromotion(rollout) ? rollout.desiredCanaries : rollout.desiredTotal;
  return rollout.healthy === rollout.placed && rollout.placed < wanted;
}

/** The cause as far as the deployment alone tells it, once its allocations are collected or if it had none. */
function recordedCause(failed: Deployment, evidence: Evidence): string {
  const { cause, groups } = failed;
  const { healthy = 0 } = groups.find(({ name }) => name === evidence.group.Name) ?? {};
  if (cause === 'operator') return 'an operator marked it as failed';
  if (lackedRoom(failed, evidence))
    return `${healthy > 0 ? `only ${healthy}` : 'none'} of its allocations could be placed`;
  return cause === 'progress-deadline'
    ? `no ${healthy > 0 ? 'further ' : ''}allocation became healthy within the progress deadline`
    : 'an allocation was unhealthy';
}

/** Tells a failure, and its cause. What the culprits did is over, so it is never told as a present fault. */
async function told(evidence: Evidence, failed: Deployment, what: string): Promise<Finding> {
  const { culprits, nodes } = evidence;
  const shortOfDisk = culprits.filter((each) => isShortOfDisk(each, nodes.get(each.allocation.nodeId)));
  const [cause = verdictOn(evidence)] = await (shortOfDisk.length > 0
    ? fullDisk({ ...evidence, shortOfDisk })
    : faultsIn(evidence, culprits));
  return {
    kind: 'rollout-failed',
    ...cause,
    summary: `${what}: ${cause ? clause(cause.summary) : recordedCause(failed, evidence)}.`,
    details: [sentence(wordDeployment(failed)), ...(cause?.details ?? [])],
  };
}

/** Whether the group runs all that it should, at the present version, in spite of its failed rollout. */
const hasRecovered = ({ current, running, desired, view }: Evidence): boolean =>
  running >= desired && current.every(({ version }) => version === view.head.version);

export const failedRollout: Finder = async (evidence) => {
  const { failed, view, rollout } = evidence;
  const { head, versions } = view;
  if (failed?.version !== head.version || !rollout || hasRecovered(evidence)) return [];
  const what = `The rollout of version ${head.version} failed, with ${rollout.healthy} of ${rollout.desiredTotal} healthy`;
  const finding = await told(evidence, failed, what);
  const stable = versions.findLast((each) => each.stable && each.version !== head.version);
  const back = stable ? `, or go back with ${command(head, 'job revert', head.jobId, `${stable.version}`)}` : '';
  const notItsFault =
    evidence.shortOfDisk.length > 0 ||
    finding.kind === 'full-disk' ||
    (evidence.failure !== undefined && lackedRoom(failed, evidence));
  const again = notItsFault ? 'Run the job again once there is room' : 'Run a corrected job';
  const fix = `${finding.fix ? `${finding.fix} ` : ''}${again}${back}.`;
  return [{ ...finding, kind: 'rollout-failed', fix }];
};

/** A failed rollout that no longer keeps the group from healthy: it was rolled back, or later allocations made it good. */
export const pastRollout: Finder = async (evidence) => {
  const { failed, view } = evidence;
  if (!failed) return [];
  const { version, revertTo } = failed;
  if (version !== view.head.version) {
    const what = `Version ${version} failed, and was rolled back to version ${revertTo}`;
    return [{ ...(await told(evidence, failed, what)), kind: 'reverted' }];
  }
  if (!hasRecovered(evidence)) return [];
  const what = `Version ${version} is not marked stable, because its rollout failed earlier`;
  const fix = 'Run the job again to try the rollout once more.';
  return [{ ...(await told(evidence, failed, what)), kind: 'recovered', fix }];
};
