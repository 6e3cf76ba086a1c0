import { isLive, isUp } from '../../../model/allocation.ts';
import { isReady } from '../../../model/dependencies.ts';
import { isActive } from '../../../model/deployment.ts';
import { isBatchType } from '../../../model/job-kind.ts';
import { cutOffOf, isStarting, standingOf } from '../../../scheduler/dependencies.ts';
import { deleteDependant, putDependant, readDependants } from '../../../store/dependants.ts';
import { putPrompt } from '../../../store/prompts.ts';
import type { Closing, ClosingStep } from './closing-step.ts';

/**
 * A held job writes its row, and only then prompts the job that it waits for. That job's pass, now or when it is ready,
 * deletes the row and prompts the held one in one transaction. So whichever changes first, a prompt or a row remains.
 */

const MAX_WOKEN_PER_PASS = 500;
/** How soon an awaited service looks again at tasks that are coming up. */
const LOOK_AGAIN_MS = 5000;

const without = (names: readonly string[], others: readonly string[]) => names.filter((name) => !others.includes(name));
const isCausedBy = ({ state }: Closing, kind: 'awaited' | 'freed') => state.causes.some((each) => each.kind === kind);

export const noteCutOff: ClosingStep = ({ state: { job }, outcome: { allocations }, head }) => ({
  patch: { cutOff: head.stop ? undefined : cutOffOf({ head, job, allocations }) },
});

/** Keeps this job's rows among the dependants of others. */
export const tieToDependencies: ClosingStep = async (closing) => {
  const { platform, committer, state, head } = closing;
  const { names: named = [], waits: waited = [] } = head.ties ?? {};
  const waits = head.stop ? [] : (head.hold?.for ?? []);
  // A launch that has been freed has no next version to keep anything for.
  const names = head.purged || (head.parent && waits.length === 0) ? [] : state.job.After;
  const awaited = isCausedBy(closing, 'freed') ? waits : without(waits, waited);
  if (awaited.length > 0) {
    // A reader can see half of a transaction, so a prompt must not be in the same one as its row.
    await committer.include(awaited.map((name) => putDependant('waits', head, name)));
    await committer.flush();
  }
  const operations = [
    ...without(named, names).map((name) => deleteDependant('names', head, name)),
    ...without(names, named).map((name) => putDependant('names', head, name)),
    ...without(waited, waits).map((name) => deleteDependant('waits', head, name)),
    ...awaited.map((jobId) => putPrompt(platform, { ...head, jobId }, { kind: 'awaited' })),
  ];
  return { patch: { ties: names.length > 0 ? { names, waits } : undefined }, operations };
};

/** Wakes the jobs that are held for this one, once it is ready. */
export const wakeDependants: ClosingStep = async (closing) => {
  const { platform, committer, state, outcome, head, context } = closing;
  // Others may have waited for a job before it existed, which they cannot for a launch.
  if (!(head.awaited ?? !head.parent) && !isCausedBy(closing, 'awaited')) return {};
  const { allocations, deployment } = outcome;
  const standing = standingOf({ head, job: state.job, allocations, deployments: deployment ? [deployment] : [] });
  const waiting = await readDependants(platform, 'waits', head, isReady(standing) ? MAX_WOKEN_PER_PASS : 1);
  if (waiting.length === 0) return { patch: { awaited: false } };
  if (!isReady(standing)) {
    // Outside a deployment, a task that comes up prompts no pass.
    const isJudged = isBatchType(head.type) || head.hold !== undefined || (deployment && isActive(deployment));
    const looksAgain =
      !isJudged && allocations.filter(isLive).some((each) => !isUp(each) || isStarting(state.job, each));
    return { patch: { awaited: true }, wakeAt: looksAgain ? context.now + LOOK_AGAIN_MS : undefined };
  }
  for (const job of waiting)
    await committer.include([deleteDependant('waits', job, head.jobId), putPrompt(platform, job, { kind: 'freed' })]);
  const awaited = waiting.length === MAX_WOKEN_PER_PASS;
  return { patch: { awaited }, operations: awaited ? [putPrompt(platform, head, { kind: 'awaited' })] : [] };
};
