import { z } from 'zod';
import { isAbout, mayRead, readNotification, readNotifications } from '../../control/notifications/read.ts';
import { recordTest } from '../../control/notifications/test-incident.ts';
import { removeWebhook, requireWebhook, setWebhook, targetOf } from '../../control/notifications/webhook.ts';
import { Rejection } from '../../control/rejection.ts';
import { INCIDENT_ID } from '../../model/incident.ts';
import type { Notification, Webhook } from '../../model/notification.ts';
import { timeOfIndex } from '../../model/stamp.ts';
import type { Sent } from '../../wire/fields.ts';
import type * as wire from '../../wire/notification.ts';
import { wordDeliveryFault, wordIncident } from '../../wording/incidents.ts';
import { bodyOf, fields, invalid, keyName, queryFlag, queryOf, words } from '../input.ts';
import { page, spanOf } from '../page.ts';
import { INDEX_HEADER, json } from '../reply.ts';
import { inArea, MANAGEMENT, type Requirement } from '../requirements.ts';
import { ALL_NAMESPACES, type Call, route } from '../route.ts';

const time = z.iso
  .datetime({ offset: true, error: 'expected a time such as 2026-01-31T09:00:00Z' })
  .transform(Date.parse)
  .optional();
const Query = z.object({ since: time, until: time, job: keyName.optional(), undelivered: queryFlag });
const Settings = fields({ URL: z.string('it is missing'), Secret: words });

/** Each notification is then judged by its own job or node. */
const READER: Requirement = {
  name: 'read-job, node:read or operator:read',
  scope: 'cluster',
  allows: (held) =>
    held.onSomeJob(undefined, 'read-job') || held.inArea('node', 'read') || held.inArea('operator', 'read'),
};

const iso = (at: number | undefined) => (at === undefined ? undefined : new Date(at).toISOString());

export const notificationShape = ({ incident, account, folded, deliveries, nextTryAt }: Notification) =>
  ({
    ID: incident.id,
    Time: iso(incident.at),
    Type: incident.type,
    Title: wordIncident(incident),
    ...{ Namespace: '', JobID: '', ParentID: '', NodeID: '' },
    ...('jobId' in incident && {
      Namespace: incident.namespace,
      JobID: incident.jobId,
      ParentID: incident.parentId ?? '',
    }),
    ...('nodeId' in incident && { NodeID: incident.nodeId }),
    Summary: account?.summary ?? '',
    Findings: (account?.findings ?? []).map(({ kind, summary, details, fix }) => ({
      ...{ Kind: kind, Summary: summary },
      ...{ Details: details, Fix: fix },
    })),
    Folded: folded ?? false,
    Deliveries: deliveries.map(({ channel, state, attempts, triedAt, fault }) => ({
      ...{ Channel: channel, State: state, Attempts: attempts },
      ...{ LastAttempt: iso(triedAt), Error: fault && wordDeliveryFault(fault) },
    })),
    NextAttempt: iso(nextTryAt),
  }) satisfies Sent<typeof wire.Notification>;

/** The path and the query of an address are never shown, since they are often its credential. */
const webhookShape = ({ modifyIndex }: Webhook, url: string, Secret?: string) =>
  ({ Origin: new URL(url).origin, Secret, ModifyTime: iso(timeOfIndex(modifyIndex)) }) satisfies Sent<
    typeof wire.Webhook
  >;

async function list(call: Call) {
  const { since, until, job, undelivered } = queryOf(call.request, Query);
  const { from } = spanOf(call);
  if (from && !INCIDENT_ID.test(from)) throw invalid('next_token: not a token of this list');
  const asked = call.request.query.get('namespace') || ALL_NAMESPACES;
  const isAsked = (each: Notification) => {
    const { incident, deliveries } = each;
    if (undelivered && !deliveries.some(({ fault }) => fault)) return false;
    if (!('jobId' in incident)) return job === undefined;
    const { namespace } = incident;
    return [ALL_NAMESPACES, namespace].includes(asked) && (!job || isAbout(each, { namespace, jobId: job }));
  };
  const reply = await page(call, readNotifications(call.platform, { since, until, upTo: from || undefined }), {
    token: ({ incident }) => incident.id,
    row: (each) => (mayRead(call.permissions, each) && isAsked(each) ? notificationShape(each) : undefined),
  });
  // With no index, no query blocks. The list has no revision, so each look would read all of it again.
  delete reply.headers[INDEX_HEADER];
  return reply;
}

export const NOTIFICATIONS = [
  route('GET /drover/v1/notifications', READER, list),

  route('GET /drover/v1/notification/:id', READER, async ({ platform, permissions, id }) => {
    const found = INCIDENT_ID.test(id) ? await readNotification(platform, id) : undefined;
    if (!found || !mayRead(permissions, found)) throw new Rejection('notFound', 'notification not found');
    return json(notificationShape(found));
  }),

  route('PUT /drover/v1/notifications/test', inArea('operator', 'write'), async (call) =>
    json({ ID: (await recordTest(call)).id } satisfies Sent<typeof wire.TestSent>),
  ),

  // The webhook hears of every namespace, and has the control plane call an address, so no policy can grant it.
  route('GET /drover/v1/webhook', MANAGEMENT, async ({ platform }) => {
    const webhook = await requireWebhook(platform);
    return json(webhookShape(webhook, (await targetOf(platform, webhook)).url));
  }),

  route('PUT /drover/v1/webhook', MANAGEMENT, async (call) => {
    const { URL: url, Secret: given } = bodyOf(call.request, Settings);
    const { webhook, secret } = await setWebhook(call, { url, secret: given || undefined });
    return json(webhookShape(webhook, url, given ? undefined : secret));
  }),

  route('DELETE /drover/v1/webhook', MANAGEMENT, async (call) => {
    await removeWebhook(call);
    return json({});
  }),
];
