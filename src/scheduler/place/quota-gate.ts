import { type Allocation, isEnded, isStopping } from '../../model/allocation.ts';
import { combine } from '../../model/amounts.ts';
import type { Head } from '../../model/head.ts';
import type { TaskGroup } from '../../model/job.ts';
import { takesNewWork } from '../../model/node.ts';
import { QUOTA_RESOURCES, type QuotaLedger } from '../../model/quota.ts';
import { ReservedRoom } from '../gang/reserved-room.ts';
import type { Ask, Fleet } from '../state.ts';
import type { Choice } from './chooser.ts';
import type { Unplaced } from './failure.ts';
import { followsStop, QuotaRoom, type Shortfall } from './quota-room.ts';

type Choose = (ask: Ask) => Choice | undefined;

const placeOf = (group: string, index: number): string => `${index} ${group}`;

/** Lets a job's asks through its quota, and finds a replacement its way through one that is full. */
export class QuotaGate {
  private readonly room: QuotaRoom;
  /** The asks that wait, and whether room on a node could free one all the same. */
  private readonly held = new Map<Ask, Shortfall & { orNode: boolean }>();
  /** For each group, the one ask whose predecessor stops, or has stopped, ahead of it. */
  private readonly ahead = new Map<TaskGroup, Ask>();
  private readonly stoppingOn: Map<string, string>;
  private mayStop = true;

  constructor(
    ledger: QuotaLedger,
    head: Head,
    allocations: readonly Allocation[],
    private readonly fleet: Fleet,
  ) {
    const reserved = fleet.reservations && new ReservedRoom(fleet.reservations);
    this.room = new QuotaRoom(ledger, head, allocations, fleet.config.memoryOversubscription, reserved);
    this.stoppingOn = new Map(
      allocations.filter(isStopping).map((each) => [placeOf(each.group, each.index), each.nodeId]),
    );
  }

  /** Replacements come first, since the room that their predecessors have left is theirs. */
  inOrder(asks: readonly Ask[]): Ask[] {
    return [...asks.filter(({ previous }) => previous), ...asks.filter(({ previous }) => !previous)];
  }

  admit(ask: Ask, choose: Choose): Choice | undefined {
    this.held.delete(ask);
    if (followsStop(ask)) this.ahead.set(ask.group, ask);
    let shortfall = this.room.anywhere(ask);
    if (!shortfall) {
      const choice = choose(ask);
      shortfall = choice && this.room.within(ask, choice.room);
      if (!shortfall) return choice;
    }
    const choice = this.following(ask, choose);
    if (choice) return choice;
    const { previous } = ask;
    if (ask.reason !== 'update' || !previous || isEnded(previous)) this.held.set(ask, { ...shortfall, orNode: false });
    else this.holdUpdate(ask, previous, choose, shortfall);
    return undefined;
  }

  take(allocation: Allocation): void {
    this.room.take(allocation);
  }

  stopsFirst(ask: Ask): boolean {
    return ask.reason === 'update' && this.ahead.get(ask.group) === ask;
  }

  stopNoMore(): void {
    this.mayStop = false;
  }

  holdsAll(asks: readonly Ask[]): boolean {
    return asks.every((ask) => this.held.has(ask));
  }

  /** What the quota has to do with the wait of a group's asks. */
  holding(asks: readonly Ask[]): Unplaced['quota'] {
    const held = asks.flatMap((ask) => this.held.get(ask) ?? []);
    const [first] = held;
    if (!first) return undefined;
    const leastOf = (resource: string) =>
      held.reduce((low, { least }) => Math.min(low, least[resource] ?? 0), Infinity);
    const least = combine({}, Object.fromEntries(QUOTA_RESOURCES.map((resource) => [resource, leastOf(resource)])));
    const only = held.length === asks.length && !held.some(({ orNode }) => orNode);
    return { quota: first.quota, reasons: first.reasons, least, only };
  }

  /** On its predecessor's node an allocation starts only when that has gone, so it needs no more than the difference. */
  private following(ask: Ask, choose: Choose): Choice | undefined {
    const replaced = ask.reason === 'update' ? ask.previous?.nodeId : undefined;
    const nodeId = ask.nodeId ?? replaced ?? this.stoppingOn.get(placeOf(ask.group.Name, ask.index));
    const node = nodeId === undefined ? undefined : this.fleet.loads.get(nodeId)?.node;
    if (!node || (ask.nodeId === undefined && !takesNewWork(node))) return undefined;
    const choice = choose({ ...ask, nodeId });
    // Another node may have room, so nothing is preempted for the sake of this one.
    const preempts = ask.nodeId === undefined && choice?.room.follows.some(({ victim }) => victim);
    return choice && !preempts && !this.room.within(ask, choice.room) ? choice : undefined;
  }

  /**
   * An update that must move to another node stops its predecessor first, and takes over its room. That costs the group
   * an instance meanwhile, so it is done for one at a time, and only when a node is ready for it.
   */
  private holdUpdate(ask: Ask, previous: Allocation, choose: Choose, beside: Shortfall): void {
    const grown = this.room.instead(ask, previous);
    const choice = grown || ask.nodeId !== undefined ? undefined : choose(ask);
    const shortfall = grown ?? (choice && this.room.instead(ask, previous, choice.room));
    if (shortfall) return void this.held.set(ask, { ...shortfall, orNode: false });
    // It is a node that the update lacks.
    if (!choice) return;
    this.held.set(ask, { ...beside, orNode: true });
    if (!this.mayStop || this.ahead.has(ask.group)) return;
    this.ahead.set(ask.group, ask);
    this.room.setAside(ask, previous, choice.room);
  }
}
