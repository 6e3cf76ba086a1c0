import type { ReceivedReply } from '../../protocol/sync.ts';
import { MAX_RIDING_BYTES, packUsage } from '../../protocol/usage.ts';
import type { AgentDeps } from '../deps.ts';
import type { Link } from '../sync/link.ts';
import { Waits } from '../waits.ts';
import { type Sampled, Sampler } from './sampler.ts';

/** A node is measured as often as it would sync, within these bounds. */
const SAMPLE_MS = { least: 1000, most: 10_000 };
/** A report gets a write of its own once none has gone for this long, or for a beat and a quarter if that is longer. */
const OVERDUE_MS = 25_000;
const OVERDUE_BEATS = 1.25;
const WRITE_TIMEOUT_MS = 3000;

/** Tells the control plane what the node uses. A report rides in a beat, for nothing, unless it is large or none comes. */
export class UsageReporter {
  readonly waits: Waits;
  readonly sampler: Sampler;
  private sampleMs: number | undefined;
  private overdueMs = OVERDUE_MS;
  /** What the control plane's clock is ahead of the host's. */
  private offsetMs = 0;
  private packed: Buffer | undefined;
  private toldAt: number;

  constructor(
    private readonly deps: Pick<AgentDeps, 'clock' | 'host'>,
    private readonly link: Pick<Link, 'write'>,
    node: Sampled,
  ) {
    this.waits = new Waits(deps.clock);
    this.sampler = new Sampler(deps, node, this.waits);
    this.toldAt = deps.clock.now();
  }

  synced({ intervalMs, rest }: Pick<ReceivedReply, 'intervalMs' | 'rest'>): void {
    this.sampleMs = Math.min(SAMPLE_MS.most, Math.max(SAMPLE_MS.least, intervalMs));
    if (rest) {
      this.offsetMs = rest.now - this.deps.clock.now();
      this.overdueMs = Math.max(OVERDUE_MS, rest.beatMs * OVERDUE_BEATS);
    }
    this.waits.notify();
  }

  /** The report for a beat that is about to be sent. */
  rider(): string | undefined {
    return this.packed && this.packed.length <= MAX_RIDING_BYTES ? this.packed.toString('base64') : undefined;
  }

  /** A beat that carried a report has been written. */
  rode(): void {
    this.toldAt = this.deps.clock.now();
  }

  async live(): Promise<never> {
    const { clock } = this.deps;
    await this.waits.until(() => this.sampleMs !== undefined);
    for (;;) {
      const report = await this.sampler.sample(clock.now() + this.offsetMs, this.overdueMs);
      this.packed = report && packUsage(report);
      if (this.packed && Math.abs(clock.now() - this.toldAt) >= this.overdueMs) await this.write(this.packed);
      await this.waits.sleep(this.sampleMs ?? SAMPLE_MS.most);
    }
  }

  /** A write that fails is not repeated: the next report replaces it, and the control plane sees the gap. */
  private async write(packed: Buffer): Promise<void> {
    this.toldAt = this.deps.clock.now();
    await this.link.write({ kind: 'usage', data: packed.toString('base64') }, WRITE_TIMEOUT_MS).catch(() => undefined);
  }
}
