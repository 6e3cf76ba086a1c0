import type { Assignment } from '../../model/assignment.ts';
import { borrowedBridge, driversOf } from '../../model/drivers/of-group.ts';
import type { Roster } from '../../model/gang.ts';
import { formatMs, toMs } from '../../model/job/duration.ts';
import { excessOfVariables } from '../../model/job/variable-count.ts';
import type { Job } from '../../model/job.ts';
import type { Report, TaskEventType } from '../../model/report.ts';
import type { TokenReply, TokenRequest } from '../../protocol/identity.ts';
import type { AgentDeps } from '../deps.ts';
import type { DiskReceiver } from '../disk/receiver.ts';
import { type GroupNetwork, PermanentError } from '../drivers/driver.ts';
import { messageOf } from '../log.ts';
import type { AllocationRecord, Ending } from '../records.ts';
import type { AllocationFacts, NodeFacts } from '../task/environment.ts';
import type { TaskContext } from '../task/hook.ts';
import { type TaskOwner, TaskRunner } from '../task/runner.ts';
import { allocationSpec, type TaskSetup } from '../task/setup.ts';
import { AllocationVolumes, type VolumesOwner } from '../volume/volumes.ts';
import { backOff, Waits } from '../waits.ts';
import { type AdmissionOwner, admit, type Holder } from './admission.ts';
import { Consumers, type ConsumersNode } from './consumers.ts';
import { GangMember } from './gang.ts';
import { HealthJudge } from './health.ts';
import { isMain, isPoststop, isWorker, lifecycleObstacle, naturalEnding } from './lifecycle.ts';
import { abridge, summarise } from './report.ts';
import { RollMember, type RollOwner } from './roll.ts';
import { Saver } from './saver.ts';
import { Services } from './services.ts';
import { Shutdown, type ShutdownOwner } from './shutdown.ts';

const MAX_RETRY_MS = 5000;
/** Bounds what an allocation's templates ask of the cluster, since the node's every heartbeat carries it. */
const MAX_WATCHES = 500;

/** What an allocation needs of its node. */
export interface AllocationOwner extends ConsumersNode {
  readonly deps: AgentDeps;
  readonly diskReceiver: DiskReceiver;
  node(): NodeFacts;
  /** Fetches the claim's job, with only the allocation's own group. */
  fetchJob(assignment: Assignment): Promise<Job>;
  fetchRoster(allocId: string): Promise<Roster>;
  fetchToken(request: TokenRequest): Promise<TokenReply>;
  /** Another allocation of this node. Undefined once that one is gone for good. */
  holder(allocId: string): Holder | undefined;
  find(allocId: string): AllocationRunner | undefined;
  /** Why an allocation cannot start beside the node's strays, if it cannot. */
  clashOf(record: AllocationRecord): string | undefined;
  changed(allocation: AllocationRunner): void;
  watch(allocId: string, task: string, ...watch: Parameters<TaskContext['watch']>): () => void;
  route(allocId: string, task: string, ...routes: Parameters<TaskContext['route']>): void;
}

/** Takes one allocation from its claim to its end. */
export class AllocationRunner implements TaskOwner, ShutdownOwner, AdmissionOwner, RollOwner, VolumesOwner {
  readonly deps: AgentDeps;
  readonly waits: Waits;
  readonly saver: Saver;
  readonly tasks: TaskRunner[] = [];
  readonly shutdown = new Shutdown(this);
  readonly consumers: Consumers;
  readonly roll: RollMember;
  /** Set for an allocation that has EBS or EFS volumes. */
  readonly volumes: AllocationVolumes | undefined;
  readonly gang: GangMember | undefined;
  /** The allocation's end is on disk, or could not be put there, and so may now be reported. */
  ended: boolean;
  /** The claim as last listed. Until a restarted agent has seen it, it starts nothing: it may have been replaced. */
  private claim: Assignment | undefined;
  private waiting: string | undefined;
  private readonly watches = new Set<() => void>();
  private readonly services: Services;
  private readonly health: HealthJudge;
  private driverCalls: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly node: AllocationOwner,
    readonly record: AllocationRecord,
    /** The allocation's record was unreadable, so it may have processes that only the marks of their runs tell of. */
    private readonly salvaged = false,
  ) {
    this.deps = node.deps;
    this.waits = new Waits(node.deps.clock);
    this.saver = new Saver(async () => (this.waits.halted ? undefined : node.deps.store.saveAllocation(record)));
    this.services = new Services(this, record, this.tasks);
    this.health = new HealthJudge(this, record, this.tasks, this.services);
    this.roll = new RollMember(this, this.health);
    this.consumers = new Consumers(this, node, this.services);
    this.volumes = record.assignment.volumes?.length ? new AllocationVolumes(this, node.deps.mounter) : undefined;
    this.gang = record.assignment.gang && new GangMember(this, () => node.fetchRoster(this.id));
    this.ended = record.endedAt !== undefined;
    this.tasks.push(...record.tasks.map((task) => new TaskRunner(this, task)));
  }

  get id(): string {
    return this.record.assignment.allocId;
  }

  /** Whether the allocation's disk migrates, and has taken the place of its predecessor's. */
  get hasDisk(): boolean {
    const { startedAt, job } = this.record;
    return startedAt !== undefined && job?.TaskGroups[0]?.EphemeralDisk.Migrate === true;
  }

  facts(): AllocationFacts {
    const { assignment, job, roster } = this.record;
    const group = job?.TaskGroups[0];
    if (!job || !group) throw new Error(`allocation ${this.id} has no job yet`);
    return { assignment, job, group, roster, node: this.node.node(), volumePaths: this.volumes?.paths };
  }

  report(): Report {
    const awaiting = this.ended ? undefined : this.consumers.awaiting();
    return abridge({
      allocId: this.id,
      ...summarise(this.record, this.tasks, this.ended, this.waiting ?? this.volumes?.obstacle(), awaiting),
      ...this.volumes?.report(),
      awaiting,
      hasDisk: this.hasDisk || undefined,
      diskNews: this.record.diskNews,
      isReady: this.gang?.isReady || undefined,
      health: this.record.health,
      roll: this.roll.report(),
      tasks: this.tasks.map((task) => task.report()),
      checks: this.services.results(),
      services: this.services.instances(),
    });
  }

  skipsDelay(): boolean {
    return this.claim?.skipShutdownDelay === true || this.volumes?.isRevoked === true;
  }

  latestClaim(): Assignment {
    return this.claim ?? this.record.assignment;
  }

  grantedTurn(): number | undefined {
    return this.claim?.turn;
  }

  isConfirmed(): boolean {
    return this.claim !== undefined;
  }

  /** Takes in the claim as a sync has listed it. */
  assign(claim: Assignment): void {
    const isSame = (other: Assignment | undefined) => JSON.stringify(claim) === JSON.stringify(other);
    const isNews = !isSame(this.claim);
    // Equal claims are one object, so that every wake-up need not compare them again.
    if (isNews) this.claim = isSame(this.record.assignment) ? this.record.assignment : claim;
    if (claim.desired === 'stop') this.end({ cause: 'stopped', description: 'Stopped by the scheduler' });
    if (isNews) this.changed();
  }

  /**
   * Ends the allocation on the node's own authority, so that its poststop tasks need no word from the control plane.
   */
  abandon(description: string): void {
    this.claim ??= this.record.assignment;
    this.end({ cause: 'lost', description });
    // An allocation that was already ending may have been waiting for just this.
    this.waits.notify();
  }

  /** Abandons the allocation, and then gives its poststop tasks this long. */
  async abandonWithin(poststopMs: number, description: string): Promise<void> {
    this.abandon(description);
    await this.waits.until(() => this.ended || this.tasks.every((task) => task.isDead || isPoststop(task)));
    if (await this.waits.until(() => this.ended, poststopMs)) return;
    for (const task of this.tasks) task.fail(`${description}, and the task did not end in ${formatMs(poststopMs)}`);
    await this.waits.until(() => this.ended);
  }

  obstacle(task: TaskRunner): string | undefined {
    if (this.record.startedAt === undefined)
      return this.waiting ?? this.volumes?.obstacle() ?? 'waiting for the allocation to start';
    if (!this.claim) return 'waiting for the control plane to confirm the allocation';
    if (this.record.ending && !isPoststop(task)) return 'the allocation is stopping';
    if (this.claim.superseded && !this.record.ending) return 'another allocation was placed while the node was down';
    return this.volumes?.obstacle() ?? lifecycleObstacle(task, this.tasks);
  }

  changed(): void {
    if (this.waits.halted) return;
    const { services } = this;
    const known = services.problem;
    services.refresh(this.record.startedAt !== undefined);
    if (services.problem && services.problem !== known) this.warn(services.problem);
    this.node.changed(this);
    this.waits.notify();
  }

  async save(): Promise<boolean> {
    const saved = await this.saver.save();
    if (!saved) this.node.changed(this);
    await this.waits.unlessHalted();
    return saved;
  }

  async setUp({ task, driver }: TaskSetup): Promise<GroupNetwork | undefined> {
    if (this.volumes) await this.volumes.verify();
    const lender = borrowedBridge(this.facts().group, task)?.from;
    const maker = lender ? this.deps.drivers.get(lender) : driver;
    if (!maker) throw new PermanentError(`a bridge needs the driver "${lender}", which is not enabled on this node`);
    const call = this.driverCalls.then(() => maker.setUp?.(allocationSpec(this.facts())));
    this.driverCalls = call.catch(() => undefined);
    const network = await call;
    return lender ? network : undefined;
  }

  watch(task: string, ...[lookup, onAnswer]: Parameters<TaskContext['watch']>): () => void {
    if (this.watches.size === MAX_WATCHES) {
      const reason = `an allocation's templates may read at most ${MAX_WATCHES} variables and services`;
      queueMicrotask(() => onAnswer({ kind: 'denied', reason }));
      return () => {};
    }
    const stop = this.node.watch(this.id, task, lookup, onAnswer);
    this.watches.add(stop);
    return () => void (this.watches.delete(stop) && stop());
  }

  route(task: string, ...routes: Parameters<TaskContext['route']>): void {
    this.node.route(this.id, task, ...routes);
  }

  fetchToken(task: string, identity: string): Promise<TokenReply> {
    return this.node.fetchToken({ allocId: this.id, task, identity });
  }

  /** Stops watching, as the agent exits. The tasks run on. */
  detach(): void {
    this.waits.halt();
    this.services.refresh(false);
    for (const task of this.tasks) task.detach();
  }

  async live(): Promise<void> {
    const { record, waits } = this;
    if (this.ended) return;
    if (!record.job) await this.receive();
    if (record.job) {
      void this.followUpdates();
      this.volumes?.open();
      const excess = record.startedAt === undefined && excessOfVariables(record.job, this.facts().group);
      if (excess) this.end({ cause: 'failed', description: `Cannot start: ${excess}` });
      else if (record.startedAt === undefined) await admit(this, this.node);
      // A record that was salvaged has started, and has lost its roster.
      else if (this.gang) await this.gang.awaitPeers();
      const rolled = this.roll.live();
      const lives = this.tasks.map((task) => task.live());
      const judged = this.health.live();
      await this.awaitEnding();
      await this.shutdown.stopAll();
      await waits.until(() => this.tasks.every((task) => task.isDead));
      await Promise.all([judged, rolled, ...lives]);
      await this.tearDown();
      await this.deps.host.discardSecrets(this.id);
    }
    if (this.volumes) await this.volumes.close();
    record.endedAt = this.deps.clock.now();
    await this.save();
    this.ended = true;
    this.changed();
  }

  end(ending: Omit<Ending, 'at'>): void {
    if (this.record.ending) return;
    this.record.ending = { ...ending, at: this.deps.clock.now() };
    void this.save();
    this.changed();
  }

  /** Brings the record up to the claim, with the job that the claim names. */
  private async catchUp(giveUp: () => boolean): Promise<void> {
    const { record } = this;
    for (let failures = 0; !giveUp(); failures++) {
      const assignment = this.claim ?? record.assignment;
      try {
        const known = assignment.version === record.assignment.version ? record.job : undefined;
        const job = known ?? (await this.node.fetchJob(assignment));
        if (giveUp()) return;
        Object.assign(record, { job, assignment });
        return this.waitFor(undefined);
      } catch (error) {
        this.waitFor(`cannot fetch version ${assignment.version} of the job: ${messageOf(error)}`);
        await this.waits.until(giveUp, backOff(failures, MAX_RETRY_MS));
      }
    }
  }

  private async receive(): Promise<void> {
    const { record, deps } = this;
    await this.catchUp(() => record.ending !== undefined && !this.salvaged);
    const marks = new Map<string, string | undefined>();
    const names = record.job?.TaskGroups[0]?.Tasks.map(({ Name }) => Name) ?? [];
    for (const name of this.salvaged ? names : [])
      marks.set(name, await deps.host.markedRun(deps.host.directories(this.id, name)));
    record.tasks = names.map((name) => ({
      name,
      state: 'pending',
      failed: false,
      restarts: 0,
      events: [],
      runId: marks.get(name),
    }));
    this.tasks.push(...record.tasks.map((task) => new TaskRunner(this, task)));
    if (this.tasks.some((task) => task.record.runId)) record.startedAt = deps.clock.now();
    const pastPrestart = this.tasks.some((task) => isMain(task) && task.record.runId);
    for (const task of this.tasks) {
      if (pastPrestart && isWorker(task) && !isMain(task) && !task.record.runId) task.record.state = 'dead';
      task.event('Received', this.salvaged ? 'Task found again after damage to its record' : 'Task received by client');
    }
  }

  /** A new version of a live allocation never restarts it. */
  private async followUpdates(): Promise<void> {
    const { record } = this;
    const over = () => record.ending !== undefined;
    const isBehind = () => this.claim !== undefined && this.claim !== record.assignment;
    while ((await this.waits.until(() => over() || isBehind())) && !over()) {
      await this.catchUp(over);
      for (const { setup, run, task } of this.tasks) {
        if (run)
          await this.deps.host.prepare(setup.directories, task.LogConfig).catch((error) => this.warn(messageOf(error)));
      }
      void this.save();
      this.changed();
    }
  }

  private async awaitEnding(): Promise<void> {
    const { record, deps } = this;
    const limit = () => toMs(this.facts().group.MaxRunDuration) || Number.POSITIVE_INFINITY;
    while (!record.ending) {
      const limitMs = limit();
      const left = (record.startedAt ?? 0) + limitMs - deps.clock.now();
      const inTime = await this.waits.until(
        () => !!(record.ending ?? naturalEnding(this.tasks)) || limit() !== limitMs,
        left,
      );
      const natural = naturalEnding(this.tasks);
      if (natural) this.end(natural);
      else if (!inTime) this.overrun(`Ran for longer than max_run_duration of ${formatMs(limitMs)}`);
    }
  }

  private overrun(description: string): void {
    for (const task of this.tasks) if (isWorker(task)) task.fail(description);
    this.end({ cause: 'failed', description });
  }

  /** Retries without a bound: a network namespace that is left may still hold the allocation's ports. */
  private async tearDown(): Promise<void> {
    if (this.record.startedAt === undefined) return;
    for (const name of driversOf(this.facts().group)) {
      for (let failures = 0; ; failures++) {
        try {
          await this.deps.drivers.get(name)?.tearDown?.(allocationSpec(this.facts()));
          break;
        } catch (error) {
          if (failures === 0) this.warn(`cannot clean up yet, and will keep trying: ${messageOf(error)}`);
          await this.waits.sleep(backOff(failures, MAX_RETRY_MS));
        }
      }
    }
  }

  warn(message: string): void {
    this.deps.log('warn', `allocation ${this.id}: ${message}`);
    this.tell('Warning', message);
  }

  tell(type: TaskEventType, message: string): void {
    this.tasks.find(isMain)?.event(type, message);
  }

  waitFor(reason: string | undefined): void {
    if (reason === this.waiting) return;
    this.waiting = reason;
    this.changed();
  }
}
