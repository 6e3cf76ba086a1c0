import type { Actor } from '../../model/audit.ts';
import { type Deployment, isActive } from '../../model/deployment.ts';
import type { Head, Submission } from '../../model/head.ts';
import type { Job } from '../../model/job.ts';
import { isBatchType, isParent } from '../../model/job-kind.ts';
import type { Platform } from '../../platform/platform.ts';
import { advance, putHead } from '../../store/heads.ts';
import { getCurrentDeployment } from '../../store/job-rows.ts';
import { getSubmission, putSubmission } from '../../store/specs.ts';
import { type JobProposal, proposeVersion, withEvaluation } from './new-version.ts';

/** What becomes of a submission of the job that is already there. */

export type SubmitOutcome = 'new-version' | 'forced' | 'retry' | 'new-text' | 'unchanged';

export interface Submitted {
  outcome: SubmitOutcome;
  /** The job is batch work that has ended at this version, so nothing runs. */
  finished?: boolean;
}

/** Whether the same job gets a new version, and so a new try: it is stopped, its rollout failed, or it has died. */
export function needsRerun(head: Head, job: Job, deployment: Deployment | undefined): boolean {
  const died = head.status === 'dead' && !isBatchType(head.type) && job.TaskGroups.some((group) => group.Count > 0);
  return head.stop || deployment?.status === 'failed' || died;
}

/** A job's JSON, as from `job inspect`, says nothing that the job does not, so it never displaces a file. */
function isWorthKeeping(submitted: Submission, stored: Submission | undefined): boolean {
  if (!stored) return true;
  if (submitted.format === 'json' && stored.format !== 'json') return false;
  const inputs = (each: Submission) => JSON.stringify([each.source, each.variables, each.variableFlags.toSorted()]);
  return stored.scaled !== submitted.scaled || inputs(submitted) !== inputs(stored);
}

/**
 * Proposes what an unchanged job asks for: a new try if the last has ended badly, and otherwise only an evaluation to
 * watch. Text that differs, as in its comments, replaces the version's own.
 */
export async function proposeResubmission(
  platform: Platform,
  { head: read, job }: { head: Head; job: Job },
  submitted: Submission | undefined,
  author?: Actor,
  force = false,
): Promise<JobProposal & Submitted> {
  const [deployment, stored] = await Promise.all([getCurrentDeployment(platform, read), getSubmission(platform, read)]);
  const text = submitted && isWorthKeeping(submitted, stored) ? submitted : undefined;
  const trigger = 'job-register';
  if (force || needsRerun(read, job, deployment)) {
    const origin = { code: 'rerun', from: read.version } as const;
    const submission = text ?? stored;
    const proposal = await proposeVersion(platform, read, job, { trigger, submission, origin, author, force });
    return { ...proposal, outcome: read.stop ? 'new-version' : force ? 'forced' : 'retry' };
  }
  if (isParent(job) && !text) return { head: read, operations: [], outcome: 'unchanged' };

  const head = advance(read, platform.clock.now());
  // The index moves with an edit of the text, so that `EnforceIndex` keeps a second editor from undoing it.
  if (text && stored && text.source !== stored.source) head.jobModifyIndex = head.modifyIndex;
  const deploymentId = deployment && isActive(deployment) ? deployment.id : undefined;
  const proposal: JobProposal = isParent(job)
    ? { head, operations: [putHead(read, head)] }
    : withEvaluation(platform, read, head, { trigger, deploymentId });
  if (text) proposal.operations.push(await putSubmission(platform, head, text));
  const finished = isBatchType(head.type) && head.status === 'dead';
  return { ...proposal, outcome: text ? 'new-text' : 'unchanged', finished };
}
