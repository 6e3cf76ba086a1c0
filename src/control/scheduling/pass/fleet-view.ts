import pMap from 'p-map';
import { type Claim, isEnded } from '../../../model/allocation.ts';
import { isDormant } from '../../../model/dependencies.ts';
import type { Head } from '../../../model/head.ts';
import { isSystemType } from '../../../model/job-kind.ts';
import { ALL_POOLS } from '../../../model/node.ts';
import type { QuotaLedger } from '../../../model/quota.ts';
import type { SchedulerConfig } from '../../../model/scheduler-config.ts';
import type { Platform } from '../../../platform/platform.ts';
import type { Unplaced } from '../../../scheduler/place/failure.ts';
import { seeded } from '../../../scheduler/seeded.ts';
import type { Ask, Fleet, JobState, NodeLoad } from '../../../scheduler/state.ts';
import { placeInLine } from '../../../store/blocked.ts';
import { readClaims } from '../../../store/claims.ts';
import { HalfVisible } from '../../../store/core/access.ts';
import { getQuotaLedger } from '../../../store/quotas.ts';
import { getSchedulingRules } from '../../../store/scheduler-config.ts';
import { readVolumeLoads } from '../../volumes/loads.ts';
import { firstReservations } from '../gangs/reservations.ts';
import { cachedFleet, readFleet, readLoads } from '../loads.ts';
import { laneOrder } from './lane.ts';

/** So many nodes are enough to name the holders of a port, and to follow one that is on its way out. */
const NODES_TO_EXPLAIN = 8;
/** A job that may preempt looks into this many full nodes at a time, up to a bound for the pass. */
const NODES_PER_LOOK = 64;
const MAX_NODES_INSPECTED = 1024;
const READS_AT_ONCE = 16;

/** What one pass knows of the fleet. It reads no more than the plan turns out to need. */
export class FleetView implements Fleet {
  loads = new Map<string, NodeLoad>();
  readonly claims = new Map<string, Claim[]>();
  readonly released = new Set<string>();
  readonly chance: () => number;
  lane: Fleet['lane'];
  quota: QuotaLedger | undefined;
  volumes: Fleet['volumes'];
  reservations: Fleet['reservations'];
  private extent: 'none' | 'cached' | 'fresh' = 'none';

  private constructor(
    private readonly platform: Platform,
    /**
     * The nodes of the job's own allocations, read consistently, since stopping and replacing are decided from these.
     */
    readonly own: Map<string, NodeLoad>,
    readonly config: SchedulerConfig,
    seed: string,
    private readonly head: Head,
    /** The pools in which a gang waits. */
    private readonly reservedPools: readonly string[],
  ) {
    this.chance = seeded(seed);
  }

  static async of(
    platform: Platform,
    { head, allocations }: Pick<JobState, 'head' | 'allocations'>,
    seed: string,
  ): Promise<FleetView> {
    const isOpen = !head.stop && !isDormant(head);
    const everywhere = isSystemType(head.type) && isOpen;
    const nodeIds = new Set(allocations.filter((each) => !isEnded(each)).map((each) => each.nodeId));
    // A job that has yet to place anything will need the fleet, so that is not left for a round of its own.
    const willPlace = !everywhere && isOpen && head.status === 'pending' && allocations.length === 0;
    const [loads, { config, quota, reservedPools }, all] = await Promise.all([
      everywhere ? readFleet(platform) : readLoads(platform, [...nodeIds]),
      getSchedulingRules(platform, head.namespace),
      willPlace && cachedFleet(platform),
    ]);
    const fleet = new FleetView(platform, new Map(loads), config, seed, head, reservedPools);
    if (quota !== undefined) {
      fleet.quota = await getQuotaLedger(platform, quota);
      if (!fleet.quota) throw new HalfVisible(`quota ${quota} was detached and deleted while it was being read`);
    }
    if (everywhere) [fleet.loads, fleet.extent] = [loads, 'fresh'];
    if (all) [fleet.loads, fleet.extent] = [all.loads, all.fresh ? 'fresh' : 'cached'];
    return fleet;
  }

  /**
   * Adds the rest of the fleet before a plan that places. `overtaken` says that other passes have placed since this one
   * last looked.
   */
  async widen(overtaken = false): Promise<void> {
    if (this.extent === 'none' || overtaken) {
      const { loads, fresh } = await cachedFleet(this.platform);
      [this.loads, this.extent] = [loads, fresh ? 'fresh' : 'cached'];
      const isNews = ([nodeId, { node }]: [string, NodeLoad]) =>
        node.revision > (loads.get(nodeId)?.node.revision ?? 0);
      if (!fresh) this.learn(overtaken ? new Map([...this.own].filter(isNews)) : this.own);
    }
    this.lane = laneOrder(this.platform, this.loads.size);
    if (this.reservedPools.length > 0) this.reservations ??= await this.reservationsAhead();
  }

  /** What gangs that are ahead of the job in line have set aside, of its pool or its quota. */
  private async reservationsAhead(): Promise<Fleet['reservations']> {
    const { platform, head, quota } = this;
    const meets = (pool: string) => pool === head.pool || pool === ALL_POOLS || head.pool === ALL_POOLS;
    const pools = isSystemType(head.type) ? [] : this.reservedPools.filter((pool) => quota || meets(pool));
    const place = placeInLine(head, head.blocked?.place, platform.clock.now());
    const firsts = await firstReservations(platform, pools);
    return firsts.filter((each) => each.place < place && each.place !== head.blocked?.place);
  }

  /** Reads the volumes of a plan's asks. Each plan reads them anew, since the last may have booked some. */
  async readVolumes(namespace: string, asks: readonly Ask[]): Promise<void> {
    this.volumes = await readVolumeLoads(this.platform, namespace, asks);
  }

  /** Counts the nodes that this pass has placed on as the job's own, before it plans again. */
  adopt({ allocations }: JobState): void {
    for (const { nodeId } of allocations) {
      const load = this.own.has(nodeId) ? undefined : this.loads.get(nodeId);
      if (load) this.own.set(nodeId, load);
    }
  }

  /** Takes in what a refused commit has shown of a node. */
  async correct({ released, nodes }: { released: string[]; nodes: string[] }): Promise<void> {
    for (const allocId of released) this.released.add(allocId);
    const loads = await readLoads(this.platform, nodes);
    this.learn(loads);
    for (const nodeId of nodes) {
      const load = loads.get(nodeId);
      if (!load) for (const known of [this.loads, this.own]) known.delete(nodeId);
      else if (this.own.has(nodeId)) this.own.set(nodeId, load);
    }
    // Usage that was read before a release is too high to block on.
    if (released.length > 0 && this.extent === 'fresh') this.extent = 'cached';
  }

  /** Whether there is more to learn before blocking. */
  couldReadMore(unplaced: readonly Unplaced[]): boolean {
    return (
      unplaced.some(({ quota }) => !quota?.only) && (this.extent !== 'fresh' || this.toInspect(unplaced).length > 0)
    );
  }

  /** Reads first the ledgers as they are now, and then who holds what on the nodes that are full. */
  async readMore(unplaced: readonly Unplaced[]): Promise<void> {
    if (this.extent !== 'fresh') {
      [this.loads, this.extent] = [await readFleet(this.platform), 'fresh'];
      return;
    }
    const nodeIds = this.toInspect(unplaced);
    const read = await pMap(nodeIds, (nodeId) => readClaims(this.platform, nodeId), { concurrency: READS_AT_ONCE });
    for (const [at, nodeId] of nodeIds.entries()) this.claims.set(nodeId, read[at] ?? []);
  }

  private toInspect(unplaced: readonly Unplaced[]): string[] {
    const full = [...new Set(unplaced.flatMap((each) => each.full))];
    const preempts = unplaced.some(({ asks: [{ job }] }) => this.config.preemption[job.Type]);
    const start = preempts && full.length > MAX_NODES_INSPECTED ? Math.floor(this.chance() * full.length) : 0;
    const candidates = preempts ? [...full.slice(start), ...full.slice(0, start)] : full.slice(0, NODES_TO_EXPLAIN);
    const room = Math.min(NODES_PER_LOOK, MAX_NODES_INSPECTED - this.claims.size);
    return candidates.filter((nodeId) => !this.claims.has(nodeId)).slice(0, room);
  }

  private learn(loads: ReadonlyMap<string, NodeLoad>): void {
    for (const [nodeId, load] of loads) {
      if (load.node.revision >= (this.loads.get(nodeId)?.node.revision ?? 0)) this.loads.set(nodeId, load);
    }
  }
}
