import pMap from 'p-map';
import { type Allocation, type Claim, holdsOf, isLive, isWanted } from '../../model/allocation.ts';
import { combine } from '../../model/amounts.ts';
import type { Node } from '../../model/node.ts';
import type { SchedulerConfig } from '../../model/scheduler-config.ts';
import { nextIndex } from '../../model/stamp.ts';
import type { Platform } from '../../platform/platform.ts';
import { AllocationCounts } from '../../scheduler/allocation-counts.ts';
import { placeGangs } from '../../scheduler/gang/placement.ts';
import type { Unplaced } from '../../scheduler/place/failure.ts';
import type { Placed } from '../../scheduler/place/placer.ts';
import { QuotaRoom } from '../../scheduler/place/quota-room.ts';
import { reconcile } from '../../scheduler/reconcile/job.ts';
import { seeded } from '../../scheduler/seeded.ts';
import type { Fleet, JobState, Loads, NodeLoad, PassContext } from '../../scheduler/state.ts';
import { readClaims } from '../../store/claims.ts';
import { getQuotaLedger } from '../../store/quotas.ts';
import { readVolumeLoads } from '../volumes/loads.ts';

/** Bounds the full nodes that are looked into for work to preempt, since each is a read. */
const MAX_NODES_INSPECTED = 256;
const READS_AT_ONCE = 16;

export interface Moved {
  unplaced: Unplaced[];
  /** The claims of other jobs that the move would preempt. */
  victims: Claim[];
  /** The placements that have room even while their originals run. */
  beside: Placed[];
}

/** The other nodes, as a node's jobs are tried on them one by one. Two jobs cannot count on the same room or victim. */
export class DrainTrial implements Fleet {
  readonly loads: Map<string, NodeLoad>;
  readonly claims = new Map<string, Claim[]>();
  readonly released = new Set<string>();
  readonly chance: () => number;
  volumes: Fleet['volumes'];
  private readonly context: PassContext;

  constructor(
    private readonly platform: Platform,
    private readonly node: Node,
    fleet: Loads,
    readonly config: SchedulerConfig,
  ) {
    this.loads = new Map([...fleet].filter(([id]) => id !== node.id));
    this.chance = seeded(node.id);
    const now = platform.clock.now();
    this.context = { now, index: nextIndex(0, now), evalId: node.id, newId: () => platform.random.uuid() };
  }

  async move(read: JobState): Promise<Moved> {
    const members = this.gangMembersOf(read);
    this.volumes = await this.volumesOnceLeft(read, members);
    const state = this.without(members, read);
    let tried = this.place(state);
    if (this.config.preemption[state.job.Type] && (await this.inspect(tried.unplaced))) tried = this.place(state);
    for (const { room } of tried.placed) {
      const load = this.loads.get(room.node.id);
      if (load) this.loads.set(room.node.id, { ...load, usage: combine(load.usage, room.holds) });
    }
    const victims = tried.placed.flatMap(({ room }) => room.follows.flatMap(({ victim }) => victim ?? []));
    for (const victim of victims) victim.desired = 'stop';
    return {
      unplaced: tried.unplaced,
      victims,
      beside: await this.withinQuota(state, this.besideOriginals(state, tried.placed)),
    };
  }

  /** A gang that has a member on the node leaves all of its nodes. */
  private gangMembersOf({ allocations }: JobState): Set<Allocation> {
    const wanted = allocations.filter((each) => each.gang && isWanted(each));
    const leaving = new Set(wanted.filter(({ nodeId }) => nodeId === this.node.id).map(({ gang }) => gang?.id));
    return new Set(wanted.filter(({ gang }) => leaving.has(gang?.id)));
  }

  /** Ends these allocations, and frees their room. */
  private without(members: ReadonlySet<Allocation>, state: JobState): JobState {
    for (const member of members) {
      const load = this.loads.get(member.nodeId);
      if (load) this.loads.set(member.nodeId, { ...load, usage: combine(load.usage, holdsOf(member), -1) });
    }
    const ended = { desired: 'stop', stopReason: 'drained', endedAt: this.context.now } as const;
    return {
      ...state,
      allocations: state.allocations.map((each) => (members.has(each) ? { ...each, ...ended } : each)),
    };
  }

  /** A job keeps its room in a quota through a drain, but a replacement that runs beside its original needs more. */
  private async withinQuota({ head, allocations }: JobState, placed: Placed[]): Promise<Placed[]> {
    if (!head.booking) return placed;
    const ledger = await getQuotaLedger(this.platform, head.booking.quota);
    const quota = ledger && new QuotaRoom(ledger, head, allocations, this.config.memoryOversubscription);
    return placed.filter(({ ask, room }) => !quota?.within(ask, room));
  }

  /** The volumes of the job's allocations on the node, as they will be once those have exited. */
  private async volumesOnceLeft({ head, job, specs, allocations }: JobState, members: ReadonlySet<Allocation>) {
    const leaving = allocations.filter((each) => (each.nodeId === this.node.id && isLive(each)) || members.has(each));
    const asks = leaving.flatMap(({ version, group: name, index }) =>
      [job, specs.get(version)].flatMap(
        (spec) => spec?.TaskGroups.filter(({ Name }) => Name === name).map((group) => ({ group, index })) ?? [],
      ),
    );
    const loads = await readVolumeLoads(this.platform, head.namespace, asks);
    const gone = new Set(leaving.map(({ id }) => id));
    for (const load of loads.values())
      load.uses = load.uses.filter(({ nodeId, allocId }) => nodeId !== this.node.id && !gone.has(allocId));
    return loads;
  }

  private besideOriginals({ allocations }: JobState, placed: Placed[]): Placed[] {
    const nodeOf = (nodeId: string) => (nodeId === this.node.id ? this.node : this.loads.get(nodeId)?.node);
    const counts = new AllocationCounts(allocations.filter(isLive), nodeOf);
    return placed.filter(
      ({ ask, room }) =>
        !room.follows.some(({ victim }) => victim) &&
        counts.distinctRules(ask.job, ask.group).every((rule) => rule.passes(room.node)),
    );
  }

  /** Places a job's allocations as if the drain's deadline had passed and their tasks had exited. */
  private place(state: JobState): { placed: Placed[]; unplaced: Unplaced[] } {
    const { node, context } = this;
    const drain = { startedAt: 0, deadlineAt: 0, ignoreSystemJobs: false, phase: 'others' as const };
    // The scheduler waits for no exit on a node that is down.
    const own = new Map(this.loads).set(node.id, { node: { ...node, status: 'down', drain }, usage: {} });
    const { allocations, asks } = reconcile(state, own, context);
    const leaving = asks.filter(({ previous }) => previous?.nodeId === node.id);
    const formations = new Set(leaving.flatMap(({ gang }) => gang?.id ?? []));
    const members = asks.filter(({ gang }) => gang && formations.has(gang.id));
    const gangs = placeGangs(state.head, { allocations, asks: members }, this, context);
    const placed = [...gangs.placed, ...gangs.placer.placeAll(leaving.filter(({ gang }) => !gang))];
    return { placed, unplaced: [...gangs.unplaced, ...gangs.placer.unplaced()] };
  }

  /** Reads who holds what on the nodes that were too full, and says whether that is news. */
  private async inspect(unplaced: readonly Unplaced[]): Promise<boolean> {
    const unread = [...new Set(unplaced.flatMap(({ full }) => full))].filter((nodeId) => !this.claims.has(nodeId));
    const nodeIds = unread.slice(0, MAX_NODES_INSPECTED - this.claims.size);
    const read = await pMap(nodeIds, (nodeId) => readClaims(this.platform, nodeId), { concurrency: READS_AT_ONCE });
    for (const [at, nodeId] of nodeIds.entries()) this.claims.set(nodeId, read[at] ?? []);
    return nodeIds.length > 0;
  }
}
