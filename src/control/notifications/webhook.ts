import { createHmac, randomBytes } from 'node:crypto';
import { activeKey } from '../../model/keyring.ts';
import { type Webhook, WebhookTarget } from '../../model/notification.ts';
import type { Platform } from '../../platform/platform.ts';
import { indexesAfter } from '../../store/core/registry.ts';
import { deleteWebhook, getWebhook, putWebhook } from '../../store/notifications.ts';
import { commit, type Operator } from '../commit.ts';
import { ensureKeyring } from '../encryption/keyring.ts';
import { decryptSecret, encryptSecret, WEBHOOK_OWNER } from '../encryption/secrets.ts';
import { Rejection } from '../rejection.ts';

/** The cluster's one webhook, which is signed as the Standard Webhooks specification says. */

const SECRET_PREFIX = 'whsec_';
/** The lengths of key that the specification allows, and the one that is made. */
const KEY_BYTES = { least: 24, made: 32, most: 64 };
const MAX_URL_LENGTH = 2048;
const LOOPBACK = /^((.+\.)?localhost\.?|127(\.\d+){3}|0\.0\.0\.0|\[::1?\]|\[::ffff:7f[\da-f]{2}:[\da-f]+\])$/;
const PLAIN_HOSTS = ['localhost', '127.0.0.1', '[::1]'];

const keyOf = (secret: string): Buffer => Buffer.from(secret.slice(SECRET_PREFIX.length), 'base64');

export function signedHeaders(secret: string, id: string, now: number, body: string): Record<string, string> {
  const timestamp = String(Math.floor(now / 1000));
  const signature = createHmac('sha256', keyOf(secret)).update(`${id}.${timestamp}.${body}`).digest('base64');
  return { 'webhook-id': id, 'webhook-timestamp': timestamp, 'webhook-signature': `v1,${signature}` };
}

/** No refusal quotes the address, since errors are logged. */
export function checkUrl({ settings }: Platform, text: string): void {
  const refuse = (why: string) => new Rejection('invalid', `URL: ${why}`);
  if (text.length > MAX_URL_LENGTH) throw refuse(`it has over ${MAX_URL_LENGTH} characters`);
  if (!URL.canParse(text) || /\s/.test(text)) throw refuse('expected an address such as https://example.com/hook');
  const { protocol, hostname, username, password } = new URL(text);
  if (settings.platform === 'aws' && LOOPBACK.test(hostname))
    throw refuse("on AWS, loopback is the function's own runtime, and not your machine");
  if (protocol !== 'https:' && !(protocol === 'http:' && PLAIN_HOSTS.includes(hostname)))
    throw refuse('expected https://, or http:// on loopback beside "drover dev"');
  try {
    decodeURIComponent(username + password);
  } catch {
    throw refuse('a % in its user name or password must be written %25');
  }
}

function checkSecret(secret: string): void {
  const key = keyOf(secret);
  const isExact = secret === SECRET_PREFIX + key.toString('base64');
  if (isExact && key.length >= KEY_BYTES.least && key.length <= KEY_BYTES.most) return;
  const expected = `${SECRET_PREFIX} and then ${KEY_BYTES.least} to ${KEY_BYTES.most} bytes in base64`;
  throw new Rejection('invalid', `Secret: expected ${expected}. Leave it out to have one made`);
}

export const targetOf = async (platform: Platform, { target }: Webhook): Promise<WebhookTarget> =>
  WebhookTarget.parse(JSON.parse(await decryptSecret(platform, WEBHOOK_OWNER, target)));

export async function requireWebhook(platform: Platform): Promise<Webhook> {
  const webhook = await getWebhook(platform);
  if (!webhook) throw new Rejection('notFound', 'the cluster has no webhook');
  return webhook;
}

/** Sets the webhook, with a new secret unless one is given. Deliveries that are pending go to it at their next try. */
export async function setWebhook(operator: Operator, given: { url: string; secret?: string }) {
  const { platform } = operator;
  const { url, secret = SECRET_PREFIX + randomBytes(KEY_BYTES.made).toString('base64') } = given;
  checkUrl(platform, url);
  checkSecret(secret);
  return commit(operator, { code: 'webhook.set' }, async () => {
    const [read, keyring] = await Promise.all([getWebhook(platform), ensureKeyring(platform)]);
    const target = await encryptSecret(platform, activeKey(keyring), WEBHOOK_OWNER, JSON.stringify({ url, secret }));
    const webhook = { target, ...indexesAfter(platform, read) };
    return { operations: [putWebhook(read, webhook)], result: { webhook, secret } };
  });
}

export const removeWebhook = (operator: Operator): Promise<void> =>
  commit(operator, { code: 'webhook.delete' }, async () => ({
    operations: [deleteWebhook(await requireWebhook(operator.platform))],
    result: undefined,
  }));
