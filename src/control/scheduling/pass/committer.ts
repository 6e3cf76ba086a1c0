import pMap from 'p-map';
import type { Allocation } from '../../../model/allocation.ts';
import { type Amounts, combine } from '../../../model/amounts.ts';
import type { Deployment } from '../../../model/deployment.ts';
import type { Head, Version } from '../../../model/head.ts';
import { RUN_RETENTION_MS } from '../../../model/run.ts';
import type { Platform } from '../../../platform/platform.ts';
import { Contended, LIMITS, type Operation, Refused } from '../../../platform/table.ts';
import type { Step } from '../../../scheduler/plan.ts';
import type { AllocationChange, JobState, NodeLoad } from '../../../scheduler/state.ts';
import { logBlobs } from '../../../store/allocations.ts';
import { mirrorChild } from '../../../store/children.ts';
import { backOff } from '../../../store/core/access.ts';
import { perWorker } from '../../../store/core/per-worker.ts';
import { deleteRoster, putRoster } from '../../../store/gangs.ts';
import { advance, deleteHead, putHead } from '../../../store/heads.ts';
import { deleteVersion } from '../../../store/job-rows.ts';
import { STILL_FITS } from '../../../store/ledgers.ts';
import { putNodePrompt } from '../../../store/nodes.ts';
import { Piece } from '../../../store/piece.ts';
import { putPrompt } from '../../../store/prompts.ts';
import { MAX_QUEUE_OPERATIONS, mirrorQueue } from '../../../store/queues.ts';
import { pointToRun } from '../../../store/runs.ts';
import { deleteSpec, specBlobs } from '../../../store/specs.ts';
import { diskBlobs } from '../../../store/transfers.ts';
import { putVolumePrompt } from '../../../store/volume-uses.ts';
import { bookPiece, MAX_BOOKING_OPERATIONS, type Rebooked } from '../../quotas/booking.ts';
import { OPERATIONS_PER_VOLUME } from '../../volumes/claims.ts';
import type { FleetView } from './fleet-view.ts';
import { GiveWay, isOrderWaiting } from './give-way.ts';
import { changeLane } from './lane.ts';

/** The head takes one operation, and a child job's row in its parent up to two more. */
const MAX_PIECE = LIMITS.transactionOperations - 3;
/** The smallest piece holds one placement. */
const MIN_PIECE = 3;
/**
 * Halving a piece at a conflict, and growing it by this at a success, settles where at most one transaction in thirteen
 * is cancelled.
 */
const GROWTH = 1.06;
const DELETIONS_AT_ONCE = 8;

/** A worker's size of piece outlives a pass, since the next job will meet the same rivals. */
const pace = perWorker(() => ({ operations: MAX_PIECE, committedAt: Number.NEGATIVE_INFINITY }));

/** Whether this worker has committed a piece, for any job, since a time. */
export const hasCommittedSince = (platform: Platform, time: number): boolean => pace(platform).committedAt >= time;

/** The piece was not written, and what the plan took for granted has been corrected. */
export class Replan extends Error {}

/** A down node's drain ends once its allocations are ordered to stop, and no agent's report will say when that is. */
const drainsDownNode = ({ before, after }: AllocationChange): boolean =>
  before.desired === 'run' && after.stopReason === 'drained' && after.disconnectedAt !== undefined;

function operationsOf(step: Step): number {
  if (step.kind === 'change') return drainsDownNode(step) ? 3 : 2;
  if (step.kind !== 'place') return step.kind === 'forget' && !step.deployment ? 3 : 2;
  const follows = step.room.follows.reduce((sum, { victim }) => sum + (victim ? 2 : 1), 0);
  const volumes = (step.volumes?.bookings.length ?? 0) * OPERATIONS_PER_VOLUME;
  return 3 + follows + volumes + (step.superseded ? 2 : 0);
}

/** A piece that is on its way to the table. */
interface Sent {
  piece: Piece;
  steps: Step[];
  /** The head that the piece leaves. */
  head: Head;
  raised: { load: NodeLoad | undefined; add: Amounts }[];
  /** What the piece adds to the usage of the job's quota. */
  booked: Amounts | undefined;
  failure: Promise<{ error: unknown } | undefined>;
}

/** Commits a plan's steps in pieces, each under the fence, and keeps the job's state as the table now has it. */
export class Committer {
  head: Head;
  placed = 0;
  /** Whether any allocation has been placed or changed. */
  acted = false;
  pieces = 0;
  /** What the job would come to against its quota, if all that its plan asks for were placed. */
  expected: Amounts = {};
  private readonly allocations: Map<string, Allocation>;
  private readonly deployments: Map<string, Deployment>;
  private versions: Version[];
  private piece: Piece;
  private steps: Step[] = [];
  private sent: Sent | undefined;
  private conflicts = 0;

  constructor(
    private readonly platform: Platform,
    private readonly read: JobState,
    private readonly fleet: FleetView,
  ) {
    this.head = read.head;
    this.allocations = new Map(read.allocations.map((each) => [each.id, each]));
    this.deployments = new Map(read.deployments.map((each) => [each.id, each]));
    this.versions = [...read.versions];
    this.piece = new Piece(this.head, fleet.released);
  }

  get state(): JobState {
    const { head, versions } = this;
    return {
      ...this.read,
      head,
      versions,
      allocations: [...this.allocations.values()],
      deployments: [...this.deployments.values()],
    };
  }

  /** Whether the open piece places or changes an allocation. */
  get acting(): boolean {
    return this.piece.allocations.size > 0;
  }

  /** Adds a step. A full piece is sent without waiting for the answer, so that the next is planned meanwhile. */
  async take(step: Step): Promise<void> {
    const fits = this.piece.size + operationsOf(step) <= Math.min(this.capacity, pace(this.platform).operations);
    const isFull = !fits || (step.kind === 'place' && !this.piece.canHold(step.room.node.id, step.room.holds));
    if (isFull && this.piece.size > 0) await this.send({});
    this.steps.push(step);
    this.stage(step);
  }

  /** Adds operations that must go in one transaction, to the open piece if there is room. */
  async include(operations: readonly Operation[]): Promise<void> {
    if (this.piece.size + operations.length > this.capacity) await this.flush();
    this.piece.add(...operations);
  }

  async flush(): Promise<void> {
    if (this.piece.size > 0) await this.send({});
    await this.settle();
  }

  /**
   * Commits the open piece, even an empty one: passing the fence is what shows that the plan was made on the job as it
   * is.
   */
  async commit(patch: Partial<Head> | 'delete'): Promise<void> {
    await this.send(patch, true);
    await this.settle();
  }

  /** Waits for the piece that was last sent. If that was not written, the open piece, which rests on it, is dropped. */
  async settle(): Promise<void> {
    const { platform, sent } = this;
    if (!sent) return;
    this.sent = undefined;
    const { piece, steps, head, raised, booked } = sent;
    const failure = await sent.failure;
    if (failure) {
      this.openPiece();
      await this.recover(piece, failure.error);
      throw new Replan();
    }
    this.head = head;
    this.pieces++;
    this.conflicts = 0;
    this.acted ||= piece.allocations.size > 0;
    pace(platform).operations = Math.min(MAX_PIECE, pace(platform).operations * GROWTH);
    pace(platform).committedAt = platform.clock.now();
    for (const { load, add } of raised) if (load) load.usage = combine(load.usage, add);
    const { quota } = this.fleet;
    if (quota && booked) quota.usage = combine(quota.usage, booked);
    for (const step of steps) this.remember(step);
  }

  private get capacity(): number {
    const { booking, seat, queued } = this.head;
    return (
      MAX_PIECE -
      (this.fleet.quota || booking ? MAX_BOOKING_OPERATIONS : 0) -
      (seat || queued ? MAX_QUEUE_OPERATIONS : 0)
    );
  }

  /** The job's booking once the open piece is written. A refusal of it has the pass read the job and its quota again. */
  private book({ booking }: Head, isLast: boolean): Rebooked | undefined {
    const { quota } = this.fleet;
    if (!quota && !booking) return undefined;
    const placedBy = (steps: Step[] = []) => steps.flatMap((step) => (step.kind === 'place' ? step.allocation : []));
    return bookPiece(booking, quota, {
      existing: [...this.allocations.values(), ...placedBy(this.sent?.steps)],
      placed: placedBy(this.steps),
      expected: isLast ? undefined : this.expected,
    });
  }

  /** Makes the open piece ready, and sends it once the last has been written. */
  private async send(patch: Partial<Head> | 'delete', isLast = false): Promise<void> {
    const { platform, piece, steps, fleet } = this;
    const read = this.sent?.head ?? this.head;
    const head = { ...advance(read, platform.clock.now(), piece.stamped), ...(patch === 'delete' ? {} : patch) };
    const rebooked = this.book(read, isLast);
    if (rebooked) head.booking = rebooked.booking;
    const fenced =
      patch === 'delete'
        ? [deleteHead(read), ...mirrorQueue(read, { ...head, seat: undefined })]
        : [putHead(read, head), ...mirrorChild(read, head)];
    const operations = [...piece.operations(head), ...fenced, ...(rebooked?.operations ?? [])];
    await this.settle();
    if (await isOrderWaiting(platform, read)) throw new GiveWay();
    const raised = [...piece.ledgers].map(([nodeId, { add }]) => ({ load: fleet.loads.get(nodeId), add }));
    this.openPiece();
    await this.deleteBlobs(steps);
    const failure = platform.table.write(operations).then(
      () => undefined,
      (error: unknown) => ({ error }),
    );
    this.sent = { piece, steps, head, raised, booked: rebooked?.change, failure };
  }

  private openPiece(): void {
    [this.piece, this.steps] = [new Piece(this.head, this.fleet.released), []];
  }

  private async recover(piece: Piece, error: unknown): Promise<void> {
    const mistaken = error instanceof Refused ? piece.refusedFor(error) : undefined;
    const metRival =
      error instanceof Refused ? error.by(STILL_FITS) : error instanceof Contended && error.reason === 'conflict';
    if (metRival && piece.ledgers.size > 0) changeLane(this.platform);
    if (mistaken) return this.fleet.correct(mistaken);
    if (!(error instanceof Contended)) throw error;
    const worker = pace(this.platform);
    worker.operations = Math.max(MIN_PIECE, worker.operations / 2);
    return backOff(this.platform, ++this.conflicts);
  }

  private stage(step: Step): void {
    const { piece } = this;
    if (step.kind === 'change') {
      piece.change(step.before, step.after);
      if (drainsDownNode(step)) piece.add(putNodePrompt(this.platform, { nodeId: step.after.nodeId }));
    } else if (step.kind === 'deployment') piece.putDeployment(step.deployment, step.stable);
    else if (step.kind === 'roster') piece.add(step.roster ? putRoster(step.roster) : deleteRoster(step.id));
    else if (step.kind === 'forget') {
      if (step.allocation) piece.forgetAllocation(step.allocation);
      if (step.allocation) piece.add(...pointToRun(step.allocation, this.platform.clock.now()));
      if (step.deployment) piece.forgetDeployment(step.deployment);
      if (step.version) piece.add(deleteVersion(this.head, step.version), ...deleteSpec(step.version));
    } else {
      const { allocation, room, superseded } = step;
      piece.place(allocation, room.node, room.ceilings);
      if (step.volumes) piece.book(allocation.id, step.volumes.claimed, step.volumes.bookings);
      for (const { ref, use } of step.volumes?.bookings ?? [])
        if (use.guarded) piece.add(putVolumePrompt(this.platform, ref));
      if (superseded) piece.change(superseded.before, superseded.after);
      // The victim's allocation is its own job's to write, so that job is prompted.
      for (const victim of room.follows.flatMap((leaving) => leaving.victim ?? [])) {
        piece.order(room.node.id, victim.allocId, { desired: 'stop' });
        piece.add(putPrompt(this.platform, victim, { kind: 'preempted', allocId: victim.allocId, by: allocation.id }));
      }
    }
  }

  private remember(step: Step): void {
    if (step.kind === 'change') this.allocations.set(step.after.id, step.after);
    else if (step.kind === 'deployment') {
      const { deployment, stable } = step;
      this.deployments.set(deployment.id, deployment);
      if (stable)
        this.versions = this.versions.map((each) => (each.jobModifyIndex === stable.jobModifyIndex ? stable : each));
    } else if (step.kind === 'forget') {
      if (step.allocation) this.allocations.delete(step.allocation.id);
      if (step.deployment) this.deployments.delete(step.deployment.id);
      if (step.version) this.versions = this.versions.filter((each) => each !== step.version);
    } else if (step.kind === 'place') {
      this.placed++;
      this.allocations.set(step.allocation.id, step.allocation);
      if (step.superseded) this.allocations.set(step.superseded.after.id, step.superseded.after);
      for (const { victim } of step.room.follows) if (victim) victim.desired = 'stop';
    }
  }

  /** Blobs are deleted before their rows, since nothing else would lead to them afterwards. */
  private async deleteBlobs(steps: readonly Step[]): Promise<void> {
    const { blobs, clock } = this.platform;
    const prefixes = steps.flatMap((step) => {
      if (step.kind !== 'forget') return [];
      const { allocation, version } = step;
      if (!allocation) return version ? specBlobs(version) : [];
      // Logs stay for as long as the record of the run leads to them, and go with that.
      const isOnRecord = allocation.recorded && (allocation.endedAt ?? 0) + RUN_RETENTION_MS > clock.now();
      return [
        ...(isOnRecord ? [] : [logBlobs(allocation.id)]),
        ...(allocation.transfer ? [diskBlobs(allocation.id)] : []),
      ];
    });
    const clear = async (prefix: string) => {
      const found = await blobs.list(prefix);
      if (found.length > 0) await blobs.delete(found.map(({ key }) => key));
    };
    if (prefixes.length > 0) await pMap(prefixes, clear, { concurrency: DELETIONS_AT_ONCE });
  }
}
