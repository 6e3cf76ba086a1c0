import type { Head, JobRef } from '../../../model/head.ts';
import type { LaunchQueue } from '../../../model/queue.ts';
import type { Platform } from '../../../platform/platform.ts';
import type { Operation } from '../../../platform/table.ts';
import { write } from '../../../store/core/access.ts';
import { checkNoHead, putHead } from '../../../store/heads.ts';
import { GiveWay, isOrderWaiting } from '../../scheduling/pass/give-way.ts';

/** Commits to a queue under the fence of its job, so that nothing is decided by a limit, a line or seats that are stale. */
export class QueueFence {
  constructor(
    readonly platform: Platform,
    readonly parent: JobRef,
    private head: Head | undefined,
  ) {}

  /** The queue, unless its job has been purged. */
  get queue(): LaunchQueue | undefined {
    return this.head?.purged ? undefined : this.head?.queue;
  }

  async commit(operations: readonly Operation[], patch: Partial<LaunchQueue> = {}): Promise<void> {
    const { platform, parent, head } = this;
    if (await isOrderWaiting(platform, parent)) throw new GiveWay();
    const next = head && { ...head, fence: head.fence + 1, queue: head.queue && { ...head.queue, ...patch } };
    await write(platform, [...operations, next ? putHead(head, next) : checkNoHead(parent)]);
    this.head = next;
  }
}
