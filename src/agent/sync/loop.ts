import type { Fingerprint } from '../../model/fingerprint.ts';
import type { Report } from '../../model/report.ts';
import { JoinReply, type ReceivedReply, readSyncReply, type SyncRequest, UNKNOWN_NODE } from '../../protocol/sync.ts';
import type { AgentDeps } from '../deps.ts';
import { messageOf } from '../log.ts';
import type { UsageReporter } from '../usage/reporter.ts';
import { backOff, Waits } from '../waits.ts';
import { Beats } from './beats.ts';
import { ControlPlaneError, type Link } from './link.ts';
import type { Outbox } from './outbox.ts';

const DEFAULT_INTERVAL_MS = 10_000;
/** A lease is three intervals, so a sync that hangs for most of one still leaves time for another. */
const TIMEOUT_SHARE = 0.75;
const FIRST_TIMEOUT_MS = 5000;
/** Later tries wait longer, in case the control plane is slow and not gone. */
const MAX_TIMEOUT_MS = 15_000;
const MAX_RETRY_MS = 5000;

/** The node, as its sync loop sees it. */
export interface Syncing {
  readonly outbox: Outbox;
  readonly usage: UsageReporter;
  /** What templates watch and route to, and whom allocations wait for, in a sync that carries these reports. */
  discovery(reports: readonly Report[]): Pick<SyncRequest, 'watches' | 'consumers' | 'waits'>;
  fingerprint(): Fingerprint;
  isBusy(): boolean;
  /** The short IDs of the claims that the last reply listed. */
  knownClaims(): string[];
  strayReports(): SyncRequest['strays'];
  /** The control plane may have lost what it was told. */
  tellAgain(): void;
  apply(reply: ReceivedReply): void;
  /** Syncs have failed, and the last one that succeeded was this long ago. */
  outOfTouch(forMs: number): void;
  /** Stops every task, and resolves when all are gone. */
  retire(): Promise<void>;
}

/** One sync at a time: heartbeat, report and poll together. While the node rests, beats take their place. */
export class SyncLoop {
  readonly waits: Waits;
  /** Whether any sync has succeeded. */
  hasSynced = false;
  private readonly beats: Beats;
  private joined: boolean;
  private isDeaf = false;
  private dueAt = Number.POSITIVE_INFINITY;
  private intervalMs = DEFAULT_INTERVAL_MS;
  private toldFingerprint: string | undefined;
  private epoch: string | undefined;
  private drain: { at: number; reason: string; told: boolean } | undefined;

  constructor(
    private readonly deps: Pick<AgentDeps, 'clock' | 'random' | 'log'>,
    private readonly link: Link,
    private readonly node: Syncing,
  ) {
    this.waits = new Waits(deps.clock);
    this.beats = new Beats(deps, link, this.waits, node.usage, (withinMs) => this.nudge(withinMs));
    this.joined = !link.isNew;
  }

  /** Asks for a sync that begins after this call, and no later than this from now. */
  nudge(withinMs = 0): void {
    this.dueAt = Math.min(this.dueAt, this.deps.clock.now() + withinMs);
    this.waits.notify();
  }

  /** A node whose doorbell fails does not rest, since a question does not wait as long as its next beat. */
  hearsRings(hears: boolean): void {
    this.isDeaf = !hears;
    if (this.isDeaf) this.beats.suspend();
  }

  /** The deadline of the drain that the node has asked for. */
  get drainAt(): number | undefined {
    return this.drain?.at;
  }

  requestDrain({ deadlineMs, reason }: { deadlineMs: number; reason: string }): void {
    this.drain = { at: this.deps.clock.now() + deadlineMs, reason, told: false };
    this.nudge();
  }

  async live(): Promise<never> {
    const { clock, random, log } = this.deps;
    let lastContact = clock.now();
    let lastProblem: string | undefined;
    void this.beats.live();
    for (let failures = 0; ; ) {
      const began = clock.now();
      try {
        const usual = Math.min(FIRST_TIMEOUT_MS, this.intervalMs * TIMEOUT_SHARE);
        await this.exchange(Math.min(MAX_TIMEOUT_MS, usual * (failures + 1)));
        if (lastProblem) log('info', 'in touch with the control plane again');
        [failures, lastProblem, lastContact] = [0, undefined, began];
        await this.pause(this.intervalMs - Math.max(0, clock.now() - began));
        while (this.beats.isResting && !this.hasNews()) await this.pause(this.intervalMs);
      } catch (error) {
        await this.waits.unlessHalted();
        this.beats.suspend();
        // One failure says little: the agent itself may have been paused, or its connection stale.
        if (failures > 0) {
          if (messageOf(error) !== lastProblem) log('warn', `cannot sync, and will keep trying: ${messageOf(error)}`);
          lastProblem = messageOf(error);
          this.node.outOfTouch(clock.now() - Math.max(lastContact, this.beats.contactAt));
        }
        await this.waits.sleep(
          backOff(failures++, Math.min(MAX_RETRY_MS, this.intervalMs)) * (1 - random.fraction() / 2),
        );
      }
    }
  }

  /** Some news comes without a nudge, since it can wait for an interval. */
  private hasNews(): boolean {
    const { node } = this;
    return (
      Number.isFinite(this.dueAt) || !node.outbox.isEmpty || JSON.stringify(node.fingerprint()) !== this.toldFingerprint
    );
  }

  private async pause(ms: number): Promise<void> {
    const { clock } = this.deps;
    const end = clock.now() + ms;
    for (;;) {
      const { dueAt } = this;
      const left = Math.min(ms, Math.min(end, dueAt) - clock.now());
      if (!(await this.waits.until(() => this.dueAt < dueAt, left))) return;
    }
  }

  private async exchange(timeoutMs: number): Promise<void> {
    if (!this.joined) await this.join();
    try {
      await this.sync(timeoutMs);
    } catch (error) {
      if (!(error instanceof ControlPlaneError)) throw error;
      if (error.status === 409) this.link.skipTo(Number(error.body));
      else if (error.status === 404 && error.body.includes(UNKNOWN_NODE)) this.joined = false;
      throw error;
    }
  }

  private async join(): Promise<void> {
    const { link, node } = this;
    const request = { secret: link.identity.secret, fingerprint: node.fingerprint(), busy: node.isBusy() };
    const { retired } = JoinReply.parse(await link.call('join', request));
    await this.waits.unlessHalted();
    if (retired) {
      await this.startOver();
      throw new Error('the node was retired, and joins as a new one');
    }
    this.joined = true;
    this.deps.log('info', `joined as node ${link.identity.nodeId}`);
  }

  private async sync(timeoutMs: number): Promise<void> {
    const { link, node, drain, beats } = this;
    const sequence = await link.nextSequence();
    await this.waits.unlessHalted();
    this.dueAt = Number.POSITIVE_INFINITY;
    const { reports, more, acknowledge } = node.outbox.take();
    const fingerprint = node.fingerprint();
    const fingerprintText = JSON.stringify(fingerprint);
    // A request whose reply is lost may have been applied, so what was told before no longer counts.
    if (fingerprintText !== this.toldFingerprint) this.toldFingerprint = undefined;
    const request: Omit<SyncRequest, 'protocol' | 'nodeId'> = {
      sequence,
      reports,
      more,
      known: node.knownClaims(),
      strays: node.strayReports(),
      beats: { hasRow: beats.hasRow },
      ...node.discovery(reports),
      fingerprint: this.toldFingerprint ? undefined : fingerprint,
      drain:
        drain && !drain.told
          ? { reason: drain.reason, deadlineMs: Math.max(0, Math.round(drain.at - this.deps.clock.now())) }
          : undefined,
    };
    const sentAt = this.deps.clock.now();
    const reply = readSyncReply(await link.call('sync', request, timeoutMs));
    await this.waits.unlessHalted();
    if (reply.sequence !== sequence) throw new Error(`the reply to sync ${sequence} was for ${reply.sequence}`);
    if (reply.retired) return this.startOver();
    acknowledge();
    if (drain) drain.told = true;
    this.toldFingerprint = fingerprintText;
    if (this.hasSynced && reply.epoch !== this.epoch) this.tellAgain();
    this.epoch = reply.epoch;
    this.intervalMs = reply.intervalMs;
    this.hasSynced = true;
    link.rows = reply.rows;
    if (reply.rows && !request.beats?.hasRow) beats.hasRow = true;
    beats.synced(this.isDeaf ? undefined : reply.rest, sentAt);
    node.usage.synced(reply);
    node.apply(reply);
    if (more) this.nudge();
    this.waits.notify();
  }

  private tellAgain(): void {
    this.toldFingerprint = undefined;
    if (this.drain) this.drain.told = false;
    this.node.tellAgain();
    this.nudge();
  }

  private async startOver(): Promise<void> {
    this.deps.log('warn', `node ${this.link.identity.nodeId} was retired; stopping its tasks`);
    this.beats.stop();
    this.beats.hasRow = false;
    await this.node.retire();
    await this.link.becomeNewNode();
    this.joined = false;
    this.toldFingerprint = undefined;
    if (this.drain) this.drain.told = false;
    this.nudge();
  }
}
