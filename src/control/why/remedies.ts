import type { Job, TaskGroup } from '../../model/job.ts';
import { isSystemType } from '../../model/job-kind.ts';
import type { Evidence } from './finding.ts';
import { sentence } from './phrases.ts';

/** A change to the job that might make it fit. */
export interface Remedy {
  /** The change as an order, such as "lower the count to 2". */
  wording: string;
  job: Job;
}

export const withGroup = ({ view: { job }, group }: Evidence, patch: Partial<TaskGroup>): Job => ({
  ...job,
  TaskGroups: job.TaskGroups.map((each) => (each.Name === group.Name ? { ...each, ...patch } : each)),
});

export function lowerCount(evidence: Evidence): Remedy[] {
  const { group, unplaced, view } = evidence;
  const waiting = unplaced?.asks.filter(({ reason }) => reason === 'place').length ?? 0;
  const Count = unplaced?.trial?.size ?? group.Count - waiting;
  if (isSystemType(view.head.type) || Count < 1 || Count === group.Count) return [];
  return [{ wording: `lower the count of group "${group.Name}" to ${Count}`, job: withGroup(evidence, { Count }) }];
}

/** Offers only the remedies that a dry run bears out. `otherwise` is advice that makes no such claim. */
export async function prescribe(evidence: Evidence, remedies: Remedy[], otherwise: string): Promise<string> {
  const proven: string[] = [];
  for (const { wording, job } of remedies) if (await evidence.fits(job)) proven.push(wording);
  if (proven.length === 0) return sentence(otherwise);
  const proof = `a dry run shows that ${proven.length > 1 ? 'either' : 'this'} would fit`;
  return `${sentence(`${proven.join(', or ')}: ${proof}`)} Or ${otherwise}.`;
}
