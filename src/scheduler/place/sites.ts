import { type Allocation, type Claim, holdsOf, isStopping } from '../../model/allocation.ts';
import { type Amounts, combine } from '../../model/amounts.ts';
import type { Head } from '../../model/head.ts';
import { ReservedRoom } from '../gang/reserved-room.ts';
import { upsert } from '../grouping.ts';
import type { Ask, Fleet, NodeLoad } from '../state.ts';
import type { Leaving, Room, Site } from './room.ts';

/** Nomad's gap: a job does not preempt its near equals. */
export const PREEMPTION_GAP = 10;
/** A stranger's port is tried again after this, in case it has let go. */
export const PORT_TAKEN_MS = 5 * 60_000;

type Own = Leaving & Pick<Allocation, 'group' | 'index'>;

const NONE: readonly Leaving[] = [];

/** The nodes as they will be once the placements planned so far have been committed. */
export class Sites {
  readonly reserved: ReservedRoom | undefined;
  private readonly usage = new Map<string, Amounts>();
  private readonly stopping = new Map<string, Own[]>();
  private readonly evicted = new Set<string>();
  private readonly taken = new Map<string, Set<number>>();
  private readonly ours: Set<string>;

  constructor(
    private readonly head: Head,
    allocations: readonly Allocation[],
    private readonly fleet: Fleet,
    now: number,
  ) {
    this.reserved = fleet.reservations && new ReservedRoom(fleet.reservations);
    this.ours = new Set(fleet.claims.size > 0 ? allocations.map((allocation) => allocation.id) : []);
    for (const allocation of allocations) {
      if (isStopping(allocation)) this.stop(allocation);
      if (now - (allocation.endedAt ?? 0) >= PORT_TAKEN_MS) continue;
      for (const port of allocation.report?.portsTaken ?? [])
        upsert(this.taken, allocation.nodeId, () => new Set()).add(port);
    }
  }

  usageOf(load: NodeLoad): Amounts {
    return this.usage.get(load.node.id) ?? load.usage;
  }

  /**
   * One node as an ask finds it. `alone` says that the group may not share a node with itself, not even with an
   * allocation on its way out.
   */
  siteFor(load: NodeLoad, ask: Ask, { alone, preempt }: { alone: boolean; preempt: boolean }): Site {
    const { node } = load;
    const { id } = node;
    const usage = this.usageOf(load);
    const taken = this.taken.get(id);
    const replaced = ask.reason === 'update' && ask.previous?.nodeId === id ? this.leavingOf(ask.previous) : [];
    const [stopping, claims] = [this.stopping.get(id), this.fleet.claims.get(id)];
    if (!stopping && !claims) return { node, usage, taken, predecessors: replaced, optional: NONE };

    const precedes = (own: Own) => own.group === ask.group.Name && (alone || own.index === ask.index);
    const others = (claims ?? []).filter(({ allocId }) => !this.ours.has(allocId) && !this.fleet.released.has(allocId));
    const isLeaving = (claim: Claim) => claim.desired === 'stop' || this.evicted.has(claim.allocId);
    const victims = others
      .filter((claim) => preempt && !isLeaving(claim) && claim.priority <= this.head.priority - PREEMPTION_GAP)
      .sort((a, b) => a.priority - b.priority || (b.holds.memory ?? 0) - (a.holds.memory ?? 0));
    return {
      node,
      usage,
      taken,
      predecessors: [...replaced, ...(stopping ?? []).filter(precedes)],
      optional: [
        ...(stopping ?? []).filter((own) => !precedes(own)),
        ...others.filter(isLeaving).map(({ allocId, holds }) => ({ allocId, holds })),
        ...victims.map((victim) => ({ allocId: victim.allocId, holds: victim.holds, victim })),
      ],
    };
  }

  take(load: NodeLoad, room: Room): void {
    this.usage.set(load.node.id, combine(this.usageOf(load), room.holds));
    for (const { victim } of room.follows) if (victim) this.evicted.add(victim.allocId);
  }

  stop(allocation: Allocation): void {
    upsert(this.stopping, allocation.nodeId, () => []).push(...this.leavingOf(allocation));
  }

  private leavingOf(allocation: Allocation): Own[] {
    const { id: allocId, group, index } = allocation;
    return this.fleet.released.has(allocId) ? [] : [{ allocId, group, index, holds: holdsOf(allocation) }];
  }
}
