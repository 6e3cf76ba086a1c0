import { z } from 'zod';
import { idsAt } from '../model/incident.ts';
import { Notification, Webhook } from '../model/notification.ts';
import type { Platform } from '../platform/platform.ts';
import type { Key, Operation } from '../platform/table.ts';
import { collect, get, iterate } from './core/access.ts';
import { equals, isNew, packedRecord } from './core/record.ts';
import { registry } from './core/registry.ts';

/** Only the courier writes notifications, so one partition holds them all, in order of time. */
const PARTITION = 'notifications';
const PAGE_ROWS = 100;

export const notificationRecord = packedRecord('notification', Notification);
const notificationKey = (id: string): Key => ({ pk: PARTITION, sk: id });

export const getNotification = (platform: Platform, id: string) =>
  get(platform, notificationRecord, notificationKey(id));

export const putNotification = (read: Notification | undefined, next: Notification): Operation => ({
  kind: 'put',
  item: notificationRecord.item(notificationKey(next.incident.id), next, { modifyIndex: next.modifyIndex }),
  conditions: [
    read ? equals('the notification is as read', 'modifyIndex', read.modifyIndex) : isNew('one for an incident'),
  ],
});

/** The notifications whose IDs lie between two texts, newest first. */
export async function* listNotifications(platform: Platform, from: string, to?: string): AsyncGenerator<Notification> {
  if (to !== undefined && to < from) return;
  const query = { partition: PARTITION, range: { from, to }, descending: true, limit: PAGE_ROWS };
  for await (const item of iterate(platform, query)) yield notificationRecord.read(item);
}

export async function deleteNotifications(platform: Platform, before: number, limit: number): Promise<Operation[]> {
  const old = await collect(iterate(platform, { partition: PARTITION, range: { to: idsAt(before) }, limit }), limit);
  return old.map(({ pk, sk }) => ({ kind: 'delete', key: { pk, sk } }));
}

/** What one type of incident has used of its allowance, in the period that ends at `until`. */
const Allowance = z.object({
  type: z.string(),
  until: z.number(),
  /** The job or node of each incident that was sent. */
  sent: z.array(z.string()),
  folded: z.int(),
  /** The first few jobs or nodes of those that were folded. */
  names: z.array(z.string()),
  createIndex: z.int(),
  modifyIndex: z.int(),
});
export type Allowance = z.infer<typeof Allowance>;

export const allowances = registry('allowance', Allowance, ({ type }) => type);

const WEBHOOK = 'cluster';
const webhooks = registry('webhook', Webhook, () => WEBHOOK);

export const getWebhook = (platform: Platform): Promise<Webhook | undefined> => webhooks.get(platform, WEBHOOK);
export const { put: putWebhook, delete: deleteWebhook } = webhooks;
