import type { Head } from '../../model/head.ts';
import type { Platform } from '../../platform/platform.ts';
import { listHeads } from '../../store/heads.ts';

/** A job that keeps its namespace or pool from being deleted. */
export async function findLiveJob(platform: Platform, where: { namespace?: string; pool?: string }) {
  const isLive = (head: Head) => !head.purged && head.status !== 'dead';
  for await (const head of listHeads(platform, { namespace: where.namespace })) {
    if (isLive(head) && (where.pool ?? head.pool) === head.pool) return head;
  }
  return undefined;
}
