import type { Rest } from '../../protocol/host-rows.ts';
import type { AgentDeps } from '../deps.ts';
import { messageOf } from '../log.ts';
import type { UsageReporter } from '../usage/reporter.ts';
import type { Waits } from '../waits.ts';
import type { Link } from './link.ts';

/** A beat may take this share of the time between two, and be timed this badly. */
const SLACK_SHARE = 1 / 5;
const SPREAD_SHARE = 1 / 10;
/** Hosts beat in step, and thousands in one instant would be throttled. Each beat is late by up to this share. */
const STAGGER_SHARE = 1 / 20;
/** A failure or two is a stale connection or a restart. More are worth a line in the log. */
const FAILURES_BEFORE_WARNING = 3;

interface Terms extends Rest {
  /** When the sync that gave them began, by the host's clock. */
  since: number;
  /** What the control plane's clock is ahead of the host's, or a little less. */
  offsetMs: number;
}

/**
 * Renews the lease of a node that rests. In any doubt it ends the rest and asks for a sync, so a host that cannot beat
 * costs more and loses nothing.
 */
export class Beats {
  /** Whether the control plane has made the row that beats go to. */
  hasRow = false;
  /** The last beat that showed that the node has missed nothing. */
  contactAt = Number.NEGATIVE_INFINITY;
  private terms: Terms | undefined;
  /** The time that the next beat is for, by the control plane's clock, and when to send it, by the host's. */
  private next = { at: 0, dueAt: 0 };
  private summons = 0;
  private failures = 0;

  constructor(
    private readonly deps: Pick<AgentDeps, 'clock' | 'log' | 'random'>,
    private readonly link: Pick<Link, 'write'>,
    private readonly waits: Waits,
    private readonly usage: Pick<UsageReporter, 'rider' | 'rode'>,
    private readonly askForSync: (withinMs: number) => void,
  ) {}

  get isResting(): boolean {
    const { terms } = this;
    return terms !== undefined && Math.abs(this.deps.clock.now() - terms.since) < terms.forMs;
  }

  /** A sync that began at `since` has just been answered. */
  synced(rest: Rest | undefined, since: number): void {
    const now = this.deps.clock.now();
    // A slow reply tells the time too badly.
    const isTimely = rest && Math.abs(now - since) <= rest.beatMs * SLACK_SHARE;
    this.terms = isTimely ? { ...rest, since, offsetMs: rest.now - now } : undefined;
    if (this.terms) this.plan(this.terms, this.terms.firstAt);
    this.waits.notify();
  }

  /** A node that cannot sync or be rung may miss an order, so its beats must not go on saying that it is well. */
  suspend(): void {
    this.terms = undefined;
    this.waits.notify();
  }

  stop(): void {
    this.syncSoon();
    this.terms = undefined;
  }

  async live(): Promise<never> {
    const { clock } = this.deps;
    for (;;) {
      await this.waits.until(() => this.terms !== undefined);
      const { terms } = this;
      const pauseMs = Math.min((terms?.beatMs ?? 0) * (1 + STAGGER_SHARE), this.next.dueAt - clock.now());
      if ((await this.waits.until(() => this.terms !== terms, pauseMs)) || !terms) continue;
      const now = clock.now();
      // The agent was paused, or its clock was set. Either way it no longer knows the control plane's time.
      const isOffTime = Math.abs(now - this.next.dueAt) > terms.beatMs * SLACK_SHARE;
      const goesOn = !isOffTime && (await this.beat(terms, now));
      if (!goesOn && this.terms === terms) this.stop();
    }
  }

  private plan({ offsetMs, beatMs }: Terms, at: number): void {
    this.next = { at, dueAt: at - offsetMs + this.deps.random.fraction() * beatMs * STAGGER_SHARE };
  }

  /** Hosts beat in step, so those that must then sync spread their calls out. */
  private syncSoon(): void {
    this.askForSync(this.deps.random.fraction() * (this.terms?.beatMs ?? 0) * SPREAD_SHARE);
  }

  /** False if the node cannot go on beating. */
  private async beat(terms: Terms, now: number): Promise<boolean> {
    const slackMs = terms.beatMs * SLACK_SHARE;
    const beat = { kind: 'beat', at: this.next.at, summons: this.summons, usage: this.usage.rider() } as const;
    const result = await this.link.write(beat, slackMs).catch((error: unknown) => {
      if (++this.failures === FAILURES_BEFORE_WARNING)
        this.deps.log('warn', `cannot beat, and will sync instead, which costs more: ${messageOf(error)}`);
    });
    if (!result) return false;
    this.failures = 0;
    if (this.terms === terms && result.written) this.plan(terms, beat.at + terms.beatMs);
    else if (this.terms === terms) this.next.dueAt = now + slackMs;
    if (result.written) {
      this.contactAt = now;
      if (beat.usage) this.usage.rode();
      return true;
    }
    const { summons = beat.summons } = result;
    this.summons = summons;
    // With no new summons to explain the refusal, the row is gone or damaged.
    if (summons === beat.summons) this.hasRow = false;
    this.syncSoon();
    return this.hasRow;
  }
}
