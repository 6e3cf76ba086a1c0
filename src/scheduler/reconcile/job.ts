import { type Allocation, isEnded, isStopping, isWanted } from '../../model/allocation.ts';
import { type Deployment, isActive, withProgress } from '../../model/deployment.ts';
import type { Roster } from '../../model/gang.ts';
import { toMs } from '../../model/job/duration.ts';
import { isParent, isSystemType } from '../../model/job-kind.ts';
import { heldGroups, inForce } from '../dependencies.ts';
import { reconcileCounted } from '../gang/reconcile.ts';
import { groupBy } from '../grouping.ts';
import { followProbations } from '../probation.ts';
import { grantTurns } from '../roll.ts';
import { reviewed } from '../rollout.ts';
import type { AllocationChange, Ask, JobState, Loads, PassContext } from '../state.ts';
import { Decisions } from './decisions.ts';
import { GroupUpdate, rollsOut } from './group-update.ts';
import { reconcileSystem } from './system.ts';

/** What should change. Where new allocations go is the placer's business. */
export interface Intent {
  changes: AllocationChange[];
  asks: Ask[];
  rosters: Roster[];
  /** All of the job's allocations, with the changes made. */
  allocations: Allocation[];
  /** The deployment of the current version. */
  deployment: Deployment | undefined;
  cancelled: Deployment[];
  wakeAt: number | undefined;
}

/** Stops and evictions that were asked for by name. */
function obeyOrders(decisions: Decisions): void {
  const byId = new Map(decisions.state.allocations.map((allocation) => [allocation.id, allocation]));
  for (const cause of decisions.state.causes) {
    if (cause.kind === 'evaluation' && cause.stop) {
      const allocation = byId.get(cause.stop.allocId);
      const skipShutdownDelay = cause.stop.skipShutdownDelay || undefined;
      if (allocation?.desired === 'run') decisions.stop(allocation, 'asked', { skipShutdownDelay });
      else if (allocation && isStopping(allocation) && skipShutdownDelay)
        decisions.amend(allocation, { skipShutdownDelay });
    } else if (cause.kind === 'preempted') {
      const allocation = byId.get(cause.allocId);
      if (allocation?.desired === 'run')
        decisions.amend(allocation, { desired: 'evict', stopReason: 'preempted', preemptedBy: cause.by });
    }
  }
}

/** Notes which allocations are out of touch. Silence alone stops nothing: only the job's own `lost_after` does. */
function followNodes(decisions: Decisions): void {
  for (const allocation of decisions.allocations()) {
    if (isEnded(allocation)) continue;
    const node = decisions.nodeOf(allocation);
    const since = allocation.disconnectedAt ?? node?.statusAt ?? decisions.context.now;
    const { disconnectedAt } = decisions.amend(allocation, {
      disconnectedAt: node?.status === 'ready' ? undefined : since,
    });
    if (disconnectedAt === undefined || !isWanted(allocation)) continue;
    // A drain is an order, which its node must find waiting when it returns.
    const spared = isSystemType(decisions.state.head.type) && node?.drain?.ignoreSystemJobs;
    if (!spared && decisions.reached(node?.drain?.deadlineAt)) {
      decisions.stop(allocation, 'drained');
      continue;
    }
    const groups = decisions.state.specs.get(allocation.version)?.TaskGroups;
    const disconnect = groups?.find((group) => group.Name === allocation.group)?.Disconnect;
    if (!disconnect?.Replace || !disconnect.LostAfter) continue;
    const patience = Math.max(disconnect.LostAfter, disconnect.StopOnClientAfter ?? 0);
    if (decisions.reached(disconnectedAt + toMs(patience))) decisions.stop(allocation, 'lost', { givenUp: true });
  }
}

function clearPromotedCanaries(decisions: Decisions, deployments: readonly Deployment[]): void {
  for (const allocation of decisions.state.allocations) {
    if (!allocation.canary) continue;
    const groups = deployments.find((deployment) => deployment.id === allocation.deploymentId)?.groups;
    if (groups?.find((group) => group.name === allocation.group)?.promoted)
      decisions.amend(allocation, { canary: undefined });
  }
}

function newDeployment({ head }: JobState, { index, newId }: PassContext): Deployment {
  const { namespace, jobId, incarnation, version, jobModifyIndex } = head;
  const indexes = { jobModifyIndex, createIndex: index, modifyIndex: index };
  return {
    id: newId(),
    namespace,
    jobId,
    incarnation,
    version,
    status: 'running',
    groups: [],
    ...indexes,
  };
}

/**
 * Decides what should change in a job. `loads` must hold, freshly read, the nodes of its allocations; for a system job,
 * every node.
 */
export function reconcile(read: JobState, loads: Loads, context: PassContext): Intent {
  const state = inForce(read);
  const { head, job } = state;
  const decisions = new Decisions(state, loads, context);
  const groups = head.stop || isParent(job) ? [] : job.TaskGroups;
  obeyOrders(decisions);
  followNodes(decisions);
  followProbations(decisions);

  const stored = state.deployments.find(
    (each) => each.incarnation === head.incarnation && each.version === head.version,
  );
  const opening = !stored && groups.some(rollsOut);
  let deployment = opening ? newDeployment(state, context) : undefined;
  if (stored && !head.stop) deployment = reviewed(stored, decisions.allocations(), state, context.now);
  const others = state.deployments.filter((each) => each.id !== deployment?.id);
  clearPromotedCanaries(decisions, deployment ? [deployment, ...others] : others);

  const names = new Set(groups.map((group) => group.Name));
  const belongs = (each: Allocation) => each.incarnation === head.incarnation && names.has(each.group);
  const all = decisions.allocations();
  for (const allocation of all.filter((each) => isWanted(each) && !belongs(each))) {
    const purged = head.purged || allocation.incarnation !== head.incarnation;
    decisions.stop(allocation, purged ? 'purged' : head.stop ? 'job' : 'unneeded', {
      skipShutdownDelay: head.skipShutdownDelay,
    });
  }
  if (head.skipShutdownDelay)
    for (const each of all.filter(isStopping)) decisions.amend(each, { skipShutdownDelay: true });
  const byGroup = groupBy(all.filter(belongs), (allocation) => allocation.group);
  const reconcileGroup = isSystemType(head.type) ? reconcileSystem : reconcileCounted;
  const held = heldGroups(state);
  for (const group of groups) {
    const allocations = byGroup.get(group.Name) ?? [];
    if (held.has(group.Name)) {
      // What still runs is of an earlier version, and the groups before it are starting over.
      for (const each of allocations.filter(isWanted)) decisions.stop(each, 'updated');
      continue;
    }
    reconcileGroup(decisions, new GroupUpdate(decisions, group, deployment, opening), allocations);
    grantTurns(decisions, group, allocations, deployment);
  }

  const cause = head.stop ? 'job-stopped' : 'newer-version';
  const cancel = (each: Deployment): Deployment => ({ ...withProgress(each, all), status: 'cancelled', cause });
  return {
    changes: decisions.changes(),
    asks: decisions.asks,
    rosters: decisions.rosters,
    allocations: decisions.allocations(),
    deployment,
    cancelled: others.filter(isActive).map(cancel),
    wakeAt: decisions.wakeAt,
  };
}
