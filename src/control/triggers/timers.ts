import pMap from 'p-map';
import type { Platform } from '../../platform/platform.ts';
import type { Item } from '../../platform/table.ts';
import { putBindingPrompt } from '../../store/bindings.ts';
import { tryWrite } from '../../store/core/access.ts';
import { sweepAddenda } from '../../store/core/addenda.ts';
import { ofKind, type RecordType } from '../../store/core/record.ts';
import { nodePromptRecord, putNodePrompt } from '../../store/nodes.ts';
import { noticeRecord } from '../../store/notices.ts';
import { unsentRecord } from '../../store/outbox.ts';
import { promptRecord, putPrompt, readOverdue } from '../../store/prompts.ts';
import { rebookingRecord } from '../../store/rebookings.ts';
import { readDueTimers, type Timer, takeTimer } from '../../store/timers.ts';
import { putVolumePrompt, volumePromptRecord } from '../../store/volume-uses.ts';
import { sweepTokens } from '../access/expired-tokens.ts';
import { tendSigningKeys } from '../access/workload/rotation.ts';
import { lookOverBindings } from '../discovery/bindings/prompts.ts';
import { sweepVariables } from '../encryption/sweep.ts';
import { sweepExpired } from '../history/expiry.ts';
import { countBlocked } from '../history/gauges.ts';
import { sweepEvents } from '../history/record.ts';
import { recount } from '../jobs/summaries.ts';
import { sweepReceipts } from '../load/receipts.ts';
import { expireLeases } from '../nodes/leases.ts';
import { emptyOutbox } from '../notifications/courier.ts';
import { offerQuota } from '../quotas/offer.ts';
import { offerRoom } from '../scheduling/wake.ts';
import { Alarm, courierCall, sendAll, sendWork, subjectOf, type Work } from './messages.ts';
import { queueTicks } from './ticks.ts';
import { noteTracer } from './tracer.ts';

/** Work counts as overdue after longer than a pass, so that work in hand is not sent again. */
const OVERDUE_MS = 30_000;
const MAX_RESENT = 2000;
const MAX_TIMERS_PER_TICK = 2000;
const CALLS_AT_ONCE = 16;

/** Fires a timer. It becomes a pending row in one write, so it fires once however many messages announce it. */
function fire(platform: Platform, timer: Timer): Promise<boolean> {
  const { owner } = timer;
  if ('bindingId' in owner) return tryWrite(platform, [takeTimer(timer), putBindingPrompt(platform, owner.bindingId)]);
  if ('volumeId' in owner)
    return tryWrite(platform, [takeTimer(timer), putVolumePrompt(platform, { ...owner, id: owner.volumeId })]);
  const pending = 'nodeId' in owner ? putNodePrompt(platform, owner) : putPrompt(platform, owner, { kind: 'timer' });
  return tryWrite(platform, [takeTimer(timer), pending]);
}

async function fireDueTimers(platform: Platform): Promise<void> {
  const due = (await readDueTimers(platform, platform.clock.now())).sort((a, b) => a.dueAt - b.dueAt);
  await pMap(due.slice(0, MAX_TIMERS_PER_TICK), (timer) => fire(platform, timer), { concurrency: CALLS_AT_ONCE });
}

export async function alarm(platform: Platform, body: string): Promise<void> {
  const message = Alarm.parse(JSON.parse(body));
  if (message.kind === 'timer') await fire(platform, message.timer);
  else if (message.kind === 'recount') await recount(platform, message, message.count);
  else if (message.kind === 'outbox') await emptyOutbox(platform, message.hops);
  else if (message.kind === 'tracer') await noteTracer(platform, 'alarms', message.serial);
  else await Promise.all([expireLeases(platform), fireDueTimers(platform)]);
}

/** One damaged row must not keep every other job's work from being sent again. */
function readable<T>(platform: Platform, type: RecordType<T>, items: readonly Item[]): T[] {
  return items.flatMap((item) => {
    try {
      return ofKind(type, [item]);
    } catch (error) {
      platform.log.error('a pending row cannot be read', { key: { pk: item.pk, sk: item.sk }, error });
      return [];
    }
  });
}

/** Sends again whatever has been pending too long, which makes up for any lost record or message. */
async function repair(platform: Platform): Promise<void> {
  const now = platform.clock.now();
  const { items, since } = await readOverdue(platform, now - OVERDUE_MS, MAX_RESENT);
  platform.metrics.record('OldestPendingSeconds', items.length > 0 ? (now - since) / 1000 : 0, 'Seconds');
  const prompts = readable(platform, promptRecord, items);
  const resent = [
    ...prompts.map(({ namespace, jobId }): Work => ({ kind: 'job', namespace, jobId })),
    ...readable(platform, nodePromptRecord, items).map(({ nodeId }): Work => ({ kind: 'node', nodeId })),
    ...readable(platform, volumePromptRecord, items).map(
      ({ namespace, id }): Work => ({ kind: 'volume', namespace, id }),
    ),
    ...readable(platform, rebookingRecord, items).map(({ namespace }): Work => ({ kind: 'rebooking', namespace })),
    ...readable(platform, noticeRecord, items).map(({ namespace }): Work => ({ kind: 'notices', namespace })),
  ];
  await sendWork(platform, new Map(resent.map((item) => [subjectOf(item), item])).values());
  if (items.some(({ kind }) => kind === unsentRecord.kind)) await sendAll(platform, platform.alarms, [courierCall()]);
  // A job whose passes keep failing must not keep room from those behind it.
  const wakes = prompts.flatMap(({ cause }) => (cause.kind === 'wake' ? cause : []));
  await pMap(wakes, ({ nodeId, place }) => offerRoom(platform, nodeId, place), { concurrency: CALLS_AT_ONCE });
  const offers = prompts.flatMap(({ cause }) => (cause.kind === 'quota' ? cause : []));
  await pMap(offers, ({ quota, place }) => offerQuota(platform, quota, place), { concurrency: CALLS_AT_ONCE });
}

/** The schedule is only precise to the minute, so each minute sends its own ticks. */
export async function minute(platform: Platform): Promise<void> {
  await queueTicks(platform);
  await repair(platform);
  await lookOverBindings(platform);
  platform.metrics.record('BlockedJobs', await countBlocked(platform), 'Count');
  // A sweep that fails does not fail the minute, since the next one goes on with it.
  await sweepVariables(platform).catch((error) => platform.log.error('the sweep of variables failed', { error }));
  await sweepReceipts(platform).catch((error) => platform.log.error('the sweep of receipts failed', { error }));
  await sweepExpired(platform).catch((error) => platform.log.error('the sweep of expired rows failed', { error }));
  await sweepTokens(platform).catch((error) => platform.log.error('the sweep of tokens failed', { error }));
  await tendSigningKeys(platform).catch((error) => platform.log.error('the signing keys were not tended', { error }));
  await sweepEvents(platform).catch((error) => platform.log.error('the sweep of events failed', { error }));
  await sweepAddenda(platform).catch((error) => platform.log.error('the sweep of addenda failed', { error }));
}
