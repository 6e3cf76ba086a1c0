import { type Allocation, type Claim, type ClaimedVolume, holdsOf, isEnded } from '../model/allocation.ts';
import { type Amounts, combine } from '../model/amounts.ts';
import type { Deployment } from '../model/deployment.ts';
import type { Head, Version } from '../model/head.ts';
import { isBatchType, isSystemType } from '../model/job-kind.ts';
import type { Node } from '../model/node.ts';
import type { Booking } from '../model/volume-use.ts';
import { keyOf, type Operation, type Refused } from '../platform/table.ts';
import { deleteAllocation, putAllocation, updatePlacement } from './allocations.ts';
import { checkClaim, type Order, orderClaim, putClaim, STILL_CLAIMED } from './claims.ts';
import { addendumFor } from './core/addenda.ts';
import { deleteDetails } from './details.ts';
import { ONE_WRITER } from './heads.ts';
import { deleteDeployment, putDeployment, putVersion } from './job-rows.ts';
import { MAX_RESOURCES_PER_UPDATE, raiseLedger } from './ledgers.ts';
import { bookVolume } from './volume-uses.ts';

const claimOf = (allocation: Allocation, head: Head): Claim => ({
  allocId: allocation.id,
  namespace: allocation.namespace,
  jobId: allocation.jobId,
  incarnation: allocation.incarnation,
  version: allocation.version,
  group: allocation.group,
  index: allocation.index,
  ports: allocation.ports,
  cores: allocation.cores,
  follows: allocation.follows,
  previous: allocation.previous,
  deploymentId: allocation.deploymentId,
  migrated: allocation.migrated,
  canary: allocation.canary,
  turn: allocation.turn,
  oversubscribed: allocation.oversubscribed,
  gang: allocation.gang,
  desired: 'run',
  holds: holdsOf(allocation),
  priority: head.priority,
  system: isSystemType(head.type),
  isBatch: isBatchType(head.type) || undefined,
});

/** An allocation that is handing over must go on restarting its tasks, so its agent is not told. */
const isSuperseded = ({ next, handover }: Allocation): boolean => next !== undefined && !handover;

/** What of a change the agent must hear. */
function orderFor(before: Allocation, after: Allocation, head: Head): Order | undefined {
  if (isEnded(before)) return undefined;
  const { version, deploymentId, canary, turn, skipShutdownDelay } = after;
  if (before.desired !== after.desired || before.skipShutdownDelay !== skipShutdownDelay)
    return { desired: 'stop', skipShutdownDelay };
  const same = before.version === version && before.deploymentId === deploymentId && before.canary === canary;
  const opening = before.gang?.open !== after.gang?.open && { gang: after.gang };
  const isNews = !same || opening || before.turn !== turn || isSuperseded(before) !== isSuperseded(after);
  if (after.desired !== 'run' || !isNews) return undefined;
  const superseded = isSuperseded(after) || undefined;
  const always = { superseded, turn, ...opening };
  return same ? always : { ...always, version, deploymentId, canary, priority: head.priority };
}

const nameOf = (operation: Operation): string => JSON.stringify(keyOf(operation));

/** Part of a plan that commits as one transaction. An item can take one operation, so those that meet are merged. */
export class Piece {
  readonly allocations = new Map<string, { before?: Allocation; after: Allocation }>();
  readonly deployments = new Map<string, Deployment>();
  readonly ledgers = new Map<string, { node: Node; add: Amounts; ceilings: Record<string, number> }>();
  /** The piece's claims. One with neither a new claim nor an order is only checked to exist. */
  private readonly claims = new Map<string, { nodeId: string; created?: Claim; order?: Order }>();
  private readonly others = new Map<string, Operation>();
  /** By volume. Each takes an operation for its ledger, and one for each use. */
  private readonly bookings = new Map<string, [Booking, ...Booking[]]>();
  private stable: Version | undefined;

  constructor(
    private readonly head: Head,
    private readonly released: ReadonlySet<string>,
  ) {}

  /** The piece's size in operations, less the head's. One is kept for its addendum. */
  get size(): number {
    const { allocations, deployments, ledgers, claims, others } = this;
    const rows = allocations.size + deployments.size + ledgers.size + claims.size + others.size + (this.stable ? 1 : 0);
    const booked = [...this.bookings.values()].reduce((sum, { length }) => sum + length + 1, 0);
    return rows === 0 ? 0 : rows + booked + 1;
  }

  /** Whether the node's one ledger update could carry these too. */
  canHold(nodeId: string, holds: Amounts): boolean {
    const add = this.ledgers.get(nodeId)?.add;
    return !add || Object.keys({ ...add, ...holds }).length <= MAX_RESOURCES_PER_UPDATE;
  }

  place(allocation: Allocation, node: Node, ceilings: Amounts): void {
    const created = claimOf(allocation, this.head);
    this.allocations.set(allocation.id, { after: allocation });
    this.claims.set(allocation.id, { nodeId: node.id, created });
    for (const allocId of allocation.follows ?? []) this.order(node.id, allocId);
    const ledger = this.ledgers.get(node.id) ?? { node, add: {}, ceilings: {} };
    // The ceilings are on usage with the earlier placements, and the condition is on usage before any of them.
    for (const [resource, ceiling] of Object.entries(ceilings)) {
      const before = ceiling - (ledger.add[resource] ?? 0);
      ledger.ceilings[resource] = Math.min(before, ledger.ceilings[resource] ?? before);
    }
    this.ledgers.set(node.id, { ...ledger, add: combine(ledger.add, created.holds) });
  }

  /** Gives an allocation that already runs its records. Its room is booked already. */
  adopt(allocation: Allocation): void {
    this.allocations.set(allocation.id, { after: allocation });
    this.claims.set(allocation.id, { nodeId: allocation.nodeId, created: claimOf(allocation, this.head) });
  }

  /** Adds its volumes to an allocation that the piece places. */
  book(allocId: string, volumes: ClaimedVolume[], bookings: readonly Booking[]): void {
    const created = this.claims.get(allocId)?.created;
    if (created) created.volumes = volumes;
    for (const booking of bookings) {
      const earlier = this.bookings.get(booking.ref.id);
      this.bookings.set(booking.ref.id, earlier ? [...earlier, booking] : [booking]);
    }
  }

  change(before: Allocation, after: Allocation): void {
    this.allocations.set(after.id, { before: this.allocations.get(after.id)?.before ?? before, after });
    const order = orderFor(before, after, this.head);
    if (order && !this.released.has(after.id)) this.order(after.nodeId, after.id, order);
  }

  order(nodeId: string, allocId: string, order?: Order): void {
    const earlier = this.claims.get(allocId)?.order;
    this.claims.set(allocId, { nodeId, order: earlier || order ? { ...earlier, ...order } : undefined });
  }

  putDeployment(deployment: Deployment, stable?: Version): void {
    this.deployments.set(deployment.id, deployment);
    this.stable = stable ?? this.stable;
  }

  forgetAllocation(allocation: Allocation): void {
    this.allocations.delete(allocation.id);
    this.add(deleteAllocation(allocation), deleteDetails(allocation.id));
  }

  forgetDeployment(deployment: Deployment): void {
    this.deployments.delete(deployment.id);
    this.add(deleteDeployment(deployment));
  }

  /** Adds operations. Of two for one item, the later stands. */
  add(...operations: Operation[]): void {
    for (const operation of operations) this.others.set(nameOf(operation), operation);
  }

  /** How many rows of the job's partition will carry the new fence. */
  get stamped(): number {
    return this.allocations.size + this.deployments.size + (this.stable ? 1 : 0);
  }

  /** Claims come first and ledgers next, which is how `refusedFor` knows them. */
  operations({ fence, modifyIndex }: Head): Operation[] {
    const allocations = [...this.allocations.values()];
    const placed = allocations.flatMap(({ before, after }) => (before ? [] : putAllocation(after, fence)));
    const begun = [...this.deployments.values()].filter((each) => each.createIndex === each.modifyIndex);
    return [
      ...[...this.claims].map(([allocId, { nodeId, created, order }]) => {
        if (created) return putClaim(nodeId, created);
        return order ? orderClaim(nodeId, allocId, order) : checkClaim(nodeId, allocId);
      }),
      ...[...this.ledgers.values()].map(({ node, add, ceilings }) => raiseLedger(node, add, ceilings)),
      ...placed,
      ...allocations.flatMap(({ before, after }) =>
        before ? updatePlacement(before, { ...after, modifyIndex }, fence) : [],
      ),
      ...[...this.deployments.values()].map((deployment) => putDeployment({ ...deployment, modifyIndex }, fence)),
      ...(this.stable ? [putVersion(this.head, this.stable, fence)] : []),
      ...[...this.bookings.values()].flatMap(bookVolume),
      ...this.others.values(),
      ...addendumFor([...begun.map((deployment) => putDeployment(deployment, fence)), ...placed], modifyIndex),
    ];
  }

  /** What the plan was wrong about. Nothing if it was the job itself, which takes a new reading to mend. */
  refusedFor(error: Refused): { released: string[]; nodes: string[] } | undefined {
    if (error.by(ONE_WRITER)) return undefined;
    const subjects = [...this.claims.keys(), ...this.ledgers.keys()];
    const [released, nodes]: [string[], string[]] = [[], []];
    for (const { operation, condition } of error.refusals) {
      const subject = subjects[operation];
      if (subject === undefined) return undefined;
      (condition === STILL_CLAIMED ? released : nodes).push(subject);
    }
    return { released, nodes };
  }
}
