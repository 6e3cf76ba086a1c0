import { Lookup, type LookupResult, type Watch, type WatchAnswer } from '../../protocol/watch.ts';
import { type Log, messageOf } from '../log.ts';

/** What templates are asking of the cluster. */
export class Watches {
  private readonly open = new Map<string, { watch: Watch; onAnswer(result: LookupResult): void }>();
  private count = 0;

  constructor(
    private readonly onNew: () => void,
    private readonly log: Log,
  ) {}

  add(allocId: string, task: string, lookup: Lookup, onAnswer: (result: LookupResult) => void): () => void {
    // The control plane would refuse a sync with too many watches, and with it the node's heartbeat.
    if (!Lookup.safeParse(lookup).success) {
      queueMicrotask(() => onAnswer({ kind: 'denied', reason: 'the name is too long' }));
      return () => {};
    }
    const id = String(++this.count);
    this.open.set(id, { watch: { id, allocId, task, lookup }, onAnswer });
    this.onNew();
    return () => void this.open.delete(id);
  }

  list(): Watch[] {
    return [...this.open.values()].map(({ watch }) => ({ ...watch }));
  }

  deliver(answers: readonly WatchAnswer[]): void {
    for (const { id, digest, result } of answers) {
      const entry = this.open.get(id);
      if (!entry || entry.watch.digest === digest) continue;
      entry.watch.digest = digest;
      try {
        entry.onAnswer(result);
      } catch (error) {
        this.log('error', `allocation ${entry.watch.allocId}: ${messageOf(error)}`);
      }
    }
  }
}
