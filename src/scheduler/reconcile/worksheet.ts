import { type Allocation, isLive, type StopReason } from '../../model/allocation.ts';
import type { Node } from '../../model/node.ts';
import { Census } from '../census.ts';
import type { Ask, Change, Hosts, JobState, Moment } from '../state.ts';

/** Soon enough for a rollout, and seldom enough for one that waits for hours. */
const LOOK_AGAIN_MS = 10_000;

/** What reconciling has decided so far. */
export class Worksheet {
  readonly asks: Ask[] = [];
  readonly census: Census;
  readonly forceReschedule: boolean;
  wakeAt: number | undefined;
  private readonly changed = new Map<string, Change>();

  constructor(
    readonly state: JobState,
    readonly hosts: Hosts,
    readonly moment: Moment,
  ) {
    this.census = new Census(state.allocations.filter(isLive), (nodeId) => hosts.get(nodeId)?.node);
    this.forceReschedule = state.causes.some((cause) => cause.kind === 'evaluation' && cause.forceReschedule);
  }

  /** Absent once the node has been retired. */
  nodeOf(allocation: Allocation): Node | undefined {
    return this.hosts.get(allocation.nodeId)?.node;
  }

  /** As amended so far. */
  latest(allocation: Allocation): Allocation {
    return this.changed.get(allocation.id)?.after ?? allocation;
  }

  amend(allocation: Allocation, patch: Partial<Allocation>): Allocation {
    const { before, after: present } = this.changed.get(allocation.id) ?? { before: allocation, after: allocation };
    const fields = Object.keys(patch) as (keyof Allocation)[];
    if (fields.every((field) => present[field] === patch[field])) return present;
    const after = { ...present, ...patch };
    this.changed.set(after.id, { before, after });
    this.census.mark(after, isLive(after));
    return after;
  }

  stop(allocation: Allocation, stopReason: StopReason, patch: Partial<Allocation> = {}): Allocation {
    return this.amend(allocation, { desired: 'stop', stopReason, ...patch });
  }

  /** Whether a time has come. If not, the job is woken when it does. */
  reached(time: number | undefined): boolean {
    if (time === undefined) return false;
    if (time > this.moment.now) this.wakeAt = Math.min(this.wakeAt ?? time, time);
    return time <= this.moment.now;
  }

  /** For what nothing else would prompt a pass about. */
  lookAgain(): void {
    this.reached(this.moment.now + LOOK_AGAIN_MS);
  }

  /** Those that end a life come first, so that a plan cut short never leaves two live at one index. */
  changes(): Change[] {
    const all = [...this.changed.values()];
    return [...all.filter(({ after }) => !isLive(after)), ...all.filter(({ after }) => isLive(after))];
  }

  allocations(): Allocation[] {
    return this.state.allocations.map((allocation) => this.latest(allocation));
  }
}
