import type { Clock } from '../../runtime/clock.ts';
import type { DoorbellAddress, Doorbells } from '../doorbells.ts';
import { type Store, toStoreKey } from './store.ts';
import { Wakeups } from './wakeups.ts';

export const DOORBELL_PATH = '/agent/v1/doorbell/';

const installedKey = (nodeId: string) => `doorbell/${toStoreKey(nodeId)}`;

export class EmbeddedDoorbells implements Doorbells {
  private readonly bells = new Map<string, { rung: boolean; wakeups: Wakeups }>();

  constructor(
    private readonly store: Store,
    private readonly clock: Clock,
  ) {}

  async install(nodeId: string): Promise<DoorbellAddress> {
    if (!this.isInstalled(nodeId))
      await this.store.commit(() => [{ key: installedKey(nodeId), value: Uint8Array.of(1) }]);
    return { kind: 'http', path: DOORBELL_PATH + nodeId };
  }

  async ring(nodeIds: readonly string[]): Promise<void> {
    for (const nodeId of nodeIds) {
      const bell = this.bell(nodeId);
      if (!bell) continue;
      bell.rung = true;
      bell.wakeups.wakeAll();
    }
  }

  async remove(nodeId: string): Promise<void> {
    await this.store.commit(() => [{ key: installedKey(nodeId) }]);
    this.bells.delete(nodeId);
  }

  isInstalled(nodeId: string): boolean {
    return this.store.get(installedKey(nodeId)) !== undefined;
  }

  /**
   * Waits for a ring, and says whether one came. A ring is kept until someone hears it, as a message in a queue would
   * be.
   */
  async listen(nodeId: string, waitMs: number, signal?: AbortSignal): Promise<boolean> {
    const bell = this.bell(nodeId);
    if (!bell) return false;
    if (!bell.rung && waitMs > 0) await bell.wakeups.wait(waitMs, signal);
    if (signal?.aborted || !bell.rung) return false;
    bell.rung = false;
    return true;
  }

  private bell(nodeId: string) {
    if (!this.bells.has(nodeId) && this.isInstalled(nodeId)) {
      this.bells.set(nodeId, { rung: false, wakeups: new Wakeups(this.clock) });
    }
    return this.bells.get(nodeId);
  }
}
