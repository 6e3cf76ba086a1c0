import { type Allocation, isEnded, isStopping, isWanted } from '../../model/allocation.ts';
import { type Deployment, isActive, withProgress } from '../../model/deployment.ts';
import { toMs } from '../../model/job/duration.ts';
import { isParent, isSystemType } from '../../model/job-kind.ts';
import { groupBy } from '../grouping.ts';
import { reviewed } from '../rollout.ts';
import type { Ask, Change, Hosts, JobState, Moment } from '../state.ts';
import { GroupUpdate, rollsOut } from './group-update.ts';
import { reconcileIndexed } from './indexed.ts';
import { reconcileSystem } from './system.ts';
import { Worksheet } from './worksheet.ts';

/** What should change. Where new allocations go is the placer's business. */
export interface Intent {
  changes: Change[];
  asks: Ask[];
  /** All of the job's, with the changes made. */
  allocations: Allocation[];
  /** Of the current version. */
  deployment: Deployment | undefined;
  cancelled: Deployment[];
  wakeAt: number | undefined;
}

/** Stops and evictions that were asked for by name. */
function obeyOrders(sheet: Worksheet): void {
  const byId = new Map(sheet.state.allocations.map((allocation) => [allocation.id, allocation]));
  for (const cause of sheet.state.causes) {
    if (cause.kind === 'evaluation' && cause.stop) {
      const allocation = byId.get(cause.stop.allocId);
      const skipShutdownDelay = cause.stop.skipShutdownDelay || undefined;
      if (allocation?.desired === 'run') sheet.stop(allocation, 'asked', { skipShutdownDelay });
      else if (allocation && isStopping(allocation) && skipShutdownDelay)
        sheet.amend(allocation, { skipShutdownDelay });
    } else if (cause.kind === 'preempted') {
      const allocation = byId.get(cause.allocId);
      if (allocation?.desired === 'run')
        sheet.amend(allocation, { desired: 'evict', stopReason: 'preempted', preemptedBy: cause.by });
    }
  }
}

/** Notes which allocations are out of touch. Silence alone stops nothing: only the job's own `lost_after` does. */
function followNodes(sheet: Worksheet): void {
  for (const allocation of sheet.allocations()) {
    if (isEnded(allocation)) continue;
    const node = sheet.nodeOf(allocation);
    const since = allocation.disconnectedAt ?? node?.statusAt ?? sheet.moment.now;
    const { disconnectedAt } = sheet.amend(allocation, {
      disconnectedAt: node?.status === 'ready' ? undefined : since,
    });
    if (disconnectedAt === undefined || !isWanted(allocation)) continue;
    const groups = sheet.state.specs.get(allocation.version)?.TaskGroups;
    const disconnect = groups?.find((group) => group.Name === allocation.group)?.Disconnect;
    if (!disconnect?.Replace || !disconnect.LostAfter) continue;
    const patience = Math.max(disconnect.LostAfter, disconnect.StopOnClientAfter ?? 0);
    if (sheet.reached(disconnectedAt + toMs(patience))) sheet.stop(allocation, 'lost', { givenUp: true });
  }
}

function clearPromotedCanaries(sheet: Worksheet, deployments: readonly Deployment[]): void {
  for (const allocation of sheet.state.allocations) {
    if (!allocation.canary) continue;
    const groups = deployments.find((deployment) => deployment.id === allocation.deploymentId)?.groups;
    if (groups?.find((group) => group.name === allocation.group)?.promoted)
      sheet.amend(allocation, { canary: undefined });
  }
}

function newDeployment({ head }: JobState, { index, newId }: Moment): Deployment {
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

/** `hosts` must hold, freshly read, the nodes of the job's allocations; for a system job, every node. */
export function reconcile(state: JobState, hosts: Hosts, moment: Moment): Intent {
  const { head, job } = state;
  const sheet = new Worksheet(state, hosts, moment);
  const groups = head.stop || isParent(job) ? [] : job.TaskGroups;
  obeyOrders(sheet);
  followNodes(sheet);

  const stored = state.deployments.find(
    (each) => each.incarnation === head.incarnation && each.version === head.version,
  );
  const opening = !stored && groups.some(rollsOut);
  let deployment = opening ? newDeployment(state, moment) : undefined;
  if (stored && !head.stop) deployment = reviewed(stored, sheet.allocations(), state, moment.now);
  const others = state.deployments.filter((each) => each.id !== deployment?.id);
  clearPromotedCanaries(sheet, deployment ? [deployment, ...others] : others);

  const names = new Set(groups.map((group) => group.Name));
  const belongs = (each: Allocation) => each.incarnation === head.incarnation && names.has(each.group);
  const all = sheet.allocations();
  for (const allocation of all.filter((each) => isWanted(each) && !belongs(each))) {
    const purged = head.purged || allocation.incarnation !== head.incarnation;
    sheet.stop(allocation, purged ? 'purged' : head.stop ? 'job' : 'unneeded', {
      skipShutdownDelay: head.skipShutdownDelay,
    });
  }
  if (head.skipShutdownDelay) for (const each of all.filter(isStopping)) sheet.amend(each, { skipShutdownDelay: true });
  const byGroup = groupBy(all.filter(belongs), (allocation) => allocation.group);
  const reconcileGroup = isSystemType(head.type) ? reconcileSystem : reconcileIndexed;
  for (const group of groups) {
    reconcileGroup(sheet, new GroupUpdate(sheet, group, deployment, opening), byGroup.get(group.Name) ?? []);
  }

  const cause = head.stop ? 'job-stopped' : 'newer-version';
  const cancel = (each: Deployment): Deployment => ({ ...withProgress(each, all), status: 'cancelled', cause });
  return {
    changes: sheet.changes(),
    asks: sheet.asks,
    allocations: sheet.allocations(),
    deployment,
    cancelled: others.filter(isActive).map(cancel),
    wakeAt: sheet.wakeAt,
  };
}
