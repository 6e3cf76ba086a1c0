import { type Incident, incidentOf } from '../../model/incident.ts';
import type { Platform } from '../../platform/platform.ts';
import type { Operation } from '../../platform/table.ts';
import { indexesAfter } from '../../store/core/registry.ts';
import { allowances } from '../../store/notifications.ts';
import { putUnsent } from '../../store/outbox.ts';

/**
 * Bounds how often people are told. In each period a type of incident has an allowance, of which one job can use only a
 * part, so that it hides no other. The rest are folded into one summary, which is sent as the period ends.
 */
export const ALLOWANCE = { periodMs: 15 * 60_000, perType: 10, perSubject: 3 };
const NAMES_IN_SUMMARY = 20;

/** A launch counts as the job that launched it. */
function subjectOf(incident: Incident): string | undefined {
  if ('jobId' in incident) return `${incident.namespace}/${incident.parentId ?? incident.jobId}`;
  return incident.type === 'node.down' ? incident.nodeName : undefined;
}

/** Whether an incident is folded, and the writes that count it, which must go with the making of its notification. */
export async function charge(
  platform: Platform,
  incident: Incident,
): Promise<{ folded: boolean; operations: Operation[] }> {
  const { type } = incident;
  const subject = subjectOf(incident);
  if (subject === undefined) return { folded: false, operations: [] };
  const now = platform.clock.now();
  const read = await allowances.get(platform, type);
  const fresh = { type, until: Math.floor(now) + ALLOWANCE.periodMs, sent: [], folded: 0, names: [] };
  const used = { ...(read && read.until > now ? read : fresh), ...indexesAfter(platform, read) };
  const ofSubject = used.sent.filter((each) => each === subject);
  if (used.sent.length < ALLOWANCE.perType && ofSubject.length < ALLOWANCE.perSubject)
    return { folded: false, operations: [allowances.put(read, { ...used, sent: [...used.sent, subject] })] };

  const [count, names] = [used.folded + 1, [...new Set([...used.names, subject])].slice(0, NAMES_IN_SUMMARY)];
  // A period's summary keeps its ID as it grows, so each fold writes over the last.
  const summary = incidentOf(used.until, { type: 'summary', of: type, count, names }, type);
  return { folded: true, operations: [allowances.put(read, { ...used, folded: count, names }), putUnsent(summary)] };
}
