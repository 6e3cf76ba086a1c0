import { isParent } from '../../../model/job-kind.ts';
import { readChildren } from '../../../store/children.ts';
import { counted, some } from '../../../wording/text.ts';
import type { Finder } from '../finding.ts';
import { command } from '../phrases.ts';

/** A periodic or parameterized job runs nothing itself. That is told once, under the first group. */
export const launches: Finder = async ({ platform, group, view: { head, job } }) => {
  if (!isParent(job) || group !== job.TaskGroups[0]) return [];
  const pending = (await readChildren(platform, head)).flatMap(({ jobId, status }) =>
    status === 'pending' ? jobId : [],
  );
  const [first] = pending;
  if (first === undefined) return [];
  const summary = `Job "${head.jobId}" has launched ${counted(pending.length, 'job')} that ${pending.length > 1 ? 'are' : 'is'} still waiting: ${some(pending)}.`;
  return [{ kind: 'launches', summary, fix: `Ask ${command(head, 'why', first)}.` }];
};
