import { type Allocation, isDone, isEnded, isStopping, isWanted, type StopReason } from '../../model/allocation.ts';
import type { Membership } from '../../model/gang.ts';
import { isBatchType } from '../../model/job-kind.ts';
import { groupBy } from '../grouping.ts';
import type { Decisions } from '../reconcile/decisions.ts';
import type { GroupUpdate } from '../reconcile/group-update.ts';
import { reconcileIndexed } from '../reconcile/indexed.ts';
import { hasFailed, lastOf, rescheduled } from '../reconcile/vacancy.ts';
import type { Ask } from '../state.ts';
import {
  deadlineOf,
  type Formation,
  goneBy,
  hasSucceeded,
  latestFormation,
  mayRun,
  rosterOf,
  STAND_BACK_MS,
  standsBackUntil,
  wasTakenAway,
} from './formation.ts';

/** Takes a gang from one formation to the next: held, opened, and then finished or broken up. */
class Gang {
  private readonly isBatch: boolean;

  constructor(
    private readonly decisions: Decisions,
    private readonly update: GroupUpdate,
    private readonly stored: readonly Allocation[],
  ) {
    this.isBatch = isBatchType(decisions.state.head.type);
  }

  reconcile(): void {
    const { update } = this;
    update.open(update.group.Count, 0, []);
    if (update.group.Count === 0) {
      this.stopAll('unneeded');
      return;
    }
    this.followNodes();
    const formation = latestFormation(this.all);
    if (formation && this.isBroken(formation)) this.stopAll(formation.open ? 'gang' : 'unassembled', formation.members);
    const wanted = this.all.filter(isWanted);
    if (wanted.length === 0) this.succeed(latestFormation(this.all));
    else if (formation && wanted.every(({ gang }) => gang?.id === formation.id)) this.keep(formation, wanted);
    // What is no member ran before the group became a gang, or was adopted.
    else this.replace();
  }

  private keep(formation: Formation, wanted: Allocation[]): void {
    const mayStay = this.bringUpToDate(formation, wanted);
    if (!formation.open) {
      if (mayStay) this.assemble(formation);
      else this.startOver('updated');
      return;
    }
    this.open(formation);
    if (!mayStay) this.replace();
  }

  private get all(): Allocation[] {
    return this.stored.map((each) => this.decisions.latest(each));
  }

  private stopAll(reason: StopReason, allocations = this.all): void {
    for (const each of allocations.filter(isWanted)) this.decisions.stop(each, reason);
  }

  private startOver(reason: StopReason): void {
    this.stopAll(reason);
    this.succeed(latestFormation(this.all));
  }

  private isGone(allocation: Allocation): boolean {
    const group = this.update.groupAt(allocation.version) ?? this.update.group;
    return !mayRun(allocation) || this.decisions.reached(goneBy(group, allocation));
  }

  /** Batch work that runs is left to finish until a drain's deadline. Silence stops nothing unless the job says so. */
  private followNodes(): void {
    const { decisions } = this;
    for (const each of this.all.filter(isWanted)) {
      const drain = decisions.nodeOf(each)?.drain;
      if (each.disconnectedAt !== undefined) {
        if (!mayRun(each)) decisions.stop(each, 'unassembled');
        else if (this.isGone(each)) decisions.stop(each, 'gang', { givenUp: true });
      } else if (drain && (!this.isBatch || !mayRun(each) || decisions.reached(drain.deadlineAt)))
        decisions.stop(each, 'drained');
    }
    // Its peers' crashes may have broken the gang up before a member's node was found down.
    for (const each of this.all.filter(isStopping))
      if (mayRun(each) && this.isGone(each)) decisions.amend(each, { givenUp: true });
  }

  private isBroken({ members }: Formation): boolean {
    return members.some((each) => !isWanted(each) && !(this.isBatch && isDone(each)));
  }

  /** Updates a formation in place if it needs that and can take it. Says whether it may stay. */
  private bringUpToDate({ members, size }: Formation, wanted: Allocation[]): boolean {
    const { update } = this;
    const isStale = ({ version }: Allocation) => version !== update.version;
    if (update.halted || !members.some(isStale)) return true;
    if (size !== update.group.Count || !wanted.filter(isStale).every((each) => update.canKeep(each))) return false;
    if (!wanted.every((each) => update.isDistinct(each))) return false;
    for (const each of members.filter(isStale)) update.updateInPlace(each);
    return true;
  }

  private assemble(formation: Formation): void {
    const { decisions, update } = this;
    const { id, serial, size, members } = formation;
    const isReady = members.length === size && members.every(({ report }) => report?.isReady);
    if (isReady && this.all.every((each) => this.isGone(each))) {
      decisions.rosters.push(rosterOf(formation, decisions.loads));
      this.open(formation);
    } else if (decisions.reached(deadlineOf(update.group, formation))) {
      decisions.amend(members[0], { rescheduleAt: decisions.context.now + STAND_BACK_MS });
      this.startOver('unassembled');
    } else {
      const { version, reschedules } = decisions.latest(members[0]);
      this.ask(version, { id, serial, size }, { reason: 'place', reschedules });
    }
  }

  private open({ id, serial, size, members }: Formation): void {
    const held = members.map((each) => this.decisions.latest(each)).filter(({ gang }) => !gang?.open);
    for (const each of held) this.decisions.amend(each, { gang: { id, serial, size, open: true } });
  }

  /** What runs is stopped only once the plan has found room for all that replaces it. */
  private replace(): void {
    if (!this.update.halted && !this.awaitsSilent()) this.form(this.update.version, { reason: 'update' });
  }

  /** A member on a node that is down may run on for a day, and no room is held for its successor meanwhile. */
  private awaitsSilent(): boolean {
    return this.all.some((each) => each.disconnectedAt !== undefined && !this.isGone(each));
  }

  /** Asks for the formation that follows one of which nothing is wanted any more, if its fate allows that yet. */
  private succeed(last: Formation | undefined): void {
    const { decisions, update } = this;
    if (!last && update.halted && !update.abandoned) return;
    const version = update.fillWith(last?.members[0]);
    const members = last?.members.filter((each) => each.version === version) ?? [];
    if (last && members.length > 0 && this.isBatch && hasSucceeded(last)) return;
    const until = standsBackUntil(members);
    if (until !== undefined && !decisions.reached(until)) return;

    const [culprit] = members
      .filter((each) => isEnded(each) && hasFailed(each) && !(this.isBatch && isDone(each)) && !each.next)
      .sort((a, b) => (a.endedAt ?? 0) - (b.endedAt ?? 0));
    const costsAttempt = culprit !== undefined && !members.some(wasTakenAway);
    const reschedules = costsAttempt ? rescheduled(decisions, update, culprit) : members[0]?.reschedules;
    if ((costsAttempt && !reschedules) || this.awaitsSilent()) return;
    // Batch work may yet finish by itself, and then it must not run again.
    if (this.isBatch && !members.every((each) => this.isGone(each))) return;
    const isDrained = members.some(({ stopReason }) => stopReason === 'drained');
    this.form(version, { reason: isDrained ? 'migrate' : 'place', reschedules });
  }

  private form(version: number, details: Pick<Ask, 'reason' | 'reschedules'>): void {
    const { decisions, update } = this;
    const serial = (latestFormation(this.all)?.serial ?? 0) + 1;
    const size = (update.groupAt(version) ?? update.group).Count;
    const gang = { id: decisions.context.newId(), serial, size };
    this.ask(version, gang, details);
  }

  /** Asks for each rank that a formation lacks. */
  private ask(version: number, gang: Membership, details: Pick<Ask, 'reason' | 'reschedules'>): void {
    const histories = groupBy(this.all, ({ index }) => index);
    for (let index = 0; index < gang.size; index++) {
      const history = histories.get(index) ?? [];
      if (history.some((each) => each.gang?.id === gang.id)) continue;
      const previous = lastOf(history);
      const reason = previous && (details.reason !== 'update' || isWanted(previous)) ? details.reason : 'place';
      this.update.ask(version, { ...details, reason, index, previous, gang });
    }
  }
}

/** Service and batch groups, whether or not they are gangs. */
export function reconcileCounted(decisions: Decisions, update: GroupUpdate, allocations: Allocation[]): void {
  if (update.group.Gang) {
    new Gang(decisions, update, allocations).reconcile();
    return;
  }
  // The members of what is no longer a gang would miss each other if they were replaced one by one.
  const stopMember = (each: Allocation) => (each.gang && isWanted(each) ? decisions.stop(each, 'updated') : each);
  reconcileIndexed(decisions, update, allocations.map(stopMember));
}
