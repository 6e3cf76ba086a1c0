import { z } from 'zod';
import { Incident } from './incident.ts';
import { EncryptedSecret } from './keyring.ts';

export const NOTIFICATION_RETENTION_DAYS = 30;

/** The `source` of the cluster's events on EventBridge. */
export const EVENT_SOURCE = 'drover';

export const Channel = z.enum(['eventbridge', 'webhook']);
export type Channel = z.infer<typeof Channel>;

/** Why a try failed. It quotes neither the webhook's address nor anything that it sent. */
export const DeliveryFault = z.discriminatedUnion('code', [
  z.object({ code: z.literal('status'), status: z.int() }),
  z.object({ code: z.literal('timeout') }),
  /** `reason` is the system's or AWS's code, such as `ECONNREFUSED`. */
  z.object({ code: z.enum(['unreachable', 'refused']), reason: z.string() }),
  z.object({ code: z.enum(['undecryptable', 'deleted']) }),
]);
export type DeliveryFault = z.infer<typeof DeliveryFault>;

export const Delivery = z.object({
  channel: Channel,
  state: z.enum(['pending', 'delivered', 'failed']),
  attempts: z.int(),
  triedAt: z.number().optional(),
  fault: DeliveryFault.optional(),
});
export type Delivery = z.infer<typeof Delivery>;

/** What `why` said just after the incident. It is kept as sentences, since the records behind it go on changing. */
export const Account = z.object({
  summary: z.string(),
  findings: z.array(
    z.object({ kind: z.string(), summary: z.string(), details: z.array(z.string()), fix: z.string().optional() }),
  ),
});
export type Account = z.infer<typeof Account>;

/** An incident, and how far the telling of it has come. */
export const Notification = z.object({
  incident: Incident,
  account: Account.optional(),
  /** How many times the making of the account has been begun. */
  inquiries: z.int(),
  /** The incident was past the allowance, and is counted in a summary instead. It has no deliveries. */
  folded: z.boolean().optional(),
  deliveries: z.array(Delivery),
  /** When the notification was made, which after an outage is well after its incident. */
  madeAt: z.number(),
  nextTryAt: z.number().optional(),
  modifyIndex: z.int(),
});
export type Notification = z.infer<typeof Notification>;

/** Where a webhook is sent, and the key that signs it. An address is often a credential too, as Slack's are. */
export const WebhookTarget = z.object({ url: z.string(), secret: z.string() });
export type WebhookTarget = z.infer<typeof WebhookTarget>;

export const Webhook = z.object({
  /** A `WebhookTarget`, as JSON. */
  target: EncryptedSecret,
  createIndex: z.int(),
  modifyIndex: z.int(),
});
export type Webhook = z.infer<typeof Webhook>;
