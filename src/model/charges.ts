import { type Allocation, isEnded } from './allocation.ts';
import { type Amounts, combine, total } from './amounts.ts';

/** What allocations come to against a quota. */

export type Charged = Pick<
  Allocation,
  'id' | 'nodeId' | 'group' | 'index' | 'follows' | 'cpu' | 'memory' | 'memoryMax' | 'cores'
>;

export const chargeOf = ({ cpu, cores, memory, memoryMax }: Charged): Amounts =>
  combine({}, { cpu, cores: cores?.length ?? 0, memory, memoryMax: memoryMax ?? memory });

/** The most of each resource that any of these has. */
export function largest(...all: Amounts[]): Amounts {
  const result: Record<string, number> = {};
  for (const amounts of all) {
    for (const resource in amounts) result[resource] = Math.max(result[resource] ?? 0, amounts[resource] ?? 0);
  }
  return combine({}, result);
}

/** By how much of each resource `amounts` is above `base`. */
export const excess = (amounts: Amounts, base: Amounts): Amounts => largest(combine(amounts, base, -1));

const takeTurns = (a: Charged, b: Charged): boolean =>
  a === b || a.follows?.includes(b.id) === true || b.follows?.includes(a.id) === true;

/** Allocations that follow one another never run at once, so together they cost what the largest does. */
function chargeOfPlace(members: readonly Charged[]): Amounts {
  const charges = members.map(chargeOf);
  return members.every((a) => members.every((b) => takeTurns(a, b))) ? largest(...charges) : total(charges);
}

const placeOf = ({ nodeId, group, index }: Charged): string => `${nodeId} ${index} ${group}`;

/** The most that a job's allocations can use at once. It never rises when one of them ends. */
export class Charges {
  total: Amounts = {};
  private readonly places = new Map<string, Charged[]>();

  constructor(allocations: Iterable<Allocation>) {
    for (const allocation of allocations) if (!isEnded(allocation)) this.add(allocation);
  }

  /** What one more allocation would add to the total. */
  riseFor(candidate: Charged): Amounts {
    const members = this.places.get(placeOf(candidate));
    if (!members) return chargeOf(candidate);
    return excess(chargeOfPlace([...members, candidate]), chargeOfPlace(members));
  }

  add(allocation: Charged): void {
    this.total = combine(this.total, this.riseFor(allocation));
    this.places.set(placeOf(allocation), [...(this.places.get(placeOf(allocation)) ?? []), allocation]);
  }
}
