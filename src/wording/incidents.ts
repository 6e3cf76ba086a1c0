import type { Incident, IncidentType } from '../model/incident.ts';
import { DEFAULT_NAMESPACE } from '../model/namespace.ts';
import type { Account, DeliveryFault } from '../model/notification.ts';
import { counted } from './text.ts';

/** The `detail-type` of each incident on EventBridge. Users' rules match these, so they never change. */
export const DETAIL_TYPES: Record<IncidentType, string> = {
  'deployment.failed': 'Deployment Failed',
  'launch.failed': 'Launch Failed',
  'launch.missed': 'Launch Missed',
  'job.crash-loop': 'Crash Loop',
  'job.blocked': 'Job Blocked',
  'job.set-aside': 'Job Set Aside',
  'roll.halted': 'Roll Halted',
  'node.down': 'Node Down',
  summary: 'Incident Summary',
  test: 'Test',
};

const iso = (at: number): string => new Date(at).toISOString();

const named = ({ namespace, jobId }: { namespace: string; jobId: string }): string =>
  `"${jobId}"${namespace === DEFAULT_NAMESPACE ? '' : ` in namespace "${namespace}"`}`;

/** What has happened, in one sentence. */
export function wordIncident(incident: Incident): string {
  switch (incident.type) {
    case 'deployment.failed': {
      const back = incident.revertTo === undefined ? '' : `, and is rolled back to version ${incident.revertTo}`;
      return `The deployment of version ${incident.version} of job ${named(incident)} failed${back}.`;
    }
    case 'launch.failed':
      return `Launch ${named(incident)} failed.`;
    case 'launch.missed': {
      const which = {
        overlap: 'the last one was still running',
        late: 'a later one was due by then',
        'queue-full': 'its queue was full',
      }[incident.cause];
      return `Job ${named(incident)} missed its launch of ${iso(incident.dueAt).replace('.000', '')}: ${which}.`;
    }
    case 'job.crash-loop':
      return `Job ${named(incident)} keeps crashing.`;
    case 'job.blocked':
      return `Job ${named(incident)} has been blocked for ${counted(Math.round((incident.at - incident.since) / 60_000), 'minute')}.`;
    case 'job.set-aside':
      return `Job ${named(incident)} is set aside, and is not being scheduled.`;
    case 'roll.halted':
      return `The restarts of job ${named(incident)} for a changed template or secret have halted.`;
    case 'node.down':
      return `Node ${incident.nodeName} is down.`;
    case 'summary':
      return `${counted(incident.count, 'more incident')} of type ${incident.of}, not sent one by one: ${incident.names.join(', ')}.`;
    case 'test':
      return 'This is a test.';
  }
}

export function wordDeliveryFault(fault: DeliveryFault): string {
  switch (fault.code) {
    case 'status':
      return `it answered ${fault.status}${Math.floor(fault.status / 100) === 3 ? ', and no redirect is followed' : ''}`;
    case 'timeout':
      return 'it did not answer in time';
    case 'unreachable':
      return `it cannot be reached (${fault.reason})`;
    case 'refused':
      return `it refused the event (${fault.reason})`;
    case 'undecryptable':
      return 'its address cannot be decrypted';
    case 'deleted':
      return 'it was deleted';
  }
}

/** An incident as it leaves the cluster: an event's `detail`, and a webhook's `data`. */
export function detailOf(incident: Incident, account: Account | undefined, cluster: string) {
  const { at, ...facts } = incident;
  return {
    ...facts,
    ...('dueAt' in facts && { dueAt: iso(facts.dueAt) }),
    ...('since' in facts && { since: iso(facts.since) }),
    time: iso(at),
    cluster,
    title: wordIncident(incident),
    summary: account?.summary ?? '',
    findings: account?.findings ?? [],
  };
}
export type Detail = ReturnType<typeof detailOf>;

/** Slack reads these three as markup, with which a job's name could call a whole channel or hide a link. */
const escapedForSlack = (text: string): string =>
  text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');

/** A webhook's body. `text` lets a chat's incoming webhook show it as it is. */
export function webhookBody(data: Detail): string {
  const lines = [`[${data.cluster}] ${data.title}`, data.summary, data.findings.find(({ fix }) => fix)?.fix];
  const text = escapedForSlack(lines.filter(Boolean).join('\n'));
  return JSON.stringify({ type: data.type, timestamp: data.time, text, data });
}
