import pMap from 'p-map';
import type { Claim } from '../../model/allocation.ts';
import { type Consumers, chiefLaggards, laggardsOf, serviceTopic, type Topic } from '../../model/discovery.ts';
import type { Node } from '../../model/node.ts';
import { offersIn } from '../../model/offers.ts';
import type { Platform } from '../../platform/platform.ts';
import type { ConsumerWait, WaitAnswer } from '../../protocol/watch.ts';
import { awaitVisible, write } from '../../store/core/access.ts';
import { getLedgers } from '../../store/ledgers.ts';
import { putNotice } from '../../store/notices.ts';
import { serviceKey } from '../../store/services.ts';
import { getSpec } from '../../store/specs.ts';
import {
  deleteWaiter,
  putWaiter,
  readBalancers,
  readRevision,
  readWaiters,
  readWatchers,
  topicId,
  type Waiter,
} from '../../store/topics.ts';
import { summonNodes } from '../nodes/summon.ts';

/** Allocations that wait for the consumers of their services: to be let go of, or to be taken up. */

const CALLS_AT_ONCE = 16;
/** A waiter whose agent has given up is dropped after this, which is longer than any balancer drains. */
const FORGET_WAITER_MS = 2 * 60 * 60_000;

async function readConsumers(platform: Platform, topic: Topic): Promise<Consumers> {
  const [watchers, balancers] = await Promise.all([readWatchers(platform, topic), readBalancers(platform, topic)]);
  return { watchers: watchers.filter(({ consumers }) => consumers.length > 0), balancers };
}

/** Leaves out the consumers on nodes that are down. Only the nodes that some wait would name are looked up. */
async function reachable(platform: Platform, consumers: Consumers, waits: readonly Waiter[]): Promise<Consumers> {
  const revision = Math.max(...waits.map((wait) => wait.revision));
  const isBehind = ({ applied = -1, settledAt = 0 }) => applied < revision || settledAt > platform.clock.now();
  const behind = consumers.watchers.filter((watcher) => watcher.consumers.some(isBehind));
  const nodeIds = behind.map(({ nodeId }) => nodeId);
  const ledgers = await getLedgers(platform, nodeIds);
  const up = new Set(ledgers.filter(({ status }) => status === 'ready').map(({ nodeId }) => nodeId));
  return { ...consumers, watchers: behind.filter(({ nodeId }) => up.has(nodeId)) };
}

type HeldWait = ConsumerWait & { claim: Claim };

/**
 * The other namespaces that a wait is for. Its job says, since the instance has left the catalogue by now. Only a
 * withdrawal waits for them, which is bounded: an arrival that did would let another team's broken proxy fail a rollout.
 */
async function offersOf(platform: Platform, { claim, service, kind }: HeldWait): Promise<string[] | undefined> {
  if (kind !== 'withdrawal') return undefined;
  const group = (await getSpec(platform, claim))?.TaskGroups.find(({ Name }) => Name === claim.group);
  const services = group ? [group, ...group.Tasks].flatMap(({ Services }) => Services) : [];
  const meant = services.filter(({ Name }) => Name === service || Name.includes('${'));
  const offers = meant.flatMap(({ OfferTo }) => offersIn(OfferTo));
  return offers.length > 0 ? [...new Set(offers)] : undefined;
}

/**
 * A new wait is for the revision after the present one. The allocation's report is already written, so whoever reads
 * that revision, and then the catalogue, has seen it.
 */
async function answerFor(platform: Platform, node: Node, topic: Topic, waits: HeldWait[]): Promise<WaitAnswer[]> {
  const all = await readConsumers(platform, topic);
  // A consumer is recorded before it first reads the catalogue, so one that is missed here will see the report.
  if (all.watchers.length + all.balancers.length === 0)
    return waits.map(({ id, revision }) => ({ id, revision, laggards: [], count: 0, patienceMs: 0 }));

  const reported = new Set(waits.flatMap(({ allocId, revision }) => (revision === undefined ? allocId : [])));
  const hasNew = reported.size > 0;
  // An earlier try of this sync may have written the report, and still be appearing.
  const settle = (allocId: string) => awaitVisible(platform, [serviceKey({ ...topic, allocId }, topic.name)]);
  await pMap(reported, settle, { concurrency: CALLS_AT_ONCE });
  const next = hasNew ? (await readRevision(platform, topic)) + 1 : 0;
  const isForeign = all.watchers.some(({ consumers }) => consumers.some(({ namespace }) => namespace !== undefined));
  const offers = isForeign ? await pMap(waits, (wait) => offersOf(platform, wait), { concurrency: CALLS_AT_ONCE }) : [];
  const now = platform.clock.now();
  const waiting = waits.map(({ id, allocId, kind, revision }, at) => ({
    id,
    isNew: revision === undefined,
    waiter: { nodeId: node.id, allocId, kind, revision: revision ?? next, offeredTo: offers[at], at: now },
  }));
  const begun = waiting.filter(({ isNew }) => isNew);
  await pMap(begun, ({ waiter }) => write(platform, [putWaiter(topic, waiter)]), { concurrency: CALLS_AT_ONCE });
  if (hasNew) await write(platform, [putNotice(platform, topic.namespace, [topic], { reach: next })]);

  const waiters = waiting.map(({ waiter }) => waiter);
  const consumers = await reachable(platform, all, waiters);
  const deadlineAt = node.drain?.deadlineAt;
  return waiting.map(({ id, waiter }) => {
    const laggards = laggardsOf(consumers, waiter, now);
    return {
      id,
      revision: waiter.revision,
      laggards: chiefLaggards(laggards),
      count: laggards.length,
      patienceMs: laggards.reduce((longest, { patienceMs }) => Math.max(longest, patienceMs), 0),
      deadlineMs: deadlineAt === undefined ? undefined : Math.max(0, deadlineAt - now),
    };
  });
}

/** Tells a node whom its allocations still wait for. Only waits of allocations that it holds are answered. */
export async function answerWaits(platform: Platform, node: Node, claims: readonly Claim[], waits: ConsumerWait[]) {
  const held = new Map(claims.map((claim) => [claim.allocId, claim]));
  const byTopic = new Map<string, { topic: Topic; own: HeldWait[] }>();
  for (const wait of waits) {
    const claim = held.get(wait.allocId);
    if (!claim) continue;
    const topic = serviceTopic(claim.namespace, wait.service);
    const entry = byTopic.get(topicId(topic)) ?? { topic, own: [] };
    entry.own.push({ ...wait, claim });
    byTopic.set(topicId(topic), entry);
  }
  const answers = await pMap(byTopic.values(), ({ topic, own }) => answerFor(platform, node, topic, own), {
    concurrency: CALLS_AT_ONCE,
  });
  return answers.flat();
}

/** Rings the nodes whose waits for a service's consumers are over. */
export async function endWaits(platform: Platform, topic: Topic): Promise<void> {
  const waiters = await readWaiters(platform, topic);
  if (waiters.length === 0) return;
  const consumers = await reachable(platform, await readConsumers(platform, topic), waiters);
  const now = platform.clock.now();
  const over = waiters.filter((each) => each.at + FORGET_WAITER_MS < now || !laggardsOf(consumers, each, now).length);
  if (over.length === 0) return;
  await summonNodes(
    platform,
    over.map(({ nodeId }) => nodeId),
  );
  await pMap(over, (waiter) => write(platform, [deleteWaiter(topic, waiter)]), { concurrency: CALLS_AT_ONCE });
}
