import { type Allocation, isLive, isWanted } from '../../model/allocation.ts';
import { groupBy } from '../grouping.ts';
import { followsStop } from '../place/quota-room.ts';
import type { Ask } from '../state.ts';
import type { Decisions } from './decisions.ts';
import { drain } from './drain.ts';
import { type GroupUpdate, rollingFirst } from './group-update.ts';
import { followHandover } from './handover.ts';
import type { Place } from './place.ts';
import { resolveReconnect } from './reconnect.ts';
import { fill, isFinished, lastOf } from './vacancy.ts';

/** Service and batch groups: one place for each index below the count, and before promotion one for each canary. */

function placesOf(
  decisions: Decisions,
  update: GroupUpdate,
  allocations: Allocation[],
  canary?: boolean,
): Map<number, Place> {
  const places = new Map<number, Place>();
  for (const [index, history] of groupBy(allocations, (allocation) => allocation.index)) {
    const wanted = history.filter(isWanted);
    const finished = isFinished(decisions, history);
    if (finished || index >= update.group.Count) {
      for (const allocation of wanted) decisions.stop(allocation, finished ? 'duplicate' : 'unneeded');
      if (index < update.group.Count) places.set(index, { index, finished });
      continue;
    }
    const contenders = wanted.filter((each) => !each.handover);
    const chosen = contenders.length > 0 ? resolveReconnect(decisions, update, contenders) : undefined;
    const { holder, original } = followHandover(decisions, update, history, chosen);
    const rest = history.filter((each) => each.id !== holder?.id).map((each) => decisions.latest(each));
    // Whatever else has been here must not decide what happens after the holder.
    if (holder) for (const each of rest) decisions.amend(each, { next: each.next ?? holder.id });
    places.set(index, { index, canary, holder, original, last: holder ? undefined : lastOf(rest) });
  }
  return places;
}

/** Canaries take the indexes of the allocations that they will take over from, so promotion leaves no gap. */
function addCanaryPlaces(update: GroupUpdate, canaries: Map<number, Place>, regular: Place[]): void {
  const lacking = (update.rollout?.desiredCanaries ?? 0) - canaries.size;
  const free = regular.filter(
    ({ index, holder, last }) => !canaries.has(index) && (holder ?? last)?.version !== update.version,
  );
  const held = (place: Place) => Number(place.holder !== undefined);
  for (const { index } of free.sort((a, b) => held(b) - held(a)).slice(0, Math.max(0, lacking))) {
    canaries.set(index, { index, canary: true });
  }
}

const isOnTrial = (update: GroupUpdate, canary: Allocation): boolean =>
  update.gated && update.deploymentId !== undefined && canary.deploymentId === update.deploymentId;

/** Stops the canaries of a deployment that has ended, except those that run the current tasks, which it returns. */
function stopStaleCanaries(decisions: Decisions, update: GroupUpdate, canaries: Allocation[]): Allocation[] {
  const stale = canaries.filter((each) => isWanted(each) && !isOnTrial(update, each));
  const isReusable = (each: Allocation) =>
    isLive(each) && each.version < update.version && each.index < update.group.Count && update.canKeep(each);
  for (const each of stale) if (!isReusable(each)) decisions.stop(each, 'canary');
  return stale.filter(isReusable);
}

/** The places of the canaries that are on trial. A change of count does not restart them: they join the new trial. */
function canaryPlaces(
  decisions: Decisions,
  update: GroupUpdate,
  canaries: Allocation[],
  reusable: Allocation[],
): Map<number, Place> {
  const onTrial = () => canaries.map((each) => decisions.latest(each)).filter((each) => isOnTrial(update, each));
  const taken = new Set(onTrial().map((each) => each.index));
  const wanted = update.gated && update.deploymentId !== undefined ? (update.rollout?.desiredCanaries ?? 0) : 0;
  for (const each of reusable) {
    if (taken.size < wanted && !taken.has(each.index) && update.isDistinct(each))
      taken.add(update.updateInPlace(each).index);
    else decisions.stop(each, 'canary');
  }
  return placesOf(decisions, update, onTrial(), true);
}

/** One place for each index below the count, whether or not anything has been there. */
function regularPlaces(decisions: Decisions, update: GroupUpdate, allocations: Allocation[]): Place[] {
  const regular = allocations.filter((each) => !each.canary);
  const known = placesOf(decisions, update, regular);
  return Array.from({ length: update.group.Count }, (_, index) => known.get(index) ?? { index });
}

/** Adds the group to a new deployment, and sorts its allocations by how they reach the current version. */
function beginUpdate(update: GroupUpdate, regular: Place[]): ReturnType<GroupUpdate['sort']> {
  const { Count, Update } = update.group;
  // Even an allocation that is unknown or about to move shows that there is an old version to protect.
  const occupants = regular.flatMap(({ holder, last }) => holder ?? (last && isWanted(last) ? last : []));
  const sorted = update.sort(occupants);
  // Only an adopted stray has the version before its deployment has begun.
  const adopted = occupants.filter((each) => each.version === update.version && each.deploymentId === undefined);
  update.open(Count, Math.min(Update?.Canary ?? 0, Count - sorted.inPlace.length - adopted.length), sorted.outdated);
  if (update.deploymentId) for (const each of adopted) update.enrol(each);
  return sorted;
}

/** Updates allocations in place, except where a canary is to take over. */
function updateInPlace(update: GroupUpdate, inPlace: Allocation[], regular: Place[], canaries: Map<number, Place>) {
  for (const allocation of inPlace) {
    const place = regular[allocation.index];
    if (!place || canaries.has(place.index)) continue;
    if (place.holder) place.holder = update.updateInPlace(allocation);
    else place.last = update.updateInPlace(allocation);
  }
}

/** The places that should have an allocation now. A rollout that waits for promotion, is paused or is about to be reverted opens no new one. */
function placesInUse(update: GroupUpdate, all: Place[]): Place[] {
  const sizeBeforePromotion = update.groupAt(update.fillWith(undefined))?.Count ?? update.group.Count;
  const mayOpen = ({ index }: Place) =>
    update.abandoned || (update.gated ? index < sizeBeforePromotion : !update.halted);
  return all.filter(
    (place) => !place.finished && (place.canary || place.holder || place.last || place.original || mayOpen(place)),
  );
}

/** Asks for an allocation in each empty place whose time has come, and returns those asks. */
function fillEmptyPlaces(decisions: Decisions, update: GroupUpdate, places: Place[]): Ask[] {
  const isDraining = places.some(({ holder }) => holder && decisions.nodeOf(holder)?.drain);
  const asked = decisions.asks.length;
  // A place where nothing runs has the first call on what room there is.
  const rank = ({ original, early }: Place) => (early ? 2 : original ? 1 : 0);
  const empty = places.filter(({ holder }) => !holder).sort((a, b) => rank(a) - rank(b));
  for (const { index, canary, last, original, early } of empty) {
    const awaited = isDraining || original !== undefined;
    fill(decisions, update, { index, canary, awaited, original, early }, last);
  }
  return decisions.asks.slice(asked);
}

/** Replaces as many outdated allocations as `max_parallel` allows, lowest index first. */
function replaceOutdated(
  decisions: Decisions,
  update: GroupUpdate,
  regular: Place[],
  outdated: Allocation[],
  filling: Ask[],
): void {
  const isCounted = ({ previous }: Ask) => previous?.deploymentId && previous.version === update.version;
  // New allocations are unproven too, but ones that find no room must not hold the update up for ever.
  const starting = filling.filter(decisions.state.head.blocked ? followsStop : (ask) => !isCounted(ask)).length;
  const occupants = regular.flatMap(({ holder, last }) => holder ?? last ?? []);
  const allowed = Math.max(0, update.allowance(occupants) - starting);
  const held = new Set(regular.map(({ holder }) => holder?.id));
  const replaceable = outdated
    .filter((each) => held.has(each.id))
    .sort((a, b) => rollingFirst(a, b) || a.index - b.index);
  if (replaceable.length > allowed) update.holdBack();
  for (const previous of replaceable.slice(0, allowed)) {
    const { index } = previous;
    const awaited = regular[index]?.original !== undefined;
    update.ask(update.version, { reason: 'update', index, awaited, previous: decisions.latest(previous) });
  }
}

export function reconcileIndexed(decisions: Decisions, update: GroupUpdate, allocations: Allocation[]): void {
  const everyCanary = allocations.filter((each) => each.canary);
  const reusable = stopStaleCanaries(decisions, update, everyCanary);
  const regular = regularPlaces(decisions, update, allocations);
  const { inPlace, outdated } = beginUpdate(update, regular);
  const canaries = canaryPlaces(decisions, update, everyCanary, reusable);
  updateInPlace(update, inPlace, regular, canaries);
  if (update.gated && update.deployment?.status === 'running') addCanaryPlaces(update, canaries, regular);
  const places = placesInUse(update, [...canaries.values(), ...regular]);
  drain(decisions, update, places);
  const filling = fillEmptyPlaces(decisions, update, places);
  if (!update.gated) replaceOutdated(decisions, update, regular, outdated, filling);
}
