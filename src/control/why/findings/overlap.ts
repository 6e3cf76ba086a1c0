import { isPeriodic } from '../../../model/job-kind.ts';
import { unfinishedLaunch } from '../../jobs/launch.ts';
import type { Finder } from '../finding.ts';
import { command } from '../phrases.ts';

/** A launch that hangs silently stops all later ones of a job with `prohibit_overlap`. */
export const overlap: Finder = async ({ platform, group, view: { head, job } }) => {
  if (!isPeriodic(job) || !job.Periodic?.ProhibitOverlap || group !== job.TaskGroups[0]) return [];
  const jobId = (await unfinishedLaunch(platform, head))?.jobId;
  if (jobId === undefined) return [];
  const summary = `Until "${jobId}" ends, \`prohibit_overlap\` passes over every launch.`;
  return [{ kind: 'overlap', jobId, summary, fix: `Wait, or end it with ${command(head, 'job stop', jobId)}.` }];
};
