import type { Head } from '../../model/head.ts';
import type { Platform } from '../../platform/platform.ts';
import { listHeads } from '../../store/heads.ts';
import { isQueueInUse } from './queue/reads.ts';

/** A job that keeps its namespace or pool from being deleted. */
export async function findLiveJob(platform: Platform, where: { namespace?: string; pool?: string }) {
  const isLive = (head: Head) => !head.purged && head.status !== 'dead';
  for await (const head of listHeads(platform, { namespace: where.namespace })) {
    if ((where.pool ?? head.pool) !== head.pool) continue;
    // Held launches are in no list, so their parent stands for them, even if it is stopped.
    if (isLive(head) || (await isQueueInUse(platform, head))) return head;
  }
  return undefined;
}
