import { combine } from '../../model/amounts.ts';
import type { Job, TaskGroup } from '../../model/job.ts';
import { isSchedulable, type Node, takesNewWork } from '../../model/node.ts';
import { ATTACHMENTS } from '../../model/volume-use.ts';
import type { AllocationCounts, Tally } from '../allocation-counts.ts';
import { yieldsToGangs } from '../gang/reserved-room.ts';
import { groupBy, upsert } from '../grouping.ts';
import { NODE_ID } from '../node-facts.ts';
import { filterFor, inScope } from '../rules/list.ts';
import type { Rule } from '../rules/rule.ts';
import { volumeRules } from '../rules/volumes.ts';
import type { Ask, Fleet, NodeLoad } from '../state.ts';
import { type Demand, demandOf } from './demand.ts';
import { NodeSampler } from './node-sampler.ts';
import { findRoom, type Room } from './room.ts';
import { affinitiesOf, affinityScore, antiAffinityScore, packingScore, preemptionScore, spreadScore } from './score.ts';
import type { Sites } from './sites.ts';
import { Spreading } from './spread.ts';
import type { Siting } from './volumes.ts';

/** A fleet this small is scored whole. In a larger one, the best of this many is nearly as good as the best of all. */
const SAMPLE = 12;
/** What counts as near the best, after a conflict. */
const NEAR_BEST = 0.1;

/**
 * Outweighs the other scores, so that a disk that migrates goes to an agent that cannot move it only if no other has
 * room. Barring such agents would block jobs that run on them, and take an update away from the node that has its data.
 */
const LOSES_DISK = -10;

export interface Choice {
  load: NodeLoad;
  room: Room;
  score: number;
  evaluated: number;
}

interface Candidates {
  all: NodeSampler;
  /** The lanes, in the order to fill them. Empty unless workers are meeting. */
  lanes: NodeSampler[];
  /** The nodes by affinity, the most wanted first. Empty without affinities. */
  preferred: NodeSampler[];
  spreadings: Spreading[];
}

/** Chooses nodes for one version of one group. */
export class Chooser {
  readonly demand: Demand;
  private readonly filter: (node: Node) => Rule | undefined;
  private readonly distinct: Rule[];
  private readonly neighbours: Tally;
  private readonly affinityOf: (node: Node) => number;
  private readonly alone: boolean;
  private built: Candidates | undefined;

  constructor(
    readonly job: Job,
    readonly group: TaskGroup,
    private readonly fleet: Fleet,
    private readonly sites: Sites,
    private readonly counts: AllocationCounts,
    private readonly siting?: Siting,
  ) {
    const [demand, filter] = [demandOf(group), filterFor(job, group)];
    const ofVolumes = siting ? volumeRules(siting) : [];
    this.demand = siting?.attachments
      ? { ...demand, fixed: { ...demand.fixed, [ATTACHMENTS]: siting.attachments } }
      : demand;
    this.filter = siting ? (node) => filter(node) ?? ofVolumes.find((rule) => !rule.passes(node)) : filter;
    this.distinct = counts.distinctRules(job, group);
    this.alone = this.distinct.some((rule) => rule.id.code === 'distinct-hosts');
    this.neighbours = counts.tally(group.Name, NODE_ID);
    const [affinities, known] = [affinitiesOf(job, group), new Map<Node, number>()];
    const wished = (node: Node) => affinities.length && upsert(known, node, () => affinityScore(affinities, node));
    const losesDisk = (node: Node) => !node.fingerprint.capabilities.includes('disk-transfer');
    this.affinityOf = group.EphemeralDisk.Migrate
      ? (node) => wished(node) + (losesDisk(node) ? LOSES_DISK : 0)
      : wished;
  }

  get isDistinct(): boolean {
    return this.distinct.length > 0;
  }

  get mayPreempt(): boolean {
    return this.fleet.config.preemption[this.job.Type];
  }

  /** Room on a schedulable node in the job's scope, or else the rule or the resource that stands in the way. */
  consider(load: NodeLoad, ask: Ask, preempt = false): Room | Rule | string {
    const { node } = load;
    const rule = this.filter(node) ?? this.distinct.find((each) => !each.passes(node));
    if (rule) return rule;
    const { demand, sites, fleet } = this;
    const site = sites.siteFor(load, ask, { alone: this.alone, preempt });
    const room = findRoom(demand, site, fleet.chance);
    const reserved = sites.reserved?.on(node.id);
    if (typeof room === 'string' || !reserved || !yieldsToGangs(ask)) return room;
    const beside = findRoom(demand, { ...site, usage: combine(site.usage, reserved) }, fleet.chance);
    return typeof beside === 'string' ? (sites.reserved?.ruleOn(node.id, this.job.Namespace) ?? beside) : beside;
  }

  /**
   * Chooses a node for an ask. `nearby` looks only where the ask has a reason to be, for when the rest of the fleet is
   * known to be full.
   */
  choose(ask: Ask, nearby: boolean): Choice | undefined {
    let best: Choice | undefined;
    let evaluated = 0;
    const visitor = (preempt: boolean) => (load: NodeLoad) => {
      evaluated++;
      const room = this.consider(load, ask, preempt);
      if (typeof room === 'string') return 'full';
      if (!('holds' in room)) return 'passed';
      const score = this.score(room, ask);
      if (!best || score > best.score) best = { load, room, score, evaluated };
      return 'fits';
    };
    const visit = visitor(false);
    const open = (nodeId: string | undefined) => {
      const load = nodeId === undefined ? undefined : this.fleet.loads.get(nodeId);
      return load && this.isOpen(load.node, ask) ? [load] : [];
    };

    const { Sticky, Migrate } = this.group.EphemeralDisk;
    // An EBS volume that stays on its node need not be detached and attached again.
    const keepsVolume = Boolean(this.siting?.attachments) && this.failedOn(ask) === undefined;
    const sticks = Sticky || Migrate || keepsVolume;
    // An update frees room on its own node that no other ask can see.
    open(ask.nodeId ?? (sticks || ask.reason === 'update' ? ask.previous?.nodeId : undefined)).forEach(visit);
    if (ask.nodeId === undefined && !nearby && !(best && sticks)) {
      const { all, lanes, preferred, spreadings } = this.candidates();
      for (const spreading of spreadings) spreading.offer(SAMPLE, visit);
      preferred.some((sampler) => sampler.walk(SAMPLE, visit) > 0);
      lanes.some((sampler) => sampler.walk(SAMPLE, visit) > 0);
      if (lanes.length === 0 || (best && this.isPenalised(best.load.node, ask))) all.walk(SAMPLE, visit);
    }
    if (!best && this.mayPreempt && !ask.original) {
      const inspected = ask.nodeId === undefined ? [...this.fleet.claims.keys()] : [ask.nodeId];
      inspected.flatMap(open).forEach(visitor(true));
    }
    return best && { ...best, evaluated };
  }

  /** Nodes that were dropped as full may have room, now that more has been ordered to stop. */
  reconsider(): void {
    this.built = undefined;
  }

  /** A system job's allocation has only one node to go on, so it may as well wait there for a silent node's return. */
  private isOpen(node: Node, ask?: Ask): boolean {
    return (ask?.nodeId === undefined ? takesNewWork(node) : isSchedulable(node)) && inScope(this.job, node);
  }

  private failedOn({ previous }: Ask): string | undefined {
    return previous?.report?.status === 'failed' ? previous.nodeId : undefined;
  }

  /** Whether a node of another lane could be much better. */
  private isPenalised(node: Node, ask: Ask): boolean {
    const sharingCosts = antiAffinityScore(1, this.group.Count) < -NEAR_BEST;
    return this.failedOn(ask) === node.id || (sharingCosts && this.neighbours.of(node.id) > 0);
  }

  private score(room: Room, ask: Ask): number {
    const { node } = room;
    const { config, lane, chance } = this.fleet;
    return (
      packingScore(room, config.algorithm) +
      antiAffinityScore(this.neighbours.of(node.id), this.group.Count) +
      this.affinityOf(node) +
      spreadScore(this.built?.spreadings ?? (ask.nodeId === undefined ? this.candidates().spreadings : []), node) +
      preemptionScore(room) +
      (this.failedOn(ask) === node.id ? -2 : 0) +
      (lane ? chance() * NEAR_BEST : 0)
    );
  }

  private candidates(): Candidates {
    if (this.built) return this.built;
    const { job, group, counts } = this;
    const { loads, lane, chance } = this.fleet;
    const feasible = [...loads.values()].filter(({ node }) => this.isOpen(node) && !this.filter(node));
    const samplersBy = (rank: (node: Node) => number) =>
      [...groupBy(feasible, ({ node }) => rank(node))]
        .sort(([a], [b]) => a - b)
        .map(([, tier]) => new NodeSampler(tier, chance));
    this.built = {
      preferred:
        affinitiesOf(job, group).length > 0 || group.EphemeralDisk.Migrate
          ? samplersBy((node) => -this.affinityOf(node))
          : [],
      spreadings: [...job.Spreads, ...group.Spreads].map(
        (spread) => new Spreading(spread, group.Count, feasible, counts.tally(group.Name, spread.Attribute), chance),
      ),
      lanes: lane ? samplersBy(lane) : [],
      all: new NodeSampler(feasible, chance),
    };
    return this.built;
  }
}
