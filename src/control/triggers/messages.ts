import { z } from 'zod';
import { digest } from '../../model/digest.ts';
import type { Platform } from '../../platform/platform.ts';
import { type Message, type Queue, sendable } from '../../platform/queue.ts';
import { backOff } from '../../store/core/access.ts';
import { Timer } from '../../store/timers.ts';

/** What travels on the two queues, and how it is sent. */

const MAX_SENDS = 3;

const Tracer = z.object({ kind: z.literal('tracer'), serial: z.int() });

/** A message only says where to look. What to do is in the table, so one that comes twice or late does no harm. */
export const Work = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('job'), namespace: z.string(), jobId: z.string(), upTo: z.number().optional() }),
  z.object({ kind: z.literal('node'), nodeId: z.string() }),
  z.object({ kind: z.literal('room'), nodeId: z.string() }),
  z.object({ kind: z.literal('quota'), quota: z.string() }),
  z.object({ kind: z.literal('reservation'), pool: z.string() }),
  z.object({ kind: z.literal('rebooking'), namespace: z.string() }),
  z.object({ kind: z.literal('notices'), namespace: z.string() }),
  z.object({ kind: z.literal('waits'), namespace: z.string(), service: z.string() }),
  z.object({ kind: z.literal('volume'), namespace: z.string(), id: z.string() }),
  z.object({ kind: z.literal('binding'), bindingId: z.string() }),
  Tracer,
]);
export type Work = z.infer<typeof Work>;

export function subjectOf(item: Work): string {
  if (item.kind === 'notices' || item.kind === 'rebooking') return `${item.kind}-${digest(item.namespace)}`;
  if (item.kind === 'quota') return `quota-${digest(item.quota)}`;
  if (item.kind === 'reservation') return `reservation-${digest(item.pool)}`;
  if (item.kind === 'waits') return `waits-${digest([item.namespace, item.service])}`;
  if (item.kind === 'volume') return `volume-${digest([item.namespace, item.id])}`;
  if (item.kind === 'binding') return item.bindingId;
  if (item.kind === 'tracer') return `tracer-${item.serial}`;
  return item.kind === 'job' ? digest([item.namespace, item.jobId]) : `${item.kind}-${item.nodeId}`;
}

export async function sendAll(platform: Platform, queue: Queue, messages: readonly Message[]): Promise<void> {
  let left = messages.map((message) => ({ ...message, body: sendable(message.body) }));
  for (let attempt = 1; left.length > 0; attempt++) {
    if (attempt > MAX_SENDS) throw new Error(`the queue did not accept ${left.length} of ${messages.length} messages`);
    if (attempt > 1) await backOff(platform, attempt);
    left = await queue.send(left);
  }
}

/** Each message has a deduplication ID of its own, since the queue would drop a new reason sent under an old one. */
export const messageFor = ({ random }: Platform, item: Work): Message => ({
  body: sendable(JSON.stringify(item)),
  group: subjectOf(item),
  deduplicationId: random.uuid(),
});

export function sendWork(platform: Platform, items: Iterable<Work>): Promise<void> {
  const messages = [...items].map((item) => messageFor(platform, item));
  return sendAll(platform, platform.work, messages);
}

export const Alarm = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('tick') }),
  z.object({ kind: z.literal('outbox'), hops: z.int() }),
  z.object({ kind: z.literal('timer'), timer: Timer }),
  z.object({ kind: z.literal('recount'), namespace: z.string(), jobId: z.string(), count: z.int() }),
  Tracer,
]);
export type Alarm = z.infer<typeof Alarm>;

/** Has the outbox emptied. `hops` is how many times `timers` has sent the message on to itself. */
export const courierCall = (delaySeconds = 0, hops = 0): Message => ({
  body: JSON.stringify({ kind: 'outbox', hops } satisfies Alarm),
  delaySeconds,
});
