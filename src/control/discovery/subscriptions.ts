import pMap from 'p-map';
import type { Claim } from '../../model/allocation.ts';
import { digest } from '../../model/digest.ts';
import { queriedTopic, RELOAD_MS, type Topic, type Watcher } from '../../model/discovery.ts';
import { isRouting, routingDelayMs } from '../../model/job/routing.ts';
import type { Platform } from '../../platform/platform.ts';
import type { SyncRequest } from '../../protocol/sync.ts';
import type { ServiceConsumer } from '../../protocol/watch.ts';
import { tryWrite } from '../../store/core/access.ts';
import { getSpec } from '../../store/specs.ts';
import { deleteWatcher, putWatcher, topicId } from '../../store/topics.ts';
import { revisionIn, topicsOf } from './cursor.ts';

/** Keeps a node's watcher rows in step with what its sync says that it watches and routes to. */

const CALLS_AT_ONCE = 16;
/** Keeps a sync inside its timeout. The rest are written by the next. */
const MAX_WRITES_PER_SYNC = 256;

type Held = ReadonlyMap<string, Claim>;

/**
 * An agent that is too old to name its consumers has them worked out from its jobs. The last answer that it holds
 * counts as applied once the task's `splay` and `wait` have had their time.
 */
async function presumedConsumers(platform: Platform, held: Held, { watches }: SyncRequest) {
  const consumers: ServiceConsumer[] = [];
  for (const { allocId, task, lookup, digest: cursor } of watches) {
    const claim = held.get(allocId);
    if (!claim || lookup.kind !== 'service') continue;
    const group = (await getSpec(platform, claim))?.TaskGroups.find(({ Name }) => Name === claim.group);
    const templates = group?.Tasks.find(({ Name }) => Name === task)?.Templates ?? [];
    if (!templates.some(isRouting)) continue;
    const delayMs = routingDelayMs(templates);
    consumers.push({ allocId, task, service: lookup.name, applied: revisionIn(cursor), delayMs });
  }
  return consumers;
}

async function wantedWatchers(platform: Platform, held: Held, request: SyncRequest, stored: Map<string, Watcher>) {
  const wanted = new Map<string, Watcher>();
  const watcherOf = (topic: Topic): Watcher => {
    const id = topicId(topic);
    const since = stored.get(id)?.since ?? request.sequence;
    const watcher = wanted.get(id) ?? { topic, nodeId: request.nodeId, since, consumers: [] };
    wanted.set(id, watcher);
    return watcher;
  };
  // Consumers come first, since only so many rows are written at once and stops depend on theirs.
  const consumers = request.consumers ?? (await presumedConsumers(platform, held, request));
  for (const { service, allocId, task, applied, delayMs, problem } of consumers) {
    const claim = held.get(allocId);
    if (!claim) continue;
    const topic = queriedTopic(claim.namespace, service);
    const namespace = topic.namespace === claim.namespace ? undefined : claim.namespace;
    const before = stored.get(topicId(topic))?.consumers.find((each) => each.allocId === allocId && each.task === task);
    const presumedAt =
      before && before.applied === applied ? before.settledAt : platform.clock.now() + delayMs + RELOAD_MS;
    const settledAt = request.consumers ? undefined : presumedAt;
    watcherOf(topic).consumers.push({
      allocId,
      task,
      applied,
      delayMs,
      problem,
      jobId: claim.jobId,
      namespace,
      settledAt,
    });
  }
  for (const { allocId, lookup } of request.watches) {
    const claim = held.get(allocId);
    for (const topic of claim ? topicsOf(platform, claim.namespace, lookup) : []) watcherOf(topic);
  }
  return wanted;
}

/** Returns the watchers that are now stored as wanted, by topic, and whether those are all. */
export async function subscribe(platform: Platform, held: Held, request: SyncRequest, rows: readonly Watcher[]) {
  const stored = new Map(rows.map((watcher) => [topicId(watcher.topic), watcher]));
  const watchers = await wantedWatchers(platform, held, request, stored);
  // The node's copy may have appeared ahead of the watcher, and a first answer must not be read before that.
  const unanswered = new Set(
    request.watches.flatMap(({ allocId, lookup, digest: cursor }) => {
      const claim = cursor === undefined ? held.get(allocId) : undefined;
      return claim ? topicsOf(platform, claim.namespace, lookup).map(topicId) : [];
    }),
  );
  const changed = [...watchers].filter(
    ([id, { consumers }]) => unanswered.has(id) || digest(consumers) !== digest(stored.get(id)?.consumers),
  );
  const writes = [
    ...changed.map(([id, watcher]) => ({ id, operations: putWatcher(watcher, request.sequence) })),
    ...[...stored]
      .filter(([id]) => !watchers.has(id))
      .map(([id, watcher]) => ({ id, operations: deleteWatcher(watcher, request.sequence) })),
  ];
  let isWhole = true;
  const attempt = async ({ id, operations }: (typeof writes)[number], position: number) => {
    if (position < MAX_WRITES_PER_SYNC && (await tryWrite(platform, operations))) return;
    watchers.delete(id);
    isWhole = false;
  };
  await pMap(writes, attempt, { concurrency: CALLS_AT_ONCE });
  return { watchers, isWhole };
}
