import type { Delivery, Notification } from '../../model/notification.ts';
import { nextIndex } from '../../model/stamp.ts';
import type { Platform } from '../../platform/platform.ts';
import { MAX_DELAY_SECONDS } from '../../platform/queue.ts';
import { write } from '../../store/core/access.ts';
import { getNotification, putNotification } from '../../store/notifications.ts';
import { deleteUnsent, putUnsent, type Unsent } from '../../store/outbox.ts';
import { wordDeliveryFault } from '../../wording/incidents.ts';
import { accountOf } from './account.ts';
import { charge } from './allowance.ts';
import { openChannels, SENDERS } from './channels.ts';

/** The pause after a failed try starts at this, and triples up to the longest delay that a message can have. */
const FIRST_RETRY_MS = 10_000;
const MAX_RETRY_MS = MAX_DELAY_SECONDS * 1000;
export const GIVE_UP_AFTER_MS = 24 * 3_600_000;
/** An account that has been begun so often and never stored may be what ends its worker, and is left out. */
const MAX_INQUIRIES = 3;

const isPending = ({ state }: Delivery): boolean => state === 'pending';

const revised = ({ clock }: Platform, read: Notification, patch: Partial<Notification>): Notification => ({
  ...read,
  ...patch,
  modifyIndex: nextIndex(read.modifyIndex, clock.now()),
});

async function make(platform: Platform, unsent: Unsent): Promise<Notification> {
  const { incident } = unsent;
  const { folded, operations } = await charge(platform, incident);
  const channels = folded ? [] : await openChannels(platform);
  const now = platform.clock.now();
  const notification: Notification = {
    incident,
    inquiries: 1,
    folded: folded || undefined,
    deliveries: channels.map((channel) => ({ channel, state: 'pending', attempts: 0 })),
    madeAt: now,
    modifyIndex: nextIndex(0, now),
  };
  const settled = folded ? [deleteUnsent(unsent)] : [];
  await write(platform, [putNotification(undefined, notification), ...operations, ...settled]);
  return notification;
}

const isUntried = ({ deliveries }: Notification): boolean => deliveries.every(({ attempts }) => attempts === 0);

/** The notification for a row of the outbox, made now if this is its first turn. Nothing if none is left to send. */
export async function prepare(platform: Platform, unsent: Unsent): Promise<Notification | undefined> {
  const read = await getNotification(platform, unsent.incident.id);
  if (!read) {
    const made = await make(platform, unsent);
    return made.folded ? undefined : made;
  }
  // The row is a repeat of one that has had its turn.
  if (!read.deliveries.some(isPending) || (read.nextTryAt ?? unsent.dueAt) !== unsent.dueAt) {
    await write(platform, [deleteUnsent(unsent)]);
    return undefined;
  }
  if (!isUntried(read)) return read;
  const counted = revised(platform, read, { inquiries: read.inquiries + 1 });
  await write(platform, [putNotification(read, counted)]);
  return counted;
}

export async function withAccount(platform: Platform, notification: Notification): Promise<Notification> {
  if (!isUntried(notification) || notification.inquiries > MAX_INQUIRIES) return notification;
  return { ...notification, account: await accountOf(platform, notification.incident) };
}

async function attempt(platform: Platform, notification: Notification, delivery: Delivery): Promise<Delivery> {
  if (!isPending(delivery)) return delivery;
  const { channel } = delivery;
  const fault = await SENDERS[channel](platform, notification);
  const tried = { channel, attempts: delivery.attempts + 1, triedAt: platform.clock.now() };
  if (!fault) return { ...tried, state: 'delivered' };
  const { id, type } = notification.incident;
  // Whoever sent a test has seen it fail, and does not want it hours later.
  const isLast = type === 'test' || fault.code === 'deleted' || tried.triedAt - notification.madeAt >= GIVE_UP_AFTER_MS;
  const fields = { id, type, channel, cause: wordDeliveryFault(fault) };
  platform.log.warn(isLast ? 'a notification is given up' : 'a notification will be sent again', fields);
  return { ...tried, state: isLast ? 'failed' : 'pending', fault };
}

/** Tries each channel that has yet to take a notification, and puts its row back in the outbox if one still has not. */
export async function deliver(platform: Platform, unsent: Unsent, notification: Notification): Promise<void> {
  const deliveries = await Promise.all(notification.deliveries.map((each) => attempt(platform, notification, each)));
  const failures = Math.max(0, ...deliveries.filter(isPending).map(({ attempts }) => attempts));
  const pauseMs = Math.min(MAX_RETRY_MS, FIRST_RETRY_MS * 3 ** (failures - 1));
  const nextTryAt = failures > 0 ? Math.floor(Math.max(platform.clock.now(), unsent.dueAt)) + pauseMs : undefined;
  await write(platform, [
    putNotification(notification, revised(platform, notification, { deliveries, nextTryAt })),
    deleteUnsent(unsent),
    ...(nextTryAt === undefined ? [] : [putUnsent(unsent.incident, nextTryAt)]),
  ]);
}
