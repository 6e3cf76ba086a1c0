import { type Allocation, isWanted } from '../../model/allocation.ts';
import { isSchedulable, type Node } from '../../model/node.ts';
import { groupBy } from '../grouping.ts';
import { filterFor, inScope } from '../rules/list.ts';
import { type GroupUpdate, rollsOut } from './group-update.ts';
import { fill, isFinished, lastOf } from './vacancy.ts';
import type { Worksheet } from './worksheet.ts';

/** System and sysbatch groups: one place on each node that suits them. */

function isDrained(sheet: Worksheet, { drain }: Node): boolean {
  return (
    drain !== undefined && !drain.ignoreSystemJobs && (drain.phase === 'system' || sheet.reached(drain.deadlineAt))
  );
}

/** Stops what no longer belongs, and returns the rest that is on nodes that are up. */
function stopUnwanted(sheet: Worksheet, update: GroupUpdate, allocations: Allocation[]): Allocation[] {
  return allocations.filter(isWanted).filter((allocation) => {
    const node = sheet.nodeOf(allocation);
    if (update.group.Count === 0) sheet.stop(allocation, 'unneeded');
    else if (!node || allocation.disconnectedAt !== undefined) return false;
    else if (isDrained(sheet, node)) sheet.stop(allocation, 'drained');
    else if (!update.suits(allocation)) sheet.stop(allocation, 'unsuited');
    else return true;
    return false;
  });
}

/** The nodes that should run the group and do not. */
function vacantNodes(sheet: Worksheet, update: GroupUpdate, occupied: ReadonlySet<string>): Node[] {
  const { census, hosts, state } = sheet;
  const excluded = filterFor(state.job, update.group, ['constraint', 'equipment']);
  const distinct = census.distinctRules(state.job, update.group);
  const vacant: Node[] = [];
  for (const { node } of hosts.values()) {
    if (occupied.has(node.id) || !isSchedulable(node) || !inScope(state.job, node) || excluded(node)) continue;
    if (!distinct.every((rule) => rule.passes(node))) continue;
    if (distinct.length > 0) census.mark({ id: node.id, group: update.group.Name, nodeId: node.id }, true);
    vacant.push(node);
  }
  return vacant;
}

/** Adds the group to a new deployment, and updates in place what can be. Returns the allocations that must be replaced. */
function beginUpdate(sheet: Worksheet, update: GroupUpdate, holders: Allocation[], vacancies: number): Allocation[] {
  const sorted = update.sort(holders);
  // An ineligible node takes nothing new, so what runs there stays until it is eligible again.
  const replaceable = sorted.outdated.filter((each) => {
    const node = sheet.nodeOf(each);
    return node !== undefined && isSchedulable(node);
  });
  const others = holders.length - sorted.outdated.length + vacancies;
  // If those are all that a deployment has, their updates are asked for and fail, so that it waits with a reason.
  const outdated = others + replaceable.length === 0 && rollsOut(update.group) ? sorted.outdated : replaceable;
  const total = others + outdated.length;
  const canaries = Math.ceil((total * (update.group.Update?.Canary ?? 0)) / 100);
  update.open(total, Math.min(canaries, outdated.length), outdated);
  for (const holder of sorted.inPlace) update.updateInPlace(holder);
  followFleet(sheet, update, holders, total);
  return outdated;
}

/** Keeps an active deployment in step with the nodes, which come and go while it runs. */
function followFleet(sheet: Worksheet, update: GroupUpdate, holders: Allocation[], total: number): void {
  const { rollout, deploymentId } = update;
  if (!rollout || !deploymentId) return;
  // With no node yet to run on, the deployment waits for one rather than succeed.
  rollout.desiredTotal = Math.max(1, total);
  // An allocation can have the version and not the deployment, if its node was down or the deployment paused.
  for (const holder of holders) if (holder.version === update.version) sheet.amend(holder, { deploymentId });
}

/** Asks for an allocation on each vacant node whose time has come. Returns the allocations that were last on them. */
function fillVacantNodes(
  sheet: Worksheet,
  update: GroupUpdate,
  vacant: Node[],
  allocations: Allocation[],
): Allocation[] {
  const histories = groupBy(allocations, (allocation) => allocation.nodeId);
  const { deploymentId } = update;
  return vacant.flatMap((node) => {
    const history = histories.get(node.id) ?? [];
    if (isFinished(sheet, history)) return [];
    const last = lastOf(history);
    const canary = update.gated && deploymentId !== undefined && last?.deploymentId === deploymentId && last.canary;
    fill(sheet, update, { index: 0, nodeId: node.id, canary: canary || undefined }, last);
    return last ?? [];
  });
}

/** How many more canaries the group needs. There is no limit once it is promoted. */
function canariesToTry(sheet: Worksheet, update: GroupUpdate, occupants: Allocation[], outdated: number): number {
  const { rollout, deploymentId } = update;
  if (!rollout || !update.gated) return Number.POSITIVE_INFINITY;
  const tried = occupants.filter((each) => each.canary && each.deploymentId === deploymentId).length;
  // Nodes may have left since the percentage was taken, and promotion must not wait for canaries on those.
  const possible = Math.max(1, tried + outdated);
  if (deploymentId && possible < rollout.desiredCanaries) {
    rollout.desiredCanaries = possible;
    sheet.lookAgain();
  }
  return rollout.desiredCanaries - tried;
}

/** Replaces as many outdated allocations as `max_parallel` and `canary` allow, each on its own node. */
function replaceOutdated(sheet: Worksheet, update: GroupUpdate, occupants: Allocation[], outdated: Allocation[]): void {
  const untried = canariesToTry(sheet, update, occupants, outdated.length);
  const allowed = Math.max(0, Math.min(untried, update.allowance(occupants)));
  if (allowed < outdated.length) update.holdBack();
  for (const previous of outdated.slice(0, allowed)) {
    const place = { index: 0, nodeId: previous.nodeId, canary: update.gated || undefined };
    update.ask(update.version, { ...place, reason: 'update', previous: sheet.latest(previous) });
  }
}

export function reconcileSystem(sheet: Worksheet, update: GroupUpdate, stored: Allocation[]): void {
  const holders = stopUnwanted(sheet, update, stored);
  if (update.group.Count === 0) {
    update.open(0, 0, []);
    return;
  }
  const allocations = stored.map((allocation) => sheet.latest(allocation));
  const occupied = new Set(allocations.filter(isWanted).map((allocation) => allocation.nodeId));
  const vacant = vacantNodes(sheet, update, occupied);
  const outdated = beginUpdate(sheet, update, holders, vacant.length);
  const previous = fillVacantNodes(sheet, update, vacant, allocations);
  // With no node to try, this ask fails, and so the user learns which rule excluded them all.
  const suitsNoNode = vacant.length === 0 && occupied.size === 0 && !isFinished(sheet, allocations);
  if (suitsNoNode) update.ask(update.version, { reason: 'place', index: 0 });
  replaceOutdated(sheet, update, [...holders.map((holder) => sheet.latest(holder)), ...previous], outdated);
}
