import { type Allocation, holdsOf, isEnded, isWanted, type StopReason } from '../../model/allocation.ts';
import { combine } from '../../model/amounts.ts';
import type { Head } from '../../model/head.ts';
import { groupBy } from '../grouping.ts';
import { MAX_REASONS, type Unplaced } from '../place/failure.ts';
import { type Placed, Placer } from '../place/placer.ts';
import type { AllocationChange, Ask, Fleet, PassContext } from '../state.ts';

/** What a plan does about a job's gangs, which are placed before its other groups. */
export interface GangPlan {
  /** Stops that go ahead of the placements. */
  stops: AllocationChange[];
  placed: Placed[];
  unplaced: Unplaced[];
  /** A placer that has made those placements, and no others. */
  placer: Placer;
  /** The asks of the other groups. */
  rest: readonly Ask[];
  /** Set if a gang has stopped something and placed nothing, so that what it waits for must be worked out again. */
  wakeAt: number | undefined;
}

type Asks = [Ask, ...Ask[]];

const stopOf = (stopReason: StopReason) => (before: Allocation) => ({
  before,
  after: { ...before, desired: 'stop' as const, stopReason },
});

const applied = (allocations: readonly Allocation[], changes: readonly AllocationChange[]): readonly Allocation[] => {
  if (changes.length === 0) return allocations;
  const changed = new Map(changes.map(({ after }) => [after.id, after]));
  return allocations.map((each) => changed.get(each.id) ?? each);
};

/** A job and its fleet as they will be once a group's allocations have gone. */
export function vacated(head: Head, allocations: readonly Allocation[], fleet: Fleet, group: string) {
  const isOurs = (each: Allocation) => each.incarnation === head.incarnation && each.group === group;
  const leaving = allocations.filter((each) => isOurs(each) && !isEnded(each) && !fleet.released.has(each.id));
  const gone = new Set(leaving.map(({ id }) => id));
  const loads = new Map(fleet.loads);
  for (const each of leaving) {
    const load = loads.get(each.nodeId);
    if (load) loads.set(each.nodeId, { ...load, usage: combine(load.usage, holdsOf(each), -1) });
  }
  const volumes = [...(fleet.volumes ?? [])].map(
    ([id, load]) => [id, { ...load, uses: load.uses.filter(({ allocId }) => !gone.has(allocId)) }] as const,
  );
  const { claims, config, quota, reservations, chance } = fleet;
  const released = new Set([...fleet.released, ...gone]);
  return {
    allocations: allocations.filter((each) => !isOurs(each)),
    fleet: { loads, claims, released, config, quota, reservations, chance, volumes: new Map(volumes) } satisfies Fleet,
  };
}

/** The same ask, with nothing of its own to follow or to stop. */
export const afresh = (ask: Ask): Ask => ({ ...ask, reason: 'place', previous: undefined });

/** Widens the failure of a gang's last members to all of them. Its reasons are what stood against those last ones. */
function asWhole(unplaced: Unplaced, asks: Asks, placed: readonly Placed[]): Unplaced {
  const { failure } = unplaced;
  const size = asks[0].gang?.size ?? asks.length;
  const reasons = [{ code: 'gang' as const, size, fit: size - unplaced.asks.length }, ...failure.reasons];
  return {
    ...unplaced,
    asks,
    failure: { ...failure, count: size, reasons: reasons.slice(0, MAX_REASONS) },
    // The members that spent these values were never placed.
    spent: [],
    trial: new Map(placed.map(({ allocation }) => [allocation.index, allocation.nodeId])),
  };
}

/**
 * Places each gang whole or not at all. A placer cannot take a placement back, so after a gang that does not fit, a new one
 * begins again without it.
 */
export function placeGangs(
  head: Head,
  intent: { allocations: readonly Allocation[]; asks: readonly Ask[] },
  fleet: Fleet,
  context: PassContext,
): GangPlan {
  const members = intent.asks.filter(({ gang }) => gang);
  const rest = members.length > 0 ? intent.asks.filter(({ gang }) => !gang) : intent.asks;
  const gangs = new Set([...groupBy(members, ({ gang }) => gang?.id).values()] as Asks[]);
  const wantedOf = ([{ group, gang }]: Asks, which: 'held' | 'replaced') =>
    intent.allocations.filter(
      (each) => isWanted(each) && each.group === group.Name && (each.gang?.id === gang?.id) === (which === 'held'),
    );
  const fitsInstead = (asks: Asks) => {
    const empty = vacated(head, intent.allocations, fleet, asks[0].group.Name);
    const placer = new Placer(head, empty.allocations, empty.fleet, context);
    return [...placer.placeAll(asks.map(afresh))].length === asks.length;
  };

  const regardless: AllocationChange[] = [];
  const unplaced: Unplaced[] = [];
  for (;;) {
    const stops = [...regardless, ...[...gangs].flatMap((asks) => wantedOf(asks, 'replaced').map(stopOf('updated')))];
    const stopped = new Map(stops.map(({ after }) => [after.id, after]));
    const following = (ask: Ask): Ask => ({
      ...ask,
      reason: ask.reason === 'update' ? 'place' : ask.reason,
      previous: stopped.get(ask.previous?.id ?? '') ?? ask.previous,
    });
    const placer = new Placer(head, applied(intent.allocations, stops), fleet, context);
    const placed: Placed[] = [];
    const short = [...gangs].find((asks) => {
      const found = [...placer.placeAll(asks.map(following))];
      placed.push(...found);
      if (found.length < asks.length) unplaced.push(...placer.unplaced().map((each) => asWhole(each, asks, found)));
      return found.length < asks.length;
    });
    if (!short)
      return { stops, placed, unplaced, placer, rest, wakeAt: regardless.length > 0 ? context.now : undefined };

    gangs.delete(short);
    if (fleet.couldReadMore?.(unplaced)) continue;
    // A gang that held some room while it waited for more could wait for ever on another that did the same.
    regardless.push(...wantedOf(short, 'held').map(stopOf('unassembled')));
    // A quota, or the bound on what one placement follows, can leave room for a new gang only after the old has gone.
    const replaced = wantedOf(short, 'replaced');
    if (replaced.length > 0 && fitsInstead(short)) regardless.push(...replaced.map(stopOf('updated')));
  }
}
