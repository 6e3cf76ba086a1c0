import { WebhookTarget } from '../../../model/notification.ts';
import { getWebhook } from '../../../store/notifications.ts';
import { checkUrl, setWebhook, targetOf } from '../../notifications/webhook.ts';
import { compare, ifLost, noting } from '../compare.ts';
import type { Kind } from '../kind.ts';

export const WEBHOOK: Kind<WebhookTarget> = {
  name: 'webhook',
  records: ['webhook'],
  schema: WebhookTarget,
  nameOf: () => 'settings',
  list: (platform) => [
    { at: '', read: () => getWebhook(platform).then((found) => found && targetOf(platform, found)) },
  ],
  async judge({ operator, platform }, value) {
    checkUrl(platform, value.url);
    const stored = await getWebhook(platform);
    const here = stored && { ...stored, ...(await targetOf(platform, stored).catch(ifLost({ url: '', secret: '' }))) };
    const judged = compare(WebhookTarget, here, value, () => setWebhook(operator, value));
    // The rest of the address may be a credential.
    return noting(judged, 'write' in judged && `this cluster's notifications will go to ${new URL(value.url).host}`);
  },
};
