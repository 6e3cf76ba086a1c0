import { Permissions } from '../../model/acl.ts';
import type { JobRef } from '../../model/head.ts';
import type { Incident } from '../../model/incident.ts';
import type { Account } from '../../model/notification.ts';
import type { Platform } from '../../platform/platform.ts';
import { getHead } from '../../store/heads.ts';
import { readJobView } from '../jobs/job-view.ts';
import { explainDownNode } from '../why/down-node.ts';
import { DEPTHS } from '../why/evidence.ts';
import { explainJob } from '../why/explain.ts';
import type { Finding } from '../why/finding.ts';
import { unscheduledFinding } from '../why/findings/unscheduled.ts';

/** With these, an event stays far below EventBridge's limit, whatever its job holds. */
const MAX_FINDINGS = 5;
const MAX_DETAILS = 5;
const MAX_CHARACTERS = 1000;

const cut = (text: string): string =>
  text.length > MAX_CHARACTERS ? `${text.slice(0, MAX_CHARACTERS).replace(/[\ud800-\udbff]$/, '')}…` : text;

const accountFrom = (summary: string, findings: readonly Finding[]): Account => ({
  summary: cut(summary),
  findings: findings.slice(0, MAX_FINDINGS).map(({ kind, summary, details = [], fix }) => ({
    kind,
    summary: cut(summary),
    details: details.slice(0, MAX_DETAILS).map(cut),
    fix: fix && cut(fix),
  })),
});

/** An account says no more than a reader of the job may know, since that is who may read it again. */
const readerOf = (namespace: string): Permissions =>
  new Permissions([
    {
      namespaces: [{ pattern: namespace, capabilities: ['read-job'], variables: [] }],
      pools: [],
      hostVolumes: [],
      areas: [],
    },
  ]);

async function ofJob(platform: Platform, ref: JobRef): Promise<Account | undefined> {
  const view = await readJobView(platform, ref);
  if (!view) return undefined;
  const { summary, chief, groups } = await explainJob(platform, view, readerOf(ref.namespace), DEPTHS.notification);
  return accountFrom(summary, [...new Set([...(chief ? [chief] : []), ...groups.flatMap((each) => each.findings)])]);
}

/** A job that takes its scheduler down could take this worker down too, so its body is not read. */
async function ofJobSetAside(platform: Platform, ref: JobRef): Promise<Account | undefined> {
  const head = await getHead(platform, ref);
  const finding = head && (await unscheduledFinding(platform, head));
  return finding && accountFrom(finding.summary, [finding]);
}

/** What `why` says of an incident's job or node. Nothing if that is gone, or if the incident has neither. */
export async function accountOf(platform: Platform, incident: Incident): Promise<Account | undefined> {
  if (incident.type === 'node.down') {
    const finding = await explainDownNode(platform, incident.nodeId);
    return finding && accountFrom(finding.summary, [finding]);
  }
  if (!('jobId' in incident)) return undefined;
  const ref = { namespace: incident.namespace, jobId: incident.jobId };
  return incident.type === 'job.set-aside' ? ofJobSetAside(platform, ref) : ofJob(platform, ref);
}
