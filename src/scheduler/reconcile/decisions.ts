import { type Allocation, isLive, type StopReason } from '../../model/allocation.ts';
import type { Roster } from '../../model/gang.ts';
import type { Node } from '../../model/node.ts';
import { AllocationCounts } from '../allocation-counts.ts';
import type { AllocationChange, Ask, JobState, Loads, PassContext } from '../state.ts';

/** A job looks again soon enough for a rollout, and seldom enough for one that waits for hours. */
const LOOK_AGAIN_MS = 10_000;

/** What reconciling has decided so far. */
export class Decisions {
  readonly asks: Ask[] = [];
  /** Those of the gangs that open. */
  readonly rosters: Roster[] = [];
  readonly counts: AllocationCounts;
  readonly forceReschedule: boolean;
  wakeAt: number | undefined;
  private readonly changed = new Map<string, AllocationChange>();

  constructor(
    readonly state: JobState,
    readonly loads: Loads,
    readonly context: PassContext,
  ) {
    this.counts = new AllocationCounts(state.allocations.filter(isLive), (nodeId) => loads.get(nodeId)?.node);
    this.forceReschedule = state.causes.some((cause) => cause.kind === 'evaluation' && cause.forceReschedule);
  }

  /** An allocation's node. Absent once the node has been retired. */
  nodeOf(allocation: Allocation): Node | undefined {
    return this.loads.get(allocation.nodeId)?.node;
  }

  /** An allocation as amended so far. */
  latest(allocation: Allocation): Allocation {
    return this.changed.get(allocation.id)?.after ?? allocation;
  }

  amend(allocation: Allocation, patch: Partial<Allocation>): Allocation {
    const { before, after: present } = this.changed.get(allocation.id) ?? { before: allocation, after: allocation };
    const fields = Object.keys(patch) as (keyof Allocation)[];
    if (fields.every((field) => present[field] === patch[field])) return present;
    const after = { ...present, ...patch };
    this.changed.set(after.id, { before, after });
    this.counts.mark(after, isLive(after));
    return after;
  }

  stop(allocation: Allocation, stopReason: StopReason, patch: Partial<Allocation> = {}): Allocation {
    return this.amend(allocation, { desired: 'stop', stopReason, ...patch });
  }

  /** Whether a time has come. If not, the job is woken when it does. */
  reached(time: number | undefined): boolean {
    if (time === undefined) return false;
    if (time > this.context.now) this.wakeAt = Math.min(this.wakeAt ?? time, time);
    return time <= this.context.now;
  }

  /** Asks for a later pass, for what nothing else would prompt one about. */
  lookAgain(): void {
    this.reached(this.context.now + LOOK_AGAIN_MS);
  }

  /**
   * The changes, with those that end an allocation first, so that a plan cut short never leaves two live at one index.
   */
  changes(): AllocationChange[] {
    const all = [...this.changed.values()];
    return [...all.filter(({ after }) => !isLive(after)), ...all.filter(({ after }) => isLive(after))];
  }

  allocations(): Allocation[] {
    return this.state.allocations.map((allocation) => this.latest(allocation));
  }
}
