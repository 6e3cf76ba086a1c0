import { type Channel, type DeliveryFault, EVENT_SOURCE, type Notification } from '../../model/notification.ts';
import type { Platform } from '../../platform/platform.ts';
import { getWebhook } from '../../store/notifications.ts';
import { DETAIL_TYPES, detailOf, webhookBody } from '../../wording/incidents.ts';
import { Rejection } from '../rejection.ts';
import { signedHeaders, targetOf } from './webhook.ts';

/** Tries once to deliver a notification. Gives nothing if it was taken. */
type Sender = (platform: Platform, notification: Notification) => Promise<DeliveryFault | undefined>;

const detailIn = ({ settings }: Platform, { incident, account }: Notification) =>
  detailOf(incident, account, settings.clusterName ?? 'dev');

const toBus: Sender = async (platform, notification) => {
  const { type, at } = notification.incident;
  const detail = JSON.stringify(detailIn(platform, notification));
  const [reason] = await platform.bus.put([{ source: EVENT_SOURCE, detailType: DETAIL_TYPES[type], detail, at }]);
  return reason === undefined ? undefined : { code: 'refused', reason };
};

const toWebhook: Sender = async (platform, notification) => {
  const webhook = await getWebhook(platform);
  if (!webhook) return { code: 'deleted' };
  const target = await targetOf(platform, webhook).catch((error: unknown) => {
    if (!(error instanceof Rejection)) throw error;
  });
  if (!target) return { code: 'undecryptable' };
  const body = webhookBody(detailIn(platform, notification));
  const headers = signedHeaders(target.secret, notification.incident.id, platform.clock.now(), body);
  const outcome = await platform.postWebhook({ url: target.url, headers, body });
  if ('status' in outcome) return Math.floor(outcome.status / 100) === 2 ? undefined : { code: 'status', ...outcome };
  return outcome.error === 'timeout' ? { code: 'timeout' } : { code: 'unreachable', reason: outcome.error };
};

export const SENDERS: Record<Channel, Sender> = { eventbridge: toBus, webhook: toWebhook };

/** The channels on which a new notification is sent. */
export const openChannels = async (platform: Platform): Promise<Channel[]> =>
  (await getWebhook(platform)) ? ['eventbridge', 'webhook'] : ['eventbridge'];
