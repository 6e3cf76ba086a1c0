import type { Incident } from '../../../model/incident.ts';
import type { Delivery, Notification } from '../../../model/notification.ts';
import { wordDeliveryFault, wordIncident } from '../../../wording/incidents.ts';
import { isAbout, mayRead, readNotifications } from '../../notifications/read.ts';
import { eventKey, type Happening, type Inquiry } from './happening.ts';
import { downfallKey } from './nodes.ts';

const CHANNELS = { eventbridge: 'EventBridge', webhook: 'the webhook' };

function wordDelivery({ channel, state, fault }: Delivery): string {
  if (state === 'delivered') return `Sent to ${CHANNELS[channel]}.`;
  const why = fault ? `: ${wordDeliveryFault(fault)}` : '';
  return `${state === 'failed' ? 'Never' : 'Not yet'} delivered to ${CHANNELS[channel]}${why}.`;
}

function eventOf(incident: Incident): string | undefined {
  if (incident.type === 'deployment.failed') return eventKey('deployment', incident.deploymentId);
  if (incident.type === 'launch.failed') return eventKey('launch', incident.namespace, incident.jobId);
  return incident.type === 'node.down' ? downfallKey(incident.nodeId, incident.at) : undefined;
}

function happeningOf({ incident, account, deliveries }: Notification): Happening {
  const { id, at, type } = incident;
  return {
    ...{ id: `notification/${id}`, at, kind: 'notification', outcome: type === 'test' ? undefined : 'bad' },
    summary: type === 'test' ? 'A test notification was made' : wordIncident(incident).replace(/\.$/, ''),
    details: [account?.summary ?? '', deliveries.map(wordDelivery).join(' ')].filter(Boolean),
    // An incident's fields have the names that a happening's links do.
    about: type === 'test' || type === 'summary' ? {} : incident,
    tells: eventOf(incident),
  };
}

export async function* notifications({ platform, permissions, until, job }: Inquiry) {
  for await (const each of readNotifications(platform, { until })) {
    const isShown = mayRead(permissions, each) && (!job || isAbout(each, job));
    yield { at: each.incident.at, happening: isShown ? happeningOf(each) : undefined };
  }
}
