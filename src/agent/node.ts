import type { Assignment } from '../model/assignment.ts';
import type { Fingerprint } from '../model/fingerprint.ts';
import { Roster } from '../model/gang.ts';
import { formatMs, toMs } from '../model/job/duration.ts';
import type { Job } from '../model/job.ts';
import type { Report } from '../model/report.ts';
import { shortId } from '../model/short-id.ts';
import type { StrayReport } from '../model/stray.ts';
import { TokenReply, type TokenRequest } from '../protocol/identity.ts';
import type { ReceivedReply } from '../protocol/sync.ts';
import type { Holder } from './allocation/admission.ts';
import { predecessorsOf } from './allocation/admission.ts';
import { type AllocationOwner, AllocationRunner } from './allocation/runner.ts';
import type { AgentDeps, Damage } from './deps.ts';
import { DiskReceiver } from './disk/receiver.ts';
import { DiskSender } from './disk/sender.ts';
import { Fingerprints } from './fingerprints.ts';
import { messageOf } from './log.ts';
import { type AllocationRecord, RECORD_FORMAT } from './records.ts';
import { Strays, UNCLAIMED_POSTSTOP_MS } from './strays.ts';
import { ConsumerWaits } from './sync/consumer-waits.ts';
import { Jobs } from './sync/jobs.ts';
import type { Link } from './sync/link.ts';
import { type Syncing, SyncLoop } from './sync/loop.ts';
import { Outbox } from './sync/outbox.ts';
import { Watches } from './sync/watches.ts';
import type { NodeFacts } from './task/environment.ts';
import type { TaskContext } from './task/hook.ts';
import { UsageReporter } from './usage/reporter.ts';
import { Waits } from './waits.ts';

/** Most allocations are running within this, and then their pending state need never be sent. */
const PENDING_REPORT_MS = 250;
/** On the way out, the control plane is given this long to hear that the tasks are gone. */
const LAST_REPORT_MS = 2000;
/** An engine that does not answer must not hold up the heartbeat. */
const MAX_REATTACH_MS = 1000;

/** The agent's logic: one node's allocations, kept in step with its claims. */
export class NodeAgent implements AllocationOwner, Syncing {
  readonly outbox = new Outbox();
  private readonly watches: Watches;
  private readonly consumerWaits = new ConsumerWaits(() => this.syncSoon());
  readonly loop: SyncLoop;
  readonly usage: UsageReporter;
  readonly allocations = new Map<string, AllocationRunner>();
  readonly diskReceiver: DiskReceiver;
  private readonly diskSender: DiskSender;
  private readonly waits: Waits;
  private readonly jobs: Jobs;
  private readonly strays = new Strays(this);
  private readonly damaged = new Map<string, Damage>();
  private listed = new Set<string>();
  /** The listed claims that this agent is too old to read. */
  private unreadable: string[] = [];
  private facts: NodeFacts | undefined;
  private meta: Record<string, string> | undefined;
  private leaving = false;

  private constructor(
    readonly deps: AgentDeps,
    private readonly link: Link,
    private readonly fingerprints: Fingerprints,
    private readonly onReply: (reply: ReceivedReply) => void,
  ) {
    this.waits = new Waits(deps.clock);
    this.jobs = new Jobs(link);
    this.diskReceiver = new DiskReceiver(link);
    this.diskSender = new DiskSender(this, link, this.waits);
    this.usage = new UsageReporter(deps, link, this);
    this.loop = new SyncLoop(deps, link, this);
    this.watches = new Watches(() => this.loop.nudge(), deps.log);
  }

  /** Finds the tasks of an earlier agent, and begins to sync. `onReply` is for the doorbell and the relay. */
  static async start(
    deps: AgentDeps,
    link: Link,
    onReply: (reply: ReceivedReply) => void = () => {},
  ): Promise<NodeAgent> {
    const agent = new NodeAgent(deps, link, await Fingerprints.take(deps), onReply);
    const { records, damaged } = await deps.store.loadAllocations();
    for (const damage of damaged) {
      deps.log('error', `${damage.problem}; its tasks are left running, and will be found again from its claim`);
      agent.damaged.set(damage.allocId, damage);
    }
    for (const allocation of records.map((record) => agent.add(record))) agent.run(allocation);
    void agent.awaitReattachment().then(() => agent.loop.live());
    void agent.fingerprints.live(
      (allocId) => agent.holder(allocId) !== undefined,
      () => agent.refreshFacts(),
    );
    void agent.collectPeriodically();
    void agent.usage.live();
    return agent;
  }

  /** Ends every task and takes no new one. */
  async stopTasks(): Promise<void> {
    this.leaving = true;
    for (const allocation of this.allocations.values()) allocation.abandon('The agent was shut down');
    await this.waits.until(() => !this.isBusy());
    await this.waits.until(() => this.outbox.isEmpty, LAST_REPORT_MS);
  }

  /** Stops the agent where it stands, as a killed process would. The tasks run on. */
  async halt(): Promise<void> {
    for (const { waits } of [this.loop, this.usage, this.fingerprints]) waits.halt();
    this.waits.halt();
    for (const allocation of this.allocations.values()) allocation.detach();
    await Promise.all([...this.allocations.values()].map(({ saver }) => saver.idle()));
  }

  fingerprint(): Fingerprint {
    const fingerprint = this.fingerprints.fingerprint();
    const unsaved = [...this.allocations.values()].some(({ saver }) => saver.problem);
    const warnings = [...fingerprint.warnings, ...[...this.damaged.values()].map(({ problem }) => problem)];
    if (unsaved) warnings.push('the agent cannot write its state, so it starts no task; is its disk full?');
    if (this.unreadable.length > 0)
      warnings.push(`the agent is too old to run allocation ${this.unreadable.map(shortId).join(', ')}; upgrade it`);
    return { ...fingerprint, warnings };
  }

  node(): NodeFacts {
    if (!this.facts) {
      const fingerprint = this.fingerprints.fingerprint();
      this.facts = { id: this.link.identity.nodeId, fingerprint, meta: this.meta ?? fingerprint.meta };
    }
    return this.facts;
  }

  isBusy(): boolean {
    return [...this.allocations.values()].some(({ ended }) => !ended);
  }

  knownClaims(): string[] {
    return [...this.listed].map(shortId);
  }

  strayReports(): StrayReport[] | undefined {
    return this.loop.hasSynced ? this.strays.describe() : undefined;
  }

  clashOf(record: AllocationRecord): string | undefined {
    return this.strays.clashOf(record);
  }

  isListed(allocId: string): boolean {
    return this.listed.has(allocId);
  }

  reportAgain(allocation: AllocationRunner): void {
    this.outbox.forget(allocation.id);
    this.outbox.offer(allocation.report());
  }

  tellAgain(): void {
    this.jobs.forget();
    for (const allocation of this.allocations.values()) if (!allocation.record.released) this.reportAgain(allocation);
  }

  apply(reply: ReceivedReply): void {
    this.jobs.take(reply.jobs ?? []);
    this.listed = new Set([...reply.assignments, ...reply.unknown.claims].map(({ allocId }) => allocId));
    this.unreadable = reply.unknown.claims.map(({ allocId }) => allocId);
    const isNewMeta = JSON.stringify(reply.meta) !== JSON.stringify(this.meta);
    this.meta = reply.meta;
    this.facts = undefined;
    if (isNewMeta) for (const allocation of this.allocations.values()) allocation.changed();
    for (const claim of reply.assignments) this.take(claim);
    for (const { allocId, desired } of reply.unknown.claims) {
      const known = this.allocations.get(allocId);
      if (known && desired === 'stop') this.take({ ...known.record.assignment, desired });
    }
    for (const allocation of this.allocations.values()) {
      if (allocation.ended && !this.outbox.has(allocation.id) && !this.listed.has(allocation.id))
        this.release(allocation);
    }
    this.strays.take(reply.strays ?? []);
    this.diskSender.take(reply.transfers ?? []);
    this.watches.deliver(reply.answers);
    this.consumerWaits.deliver(reply.waits);
    this.notifyAll();
    this.onReply(reply);
  }

  outOfTouch(forMs: number): void {
    for (const allocation of this.allocations.values()) {
      const limitMs = toMs(allocation.record.job?.TaskGroups[0]?.Disconnect?.StopOnClientAfter ?? 0);
      if (limitMs > 0 && forMs >= limitMs)
        allocation.abandon(`Out of touch for stop_on_client_after of ${formatMs(limitMs)}`);
    }
  }

  async retire(): Promise<void> {
    await Promise.all(
      [...this.allocations.values()].map((each) => each.abandonWithin(UNCLAIMED_POSTSTOP_MS, 'The node was retired')),
    );
    await this.waits.unlessHalted();
    for (const allocation of this.allocations.values()) this.release(allocation);
    this.listed.clear();
  }

  fetchJob(assignment: Assignment): Promise<Job> {
    return this.jobs.fetch(assignment);
  }

  async fetchRoster(allocId: string): Promise<Roster> {
    return Roster.parse(await this.link.call('roster', { allocId }));
  }

  async fetchToken(request: TokenRequest): Promise<TokenReply> {
    return TokenReply.parse(await this.link.call('identity', request));
  }

  find(allocId: string): AllocationRunner | undefined {
    return this.allocations.get(allocId);
  }

  holder(allocId: string): Holder | undefined {
    const known = this.allocations.get(allocId);
    if (known) return known.ended ? undefined : { allocId, record: known.record, goneBy: known.shutdown.goneBy() };
    return this.listed.has(allocId) || this.damaged.has(allocId) ? { allocId } : undefined;
  }

  changed(allocation: AllocationRunner): void {
    if (allocation.record.released) return;
    const report = allocation.report();
    if (!this.outbox.offer(report)) return;
    const isNew = report.status === 'pending' && report.tasks.every(({ restarts }) => restarts === 0);
    this.loop.nudge(isNew ? PENDING_REPORT_MS : 0);
    if (allocation.ended) this.notifyAll();
  }

  discovery(reports: readonly Report[]): ReturnType<Syncing['discovery']> {
    const isTold = (allocId: string) => !this.outbox.has(allocId) || reports.some((each) => each.allocId === allocId);
    return {
      watches: this.watches.list(),
      consumers: this.watches.consumers(),
      waits: this.consumerWaits.take(isTold),
    };
  }

  syncSoon(): void {
    this.loop.nudge();
  }

  leavesAt(): number | undefined {
    return this.loop.drainAt;
  }

  awaitConsumers(...wait: Parameters<ConsumerWaits['add']>): () => void {
    return this.consumerWaits.add(...wait);
  }

  route(...routes: Parameters<Watches['route']>): void {
    this.watches.route(...routes);
  }

  watch(allocId: string, task: string, ...watch: Parameters<TaskContext['watch']>): () => void {
    return this.watches.add(allocId, task, ...watch);
  }

  /** The first sync can revive the node, so it should not call a task running that ended while the agent was away. */
  private async awaitReattachment(): Promise<void> {
    const settling = [...this.allocations.values()].map(({ waits, tasks }) =>
      waits.until(() => !tasks.some(({ isInDoubt }) => isInDoubt)),
    );
    await this.waits.within(MAX_REATTACH_MS, Promise.all(settling));
  }

  private take(claim: Assignment): void {
    const known = this.allocations.get(claim.allocId);
    if (known?.ended) {
      // The claim should have gone with the report of the allocation's end, so the report is sent again at the usual
      // pace.
      this.reportAgain(known);
    } else if (known) {
      known.assign(claim);
    } else if (!this.leaving) {
      const allocation = this.add(
        { format: RECORD_FORMAT, assignment: claim, tasks: [] },
        this.damaged.delete(claim.allocId),
      );
      allocation.assign(claim);
      this.run(allocation);
    }
  }

  private add(record: AllocationRecord, salvaged = false): AllocationRunner {
    const allocation = new AllocationRunner(this, record, salvaged);
    this.allocations.set(allocation.id, allocation);
    return allocation;
  }

  private run(allocation: AllocationRunner): void {
    allocation.live().catch((error) => this.deps.log('error', `allocation ${allocation.id}: ${messageOf(error)}`));
    allocation.changed();
  }

  private release(allocation: AllocationRunner): void {
    this.outbox.forget(allocation.id);
    if (allocation.record.released) return;
    allocation.record.released = true;
    void allocation.save();
  }

  private notifyAll(): void {
    for (const { waits } of this.allocations.values()) waits.notify();
    this.waits.notify();
  }

  private refreshFacts(): void {
    const before = JSON.stringify(this.node().fingerprint);
    this.facts = undefined;
    if (JSON.stringify(this.node().fingerprint) !== before) this.loop.nudge();
  }

  /** Collects old allocations, and writes again what a full disk refused. */
  private async collectPeriodically(): Promise<never> {
    const { limits, log } = this.deps;
    for (;;) {
      await this.waits.sleep(limits.collectEveryMs);
      await this.collect().catch((error) => log('warn', `cannot collect old allocations: ${messageOf(error)}`));
      for (const { id, saver } of this.allocations.values()) {
        if (saver.problem && !(await saver.save())) log('error', `cannot save allocation ${id}: ${saver.problem}`);
      }
    }
  }

  /** Removes unreadable records that have no claim and no process, since nothing is lost with those. */
  private async collectDamaged(): Promise<void> {
    for (const [allocId, { isIdle }] of this.damaged) {
      if (!isIdle || !this.loop.hasSynced || this.listed.has(allocId)) continue;
      await this.deps.store.removeAllocation(allocId).then(
        () => this.damaged.delete(allocId),
        (error) => this.deps.log('warn', `cannot remove allocation ${allocId}: ${messageOf(error)}`),
      );
    }
  }

  private async collect(): Promise<void> {
    await this.collectDamaged();
    const { limits, host, store, log, archive } = this.deps;
    const all = () => [...this.allocations.values()];
    const isDonor = (allocation: AllocationRunner) =>
      all().some((heir) => !heir.ended && !heir.record.startedAt && predecessorsOf(heir, this).includes(allocation));
    const spare = all().filter(({ id, record }) => record.released && !this.listed.has(id));
    for (const allocation of spare.sort((a, b) => (a.record.endedAt ?? 0) - (b.record.endedAt ?? 0))) {
      if (this.allocations.size <= limits.maxAllocations && !(await host.isDiskFull())) return;
      if (this.deps.hasUnsentLogs?.(allocation) && !(await host.isDiskFull())) continue;
      const { namespace, jobId, allocId } = allocation.record.assignment;
      for (const { name } of allocation.record.tasks) await archive({ namespace, jobId, allocId, task: name });
      await allocation.saver.idle();
      await this.waits.unlessHalted();
      if (isDonor(allocation) || this.diskSender.needs(allocation)) continue;
      await store.removeAllocation(allocation.id).then(
        () => this.allocations.delete(allocation.id),
        (error) => log('warn', `cannot remove allocation ${allocation.id}: ${messageOf(error)}`),
      );
    }
  }
}
