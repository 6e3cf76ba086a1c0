import { type Allocation, isHandingOver, isLive } from '../../model/allocation.ts';
import type { Head } from '../../model/head.ts';
import type { TaskGroup } from '../../model/job.ts';
import { AllocationCounts } from '../allocation-counts.ts';
import { upsert } from '../grouping.ts';
import { probationOn } from '../probation.ts';
import { turnOn } from '../roll.ts';
import type { AllocationChange, Ask, Fleet, PassContext } from '../state.ts';
import { type Choice, Chooser } from './chooser.ts';
import { explain, type Unplaced, withQuota } from './failure.ts';
import { QuotaGate } from './quota-gate.ts';
import { hardMemoryOf } from './quota-room.ts';
import type { Room } from './room.ts';
import { Sites } from './sites.ts';
import { type Barred, withBarred } from './volume-failure.ts';
import { type Booked, type Siting, VolumePlan } from './volumes.ts';

export interface Placed {
  ask: Ask;
  allocation: Allocation;
  room: Room;
  volumes?: Booked;
  /** The change to the allocation that this one supersedes. It must be committed with the placement, or not at all. */
  superseded?: AllocationChange;
}

interface Line {
  chooser: Chooser;
  waiting: Ask[];
  /** An ask has found the whole fleet full, so the next need not look at it again. */
  full: boolean;
  /** Something has been ordered to stop since the chooser last looked at every node. */
  freed: boolean;
}

/** Places a job's asks one at a time, each in view of those before it. */
export class Placer {
  private readonly counts: AllocationCounts;
  private readonly leaving: AllocationCounts;
  private readonly sites: Sites;
  private readonly volumes: VolumePlan;
  /** A group has a line for each way in which its volumes limit the nodes. */
  private readonly lines = new Map<TaskGroup | string, Line>();
  private readonly barred: Barred[] = [];
  private readonly gate: QuotaGate | undefined;

  constructor(
    private readonly head: Head,
    allocations: readonly Allocation[],
    private readonly fleet: Fleet,
    private readonly context: PassContext,
  ) {
    const nodeOf = (nodeId: string) => fleet.loads.get(nodeId)?.node;
    this.leaving = new AllocationCounts(allocations.filter(isHandingOver), nodeOf);
    this.counts = new AllocationCounts(allocations.filter(isLive), nodeOf, this.leaving);
    this.sites = new Sites(head, allocations, fleet, context.now);
    this.gate = fleet.quota && new QuotaGate(fleet.quota, head, allocations, fleet);
    this.volumes = new VolumePlan(fleet, allocations);
  }

  /** Replacing an allocation can make room for an ask that found none, so those that wait are then tried again. */
  *placeAll(asks: readonly Ask[]): Generator<Placed> {
    for (let left = this.gate?.inOrder(asks) ?? asks; ; left = this.reopen()) {
      let [waits, relieved] = [false, false];
      for (const ask of left) {
        const placed = this.place(ask);
        waits ||= !placed;
        relieved ||= waits && placed?.superseded !== undefined && isLive(placed.superseded.before);
        if (placed) yield placed;
      }
      if (!relieved) return;
    }
  }

  /** Whether an ask that found no room has an original that still runs, or replaces something that must stop first. */
  get awaitsOriginals(): boolean {
    return [...this.lines.values()].some(({ waiting }) =>
      waiting.some((ask) => ask.original || this.gate?.stopsFirst(ask)),
    );
  }

  /**
   * Stops the originals whose replacements found no room beside them. Returns those stops, and every ask that waits, to be
   * placed again.
   */
  stopFirst(): { stops: AllocationChange[]; asks: Ask[] } {
    const stops: AllocationChange[] = [];
    const stop = (before: Allocation, stopReason: Allocation['stopReason']): Allocation => {
      const after: Allocation = { ...before, desired: 'stop', stopReason };
      for (const counts of [this.counts, this.leaving]) counts.mark(after, false);
      stops.push({ before, after });
      return after;
    };
    const asks = this.reopen().map((waiting): Ask => {
      const { original, ...ask } = waiting;
      if (ask.previous && this.gate?.stopsFirst(waiting))
        return { ...ask, reason: 'place', previous: stop(ask.previous, 'updated') };
      if (!original) return ask;
      const after = stop(original, 'drained');
      return ask.previous?.id === after.id ? { ...ask, previous: after } : ask;
    });
    this.gate?.stopNoMore();
    return { stops, asks };
  }

  private reopen(): Ask[] {
    const waiting = [...this.lines.values()].flatMap((line) => {
      line.full = false;
      line.chooser.reconsider();
      return line.waiting.splice(0);
    });
    return [...waiting, ...this.barred.splice(0).map(({ ask }) => ask)];
  }

  private place(ask: Ask): Placed | undefined {
    const siting = this.volumes.judge(ask);
    if (siting && 'code' in siting) return void this.barred.push({ ask, reason: siting });
    const key = siting ? JSON.stringify([ask.group.Name, ask.version, siting]) : ask.group;
    const line = upsert(this.lines, key, () => {
      const chooser = new Chooser(ask.job, ask.group, this.fleet, this.sites, this.counts, siting);
      return { chooser, waiting: [], full: false, freed: false };
    });
    const choose = (each: Ask) => this.choose(line, each);
    const choice = this.asIfPlacing(ask, () => (this.gate ? this.gate.admit(ask, choose) : choose(ask)));
    if (choice) return this.withVolumes(this.accept(ask, choice), siting);
    if (!ask.early) line.waiting.push(ask);
    return undefined;
  }

  unplaced(): Unplaced[] {
    const forRoom = [...this.lines.values()].flatMap(({ chooser, waiting: [first, ...rest] }) => {
      if (!first) return [];
      return this.asIfPlacing(first, () => {
        const explained = explain(chooser, [first, ...rest], this.fleet, this.sites);
        const quota = this.gate?.holding(explained.asks);
        if (!quota) return explained;
        chooser.reconsider();
        return withQuota(
          explained,
          quota,
          this.gate?.holdsAll(explained.asks) === true && chooser.choose(first, false) !== undefined,
        );
      });
    });
    return withBarred(forRoom, this.barred, this.fleet);
  }

  private withVolumes(placed: Placed, siting: Siting | undefined): Placed {
    const volumes = siting && this.volumes.book(placed.ask, placed.allocation);
    if (placed.superseded) this.volumes.note(placed.superseded.after);
    return volumes ? { ...placed, volumes } : placed;
  }

  /** Judges with the allocation that an ask supersedes no longer live, and its original, if it has one, as leaving. */
  private asIfPlacing<T>({ previous, original }: Ask, judge: () => T): T {
    const begins = original !== undefined && this.leaving.mark(original, true);
    const result = this.counts.without(previous ? [previous] : [], judge);
    if (begins) this.leaving.mark(original, false);
    return result;
  }

  private choose(line: Line, ask: Ask): Choice | undefined {
    // Replacing a live allocation frees its value of a distinct property, which can open nodes that were closed.
    const opens = ask.previous !== undefined && isLive(ask.previous) && line.chooser.isDistinct;
    const choice = line.chooser.choose(ask, line.full && !opens);
    if (choice || ask.nodeId !== undefined) return choice;
    line.full = !line.freed;
    if (line.full) return undefined;
    line.freed = false;
    line.chooser.reconsider();
    return this.choose(line, ask);
  }

  private accept(ask: Ask, { load, room, score, evaluated }: Choice): Placed {
    const { head, context } = this;
    const { previous } = ask;
    const oversubscribes =
      this.fleet.config.memoryOversubscription && ask.group.Tasks.some((task) => task.Resources.MemoryMaxMB !== 0);
    const allocation: Allocation = {
      id: context.newId(),
      namespace: head.namespace,
      jobId: head.jobId,
      incarnation: head.incarnation,
      version: ask.version,
      group: ask.group.Name,
      index: ask.index,
      nodeId: load.node.id,
      nodeName: load.node.fingerprint.name,
      evalId: context.evalId,
      createIndex: context.index,
      modifyIndex: context.index,
      ...room.share,
      oversubscribed: oversubscribes || undefined,
      memoryMax: oversubscribes ? hardMemoryOf(ask.group, load.node.fingerprint.total.memory) : undefined,
      desired: 'run',
      follows: room.follows.length > 0 ? room.follows.map((leaving) => leaving.allocId) : undefined,
      previous: previous?.id,
      gang: ask.gang,
      deploymentId: ask.deploymentId,
      probation: probationOn(load.node, ask.deploymentId !== undefined || ask.original !== undefined),
      canary: ask.canary,
      turn: turnOn(load.node, ask),
      migrated: ((ask.reason === 'migrate' || ask.awaited) && ask.group.Migrate !== null) || undefined,
      reschedules: ask.reschedules,
      nodesEvaluated: evaluated,
      score: Math.round(score * 1000) / 1000,
    };
    this.sites.take(load, room);
    this.gate?.take(allocation);
    this.counts.mark(allocation, true);
    if (!previous) return { ask, allocation, room };

    this.counts.mark(previous, false);
    const after: Allocation = { ...previous, next: allocation.id };
    if (previous.id === ask.original?.id) {
      after.handover = 'waiting';
      this.leaving.mark(after, true);
    } else if (ask.reason === 'update') {
      Object.assign(after, { desired: 'stop', stopReason: 'updated' });
      this.sites.stop(after);
      if (previous.nodeId !== load.node.id) for (const line of this.lines.values()) line.freed = true;
    }
    return { ask, allocation, room, superseded: { before: previous, after } };
  }
}
