import { type Allocation, healthOf, isUnrouted, isUp, isWanted } from '../../model/allocation.ts';
import { awaitsPromotion, type Deployment, type GroupRollout, isActive } from '../../model/deployment.ts';
import { toMs } from '../../model/job/duration.ts';
import type { TaskGroup } from '../../model/job.ts';
import { isRolling } from '../../model/roll.ts';
import { upsert } from '../grouping.ts';
import { probationOn } from '../probation.ts';
import { lastStable } from '../rollout.ts';
import { filterFor, inScope } from '../rules/list.ts';
import type { Ask } from '../state.ts';
import { requiresRestart } from '../update-kind.ts';
import type { Decisions } from './decisions.ts';

export const rollsOut = (group: TaskGroup): boolean => (group.Update?.MaxParallel ?? 0) > 0;

/** What a roll has taken out of service is replaced first, which takes nothing more out. */
export const rollingFirst = (a: Allocation, b: Allocation): number => Number(isRolling(b)) - Number(isRolling(a));

/** How one group gets from older versions to the current one. Service, batch and system jobs share it. */
export class GroupUpdate {
  rollout: GroupRollout | undefined;
  private readonly restarts = new Map<number, boolean>();
  private readonly failedConstraint;
  private readonly missingCapability;

  /** `opening` says that the deployment is new in this plan, and its groups are still to be added. */
  constructor(
    private readonly decisions: Decisions,
    readonly group: TaskGroup,
    readonly deployment: Deployment | undefined,
    private readonly opening: boolean,
  ) {
    this.rollout = deployment?.groups.find((each) => each.name === group.Name);
    this.failedConstraint = filterFor(decisions.state.job, group, ['constraint']);
    this.missingCapability = filterFor(decisions.state.job, group, ['capability']);
  }

  get version(): number {
    return this.decisions.state.head.version;
  }

  /** Canaries have not been promoted, so nothing else may move to the new version. */
  get gated(): boolean {
    return this.rollout !== undefined && awaitsPromotion(this.rollout);
  }

  get halted(): boolean {
    return this.rollout !== undefined && (this.deployment?.status === 'paused' || this.deployment?.status === 'failed');
  }

  /** The deployment has failed and no revert is coming, so the group must make up its count as it stands. */
  get abandoned(): boolean {
    return this.halted && this.deployment?.status === 'failed' && this.deployment.revertTo === undefined;
  }

  get deploymentId(): string | undefined {
    return this.rollout && this.deployment && isActive(this.deployment) ? this.deployment.id : undefined;
  }

  /** Whether the job's constraints allow the node that an allocation is on. */
  suits(allocation: Allocation): boolean {
    const node = this.decisions.nodeOf(allocation);
    return node !== undefined && inScope(this.decisions.state.job, node) && !this.failedConstraint(node);
  }

  /** Whether an allocation may be live where it is, if these others are not. */
  isDistinct(allocation: Allocation, instead: readonly Allocation[] = []): boolean {
    const { counts, state } = this.decisions;
    const node = this.decisions.nodeOf(allocation);
    const rules = counts.distinctRules(state.job, this.group);
    if (rules.length === 0 || !node) return true;
    return counts.without([allocation, ...instead], () => rules.every((rule) => rule.passes(node)));
  }

  /** Sorts allocations of older versions into those that can be updated in place and those that must be replaced. */
  sort(holders: readonly Allocation[]): { inPlace: Allocation[]; outdated: Allocation[] } {
    const [inPlace, outdated]: [Allocation[], Allocation[]] = [[], []];
    for (const holder of holders) {
      if (holder.version === this.version) continue;
      if (!this.canKeep(holder)) outdated.push(holder);
      else if (this.isDistinct(holder)) inPlace.push(holder);
      else {
        // Of two allocations that break a distinct constraint, only one is replaced: it no longer counts.
        this.decisions.counts.mark(holder, false);
        outdated.push(holder);
      }
    }
    return { inPlace, outdated };
  }

  /** Adds the group to a new deployment. */
  open(desiredTotal: number, desiredCanaries: number, outdated: readonly Allocation[]): void {
    const { Name: name, Update } = this.group;
    if (!this.opening || !Update || !rollsOut(this.group)) return;
    const needsTrial = desiredCanaries > 0 && outdated.length > 0;
    const promoted = needsTrial && this.isApproved();
    const gated = needsTrial && !promoted;
    this.rollout = {
      name,
      desiredTotal,
      desiredCanaries: gated ? desiredCanaries : 0,
      promoted,
      baseVersion: gated ? outdated.reduce((latest, each) => Math.max(latest, each.version), 0) : undefined,
      autoRevert: Update.AutoRevert,
      autoPromote: Update.AutoPromote,
      progressDeadlineMs: toMs(Update.ProgressDeadline),
      placed: 0,
      healthy: 0,
      unhealthy: 0,
      canaries: [],
    };
    this.deployment?.groups.push(this.rollout);
  }

  /**
   * Updates an allocation in place. That needs no room, so a full, draining or shrunken node never holds it up. A halted
   * rollout does, or its version would spread to the places that were filled with an earlier one.
   */
  updateInPlace(holder: Allocation): Allocation {
    if (this.halted) return holder;
    this.enrol(holder);
    return this.decisions.amend(holder, { version: this.version, migrated: undefined });
  }

  /** Has an allocation that already runs judged for the present deployment. */
  enrol(holder: Allocation): void {
    const { decisions, deploymentId } = this;
    if (decisions.latest(holder).deploymentId === deploymentId) return;
    decisions.amend(holder, {
      deploymentId,
      probation: probationOn(decisions.nodeOf(holder), deploymentId !== undefined),
    });
  }

  /** How many more allocations may be replaced now, given those that hold the group's places. */
  allowance(occupants: readonly Allocation[]): number {
    if (this.halted) return 0;
    if (!rollsOut(this.group)) return Number.POSITIVE_INFINITY;
    const { deploymentId } = this;
    const ours = occupants.filter((each) => each.version === this.version);
    const isUnproven = (each: Allocation) =>
      deploymentId
        ? each.deploymentId === deploymentId &&
          (!healthOf(each) || (isWanted(each) && (!isUp(each) || isUnrouted(each))))
        : isWanted(each) && each.report?.status !== 'running';
    const unproven = ours.filter((each) => isUnproven(each) || (isWanted(each) && isRolling(each)));
    return Math.max(0, (this.group.Update?.MaxParallel ?? 0) - unproven.length);
  }

  /** Some updates must wait their turn. Outside a deployment, no verdict on health will say when it has come. */
  holdBack(): void {
    if (!this.deploymentId && !this.halted) this.decisions.lookAgain();
  }

  /** The version that fills an empty place: the last promoted one before promotion, and its own while halted. */
  fillWith(previous: Allocation | undefined): number {
    const version = this.gated
      ? this.rollout?.baseVersion
      : this.halted
        ? (previous?.version ?? this.fallback())
        : undefined;
    if (version === undefined) return this.version;
    // A gang's places are filled all together and any other's one by one, so neither can stand in for the other.
    const earlier = this.groupAt(version);
    return earlier && !earlier.Gang === !this.group.Gang ? version : this.version;
  }

  /** A failed version that only lacked room may spread. One that ran badly, or that an operator failed, may not. */
  private fallback(): number | undefined {
    const { rollout, deployment } = this;
    const suspect = deployment?.cause === 'operator' || (rollout !== undefined && rollout.healthy < rollout.placed);
    return this.abandoned && suspect ? lastStable(this.decisions.state)?.version : undefined;
  }

  groupAt(version: number): TaskGroup | undefined {
    if (version === this.version) return this.group;
    return this.decisions.state.specs.get(version)?.TaskGroups.find((each) => each.Name === this.group.Name);
  }

  ask(version: number, details: Omit<Ask, 'job' | 'group' | 'version' | 'deploymentId'>): void {
    const job = this.decisions.state.specs.get(version) ?? this.decisions.state.job;
    const deploymentId = version === this.version ? this.deploymentId : undefined;
    this.decisions.asks.push({ ...details, job, version, group: this.groupAt(version) ?? this.group, deploymentId });
  }

  /**
   * Whether the group's tasks need no canaries: the rollout that this one takes over from had promoted them, or it failed
   * and they are the stable ones that it goes back to.
   */
  private isApproved(): boolean {
    const { deployments, head } = this.decisions.state;
    const previous = deployments.findLast(
      (each) => each.incarnation === head.incarnation && each.version < head.version,
    );
    if (!previous) return false;
    if (previous.revertTo !== undefined) return !this.needsRestart(previous.revertTo);
    const interrupted = isActive(previous) || previous.cause === 'newer-version';
    const promoted = previous.groups.some((each) => each.name === this.group.Name && each.promoted);
    return interrupted && promoted && !this.needsRestart(previous.version);
  }

  /** Whether an allocation of an older version could take on the current one where it is. */
  canKeep(allocation: Allocation): boolean {
    return !this.needsRestart(allocation.version) && this.suits(allocation) && !this.isTooNewFor(allocation);
  }

  /** Whether the allocation's agent would ignore a part of the current version. */
  private isTooNewFor(allocation: Allocation): boolean {
    const node = this.decisions.nodeOf(allocation);
    return node !== undefined && this.missingCapability(node) !== undefined;
  }

  private needsRestart(version: number): boolean {
    if (version < (this.decisions.state.head.forced ?? 0)) return true;
    return upsert(this.restarts, version, () => {
      const [job, group] = [this.decisions.state.specs.get(version), this.groupAt(version)];
      return !job || !group || requiresRestart(job, group, this.decisions.state.job, this.group);
    });
  }
}
