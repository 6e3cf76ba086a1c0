import type { Platform } from '../../platform/platform.ts';
import { type Item, Refused } from '../../platform/table.ts';
import { FUNCTIONS } from '../../platform/topology.ts';
import { write } from '../../store/core/access.ts';
import { deleteNotifications } from '../../store/notifications.ts';
import { becomeCourier, readDue, resignAsCourier, unsentRecord } from '../../store/outbox.ts';
import { courierCall, sendAll } from '../triggers/messages.ts';
import { deliver, prepare, withAccount } from './delivery.ts';
import { expiredBefore } from './read.ts';

/**
 * The courier empties the outbox, in `timers`. Only one worker is the courier at a time, so however slow a receiver is,
 * it holds one execution, and none of `schedule`'s.
 */

/** No row is begun after this. With a receiver's 5 s, that leaves half of the function's timeout. */
const SHIFT_MS = 10_000;
/** The rows of a round are sent side by side, so a dead receiver costs a round one timeout. */
const ROWS_PER_ROUND = 25;
const AGAIN_AFTER_SECONDS = 3;
/** Lambda stops a function that feeds its own queue about 16 times. Past this many, the repair sweep goes on. */
const MAX_HOPS = 8;
/** More than a shift adds as a rule, so expired notifications need no sweep in a cluster that has no incidents. */
const EXPIRED_PER_SHIFT = 50;

/** Gives the rows that it could not settle. One that cannot be told must not keep the others back. */
async function round(platform: Platform, rows: readonly Item[], until: number): Promise<Item[]> {
  const stuck: Item[] = [];
  const sending: Promise<void>[] = [];
  for (const row of rows) {
    if (platform.clock.now() >= until) break;
    const failed = (error: unknown) => {
      stuck.push(row);
      // A refusal means that an earlier courier is still at work.
      if (!(error instanceof Refused)) platform.log.error('an incident was not told yet', { key: row.sk, error });
    };
    try {
      const unsent = unsentRecord.read(row);
      const notification = await prepare(platform, unsent);
      if (notification)
        sending.push(deliver(platform, unsent, await withAccount(platform, notification)).catch(failed));
    } catch (error) {
      failed(error);
    }
  }
  await Promise.all(sending);
  return stuck;
}

/** Says whether all that was due has been told. */
async function shift(platform: Platform): Promise<boolean> {
  const until = platform.clock.now() + SHIFT_MS;
  const stuck = new Set<string>();
  while (platform.clock.now() < until) {
    const due = await readDue(platform, platform.clock.now(), ROWS_PER_ROUND + stuck.size);
    const rows = due.filter(({ sk }) => !stuck.has(sk));
    if (rows.length === 0) return stuck.size === 0;
    for (const { sk } of await round(platform, rows, until)) stuck.add(sk);
  }
  return false;
}

async function shiftIfFree(platform: Platform): Promise<boolean> {
  const now = platform.clock.now();
  if ((await readDue(platform, now, 1)).length === 0) return true;
  const courier = { holder: platform.random.uuid(), until: now + FUNCTIONS.timers.timeoutSeconds * 1000 };
  if (!(await becomeCourier(platform, courier))) return false;
  try {
    const isDone = await shift(platform);
    const expired = await deleteNotifications(platform, expiredBefore(platform), EXPIRED_PER_SHIFT);
    if (expired.length > 0) await write(platform, expired);
    return isDone;
  } finally {
    await resignAsCourier(platform, courier);
  }
}

/** `hops` is how many times the message has been sent on by this function. */
export async function emptyOutbox(platform: Platform, hops: number): Promise<void> {
  if ((await shiftIfFree(platform)) || hops >= MAX_HOPS) return;
  await sendAll(platform, platform.alarms, [courierCall(AGAIN_AFTER_SECONDS, hops + 1)]);
}
