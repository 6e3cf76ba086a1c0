import type { Allocation } from '../../model/allocation.ts';
import { type Amounts, combine, total } from '../../model/amounts.ts';
import { type Charged, Charges, chargeOf, excess, largest } from '../../model/charges.ts';
import type { Head } from '../../model/head.ts';
import type { TaskGroup } from '../../model/job.ts';
import type { Reason } from '../../model/placement-failure.ts';
import { bookedOn, QUOTA_RESOURCES, type QuotaLedger } from '../../model/quota.ts';
import { type ReservedRoom, yieldsToGangs } from '../gang/reserved-room.ts';
import { groupBy } from '../grouping.ts';
import type { Ask } from '../state.ts';
import { demandOf } from './demand.ts';
import type { Room } from './room.ts';

/** Why a quota holds an ask back, and the least that would have to be free for it. */
export interface Shortfall {
  quota: string;
  reasons: Reason[];
  least: Amounts;
}

/** What a group's hard limits of memory come to. A task without a bound can take all of its node's. */
export function hardMemoryOf(group: TaskGroup, nodeMemory: number): number {
  const Tasks = group.Tasks.map(({ Resources, ...task }) => {
    const { MemoryMB, MemoryMaxMB } = Resources;
    return {
      ...task,
      Resources: { ...Resources, MemoryMB: Math.max(MemoryMB, MemoryMaxMB < 0 ? nodeMemory : MemoryMaxMB) },
    };
  });
  return demandOf({ ...group, Tasks }).memory;
}

/** What a group is charged on the node where it costs least. Cores and an unbounded `memory_max` cost more on any real one. */
function leastChargeOf(group: TaskGroup, oversubscribes: boolean): Amounts {
  const { cpu, cores, memory } = demandOf(group);
  return combine({}, { cpu, cores, memory, memoryMax: oversubscribes ? hardMemoryOf(group, 0) : memory });
}

/** What a job would come to if its plan were all placed. An update is taken to cost nothing more. */
export function expectedOf(
  plan: { allocations: readonly Allocation[]; asks: readonly Ask[] },
  oversubscribes: boolean,
) {
  const additions = groupBy(
    plan.asks.filter(({ reason }) => reason !== 'update'),
    ({ group }) => group,
  );
  const charges = [...additions].flatMap(([group, asks]) =>
    Array<Amounts>(asks.length).fill(leastChargeOf(group, oversubscribes)),
  );
  return total([new Charges(plan.allocations).total, ...charges]);
}

/** Whether an ask fills a place that an update has emptied ahead of it, for lack of quota. */
export const followsStop = ({ previous }: Ask): boolean =>
  previous?.stopReason === 'updated' && previous.next === undefined;

/** What a quota leaves for one job, as it will be once the placements planned so far have been committed. */
export class QuotaRoom {
  private readonly charges: Charges;
  /** What the job has already. It may fill this again with replacements, whatever the limit has become. */
  private readonly kept: Amounts;
  /** The other jobs' usage, and what has been set aside for allocations that stop before they are replaced. */
  private taken: Amounts;
  private readonly least = new Map<TaskGroup, Amounts>();

  constructor(
    private readonly ledger: QuotaLedger,
    head: Head,
    allocations: readonly Allocation[],
    private readonly oversubscribes: boolean,
    private readonly reserved?: ReservedRoom,
  ) {
    const booked = bookedOn(head.booking, ledger.name);
    this.charges = new Charges(allocations);
    this.kept = largest(booked, this.charges.total);
    this.taken = combine(ledger.usage, booked, -1);
  }

  /** What stands against an ask on any node where it follows nothing. */
  anywhere(ask: Ask): Shortfall | undefined {
    return this.shortfall(ask, this.leastFor(ask.group));
  }

  /** What stands against an ask in this room. */
  within(ask: Ask, room: Room): Shortfall | undefined {
    return this.shortfall(ask, this.charges.riseFor(this.candidate(ask, room)));
  }

  /** What would stand against an update once the allocation that it replaces had gone. */
  instead(ask: Ask, previous: Allocation, room?: Room): Shortfall | undefined {
    return this.shortfall(ask, this.growth(ask, previous, room));
  }

  take(allocation: Allocation): void {
    this.charges.add(allocation);
  }

  /** Keeps what an update will need beyond its predecessor's charge from the rest of this plan. */
  setAside(ask: Ask, previous: Allocation, room: Room): void {
    this.taken = combine(this.taken, this.growth(ask, previous, room));
  }

  private growth(ask: Ask, previous: Allocation, room: Room | undefined): Amounts {
    return excess(room ? chargeOf(this.candidate(ask, room)) : this.leastFor(ask.group), chargeOf(previous));
  }

  private leastFor(group: TaskGroup): Amounts {
    const least = this.least.get(group) ?? leastChargeOf(group, this.oversubscribes);
    this.least.set(group, least);
    return least;
  }

  private candidate({ group, index }: Ask, { node, share, follows }: Room): Charged {
    const memoryMax = this.oversubscribes ? hardMemoryOf(group, node.fingerprint.total.memory) : undefined;
    const followed = follows.map(({ allocId }) => allocId);
    return { ...share, id: '', nodeId: node.id, group: group.Name, index, follows: followed, memoryMax };
  }

  private shortfall(ask: Ask, rise: Amounts): Shortfall | undefined {
    const { previous, job } = ask;
    const { name: quota, caps, counting } = this.ledger;
    const reasons: Reason[] = [];
    const forGangs = this.reserved && yieldsToGangs(ask) ? this.reserved.ofQuota(quota) : undefined;
    let isBehindGang = false;
    for (const resource of QUOTA_RESOURCES) {
      const [asked = 0, limit] = [rise[resource], caps[resource]];
      const own = (this.charges.total[resource] ?? 0) + asked;
      if (asked === 0 || limit === undefined || (previous && own <= (this.kept[resource] ?? 0))) continue;
      if (counting.length > 0) return { quota, reasons: [{ code: 'quota-counting', quota }], least: rise };
      const needed = (this.taken[resource] ?? 0) + own;
      if (needed > limit) reasons.push({ code: 'quota', quota, resource, asked, needed, limit });
      isBehindGang ||= needed + (forGangs?.[resource] ?? 0) > limit;
    }
    if (isBehindGang && reasons.length === 0)
      reasons.push({ code: 'gang-quota', quota, jobId: this.reserved?.gangInQuota(quota, job.Namespace) });
    return reasons.length > 0 ? { quota, reasons, least: rise } : undefined;
  }
}
