import type { VolumeReason } from '../../model/placement-failure.ts';
import { groupBy } from '../grouping.ts';
import { inPool, inScope } from '../rules/list.ts';
import type { Ask, Fleet } from '../state.ts';
import { MAX_REASONS, type Unplaced } from './failure.ts';

/** An ask that cannot have one of its volumes, on whichever node. */
export interface Barred {
  ask: Ask;
  reason: VolumeReason;
}

const distinct = <T>(all: T[]): T[] => [...new Map(all.map((each) => [JSON.stringify(each), each])).values()];

/** As in Nomad's metrics, a volume that cannot be had counts as a filter that excludes every node. */
function unplacedFor([first, ...rest]: Barred[], fleet: Fleet): Unplaced[] {
  if (!first) return [];
  const { job, group } = first.ask;
  const nodes = [...fleet.loads.values()].map(({ node }) => node);
  const evaluated = nodes.filter((node) => inScope(job, node)).length;
  const count = rest.length + 1;
  const failure: Unplaced['failure'] = {
    ...{ group: group.Name, count, evaluated, available: [], exhausted: [] },
    nodesInPool: nodes.filter((node) => inPool(job, node)).length,
    filtered: [[{ code: 'volume', subject: first.reason.volume }, evaluated]],
    reasons: distinct([first, ...rest].map(({ reason }) => reason)).slice(0, MAX_REASONS),
  };
  const asks: Unplaced['asks'] = [first.ask, ...rest.map(({ ask }) => ask)];
  return [
    { asks, failure, forVolumes: count, full: [], shortages: [], filtered: new Map(), outOfScope: [], spent: [] },
  ];
}

/** If both wait for the quota, their needs may differ, so any room in it is worth a look. */
function mergedQuota({ quota: a }: Unplaced, { quota: b }: Unplaced): Unplaced['quota'] {
  const either = a ?? b;
  return either && { ...either, least: a && b ? {} : either.least, only: a?.only === true && b?.only === true };
}

/** One failure for the asks of a group that wait for different things. The counts of nodes are the first one's. */
const merged = (a: Unplaced, b: Unplaced): Unplaced => ({
  asks: [...a.asks, ...b.asks],
  failure: {
    ...a.failure,
    count: a.failure.count + b.failure.count,
    reasons: distinct([...b.failure.reasons.slice(0, MAX_REASONS / 2), ...a.failure.reasons]).slice(0, MAX_REASONS),
  },
  forVolumes: (a.forVolumes ?? 0) + (b.forVolumes ?? 0),
  quota: mergedQuota(a, b),
  full: [...new Set([...a.full, ...b.full])],
  shortages: [...a.shortages, ...b.shortages],
  filtered: new Map([...a.filtered, ...b.filtered]),
  outOfScope: distinct([...a.outOfScope, ...b.outOfScope]),
  // What is spent for the asks in one zone says nothing of those in another.
  spent: [],
});

/** Adds the asks that wait for volumes to those that wait for room, with one entry for each version of a group. */
export function withBarred(forRoom: Unplaced[], barred: readonly Barred[], fleet: Fleet): Unplaced[] {
  const forVolumes = [...groupBy(barred, ({ ask }) => ask.group).values()].flatMap((all) => unplacedFor(all, fleet));
  return [...groupBy([...forRoom, ...forVolumes], ({ asks }) => asks[0].group).values()].map((all) =>
    all.reduce(merged),
  );
}
