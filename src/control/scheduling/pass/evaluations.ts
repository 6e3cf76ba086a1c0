import type { Evaluation, Trigger } from '../../../model/evaluation.ts';
import type { Cause } from '../../../model/prompt.ts';
import { nextIndex, timeOfIndex } from '../../../model/stamp.ts';
import type { Platform } from '../../../platform/platform.ts';
import { isForced, RETENTION_MS } from '../../../scheduler/garbage.ts';
import { addendumFor } from '../../../store/core/addenda.ts';
import { deleteEvaluation, listJobEvaluations, putEvaluation } from '../../../store/evaluations.ts';
import { newEvaluation } from '../../jobs/new-version.ts';
import { getEvaluations } from '../../jobs/reads.ts';
import { failuresOf } from '../failures.ts';
import { type Closing, type ClosingStep, type Contribution, deploymentIdOf } from './closing-step.ts';

const MAX_EVALUATIONS_PER_SWEEP = 2000;
/** So many go in a pass's last commit, with the blocked evaluation that they name. It must hold other rows too. */
const MAX_IN_LAST_COMMIT = 25;
/** Sweeps are this far apart, so that a busy job's evaluations go in batches. */
const MIN_SWEEP_GAP_MS = 10 * 60_000;

/** What an evaluation says triggered it, by precedence, for a pass with several causes. */
const TRIGGERS: [Cause['kind'], Trigger][] = [
  ['preempted', 'preemption'],
  ['node', 'node-update'],
  ['wake', 'queued-allocs'],
  ['quota', 'queued-allocs'],
  ['ended', 'alloc-failure'],
  ['health', 'deployment-watcher'],
];

/** Only the evaluations of these wait for a held version. The others are of the version in force. */
const STARTS_VERSION: readonly Trigger[] = ['job-register', 'job-scaling', 'periodic-job'];

export const hasEvaluation = (cause: Cause): cause is Extract<Cause, { kind: 'evaluation' }> =>
  cause.kind === 'evaluation' && !cause.deleted;

/** Only a write under the fence changes these, so they can be read at any time after the head. */
export const readAwaited = (platform: Platform, causes: readonly Cause[]): Promise<Evaluation[]> =>
  getEvaluations(
    platform,
    causes.flatMap((cause) => (cause.kind === 'evaluation' ? cause.evalId : [])),
  );

/** A pass that nobody waits for gets an evaluation of its own only if it did something. */
function evaluationsOf({ state: { head, causes }, context, awaited: read }: Closing, noteworthy: boolean) {
  const awaited = causes.filter(hasEvaluation);
  if (awaited.length > 0) {
    const stored = new Map(read.map((each) => [each.id, each]));
    const all = awaited.map(
      ({ evalId, trigger }) => stored.get(evalId) ?? newEvaluation(head, evalId, trigger, context.index),
    );
    return all.filter((evaluation) => evaluation.status === 'pending');
  }
  if (!noteworthy) return [];
  const [kind, trigger] = TRIGGERS.find(([each]) => causes.some((cause) => cause.kind === each)) ?? [];
  const cause = causes.find((each) => each.kind === kind);
  const nodeId = cause && 'nodeId' in cause ? cause.nodeId : undefined;
  return [{ ...newEvaluation(head, context.evalId, trigger ?? 'scheduled', context.index), nodeId }];
}

/** Marks the evaluations that prompted this pass complete, with what the plan left waiting. */
export const completeEvaluations: ClosingStep = async (closing) => {
  const { committer, state, outcome, context, head } = closing;
  const noteworthy = committer.acted || committer.acting || (head.blocked !== undefined && !state.head.blocked);
  const evaluations = evaluationsOf(closing, noteworthy);
  if (evaluations.length === 0) return {};
  const verdict = {
    failures: failuresOf(outcome.unplaced),
    blockedEval: head.blocked?.evalId,
  };
  const writes = evaluations.map((evaluation) => {
    const modifyIndex = nextIndex(evaluation.modifyIndex, context.now);
    const deploymentId = deploymentIdOf(closing) ?? evaluation.deploymentId;
    const heldFor = !head.stop && STARTS_VERSION.includes(evaluation.trigger) ? head.hold?.for : undefined;
    const put = putEvaluation({ ...evaluation, ...verdict, deploymentId, heldFor, status: 'complete', modifyIndex });
    const isNew = evaluation.createIndex === context.index;
    return [put, ...addendumFor(isNew ? [put] : [], modifyIndex)];
  });
  const operations = writes.splice(-MAX_IN_LAST_COMMIT).flat();
  for (const write of writes) await committer.include(write);
  return { ...nextSweep(head.sweepAt ?? context.now + RETENTION_MS), operations };
};

const nextSweep = (sweepAt: number | undefined): Contribution => ({ patch: { sweepAt }, wakeAt: sweepAt });

/** Deletes old evaluations when it is time to, and says when it next will be. */
export const sweepEvaluations: ClosingStep = async ({ platform, committer, state, head, context: { now } }) => {
  const forced = isForced(state);
  if (!forced && (head.sweepAt === undefined || head.sweepAt > now)) return nextSweep(head.sweepAt);
  // A forced sweep may miss what the index does not show yet, so the one that was due still takes place.
  let sweepAt = forced ? head.sweepAt : undefined;
  let swept = 0;
  const inHand = new Set(state.causes.flatMap((cause) => (cause.kind === 'evaluation' ? cause.evalId : [])));
  for await (const { id, status, createIndex } of listJobEvaluations(platform, head, 'oldest')) {
    const due = forced ? now : timeOfIndex(createIndex) + RETENTION_MS;
    if (due > now) return nextSweep(Math.max(due, now + MIN_SWEEP_GAP_MS));
    if (++swept > MAX_EVALUATIONS_PER_SWEEP) return nextSweep(now);
    if (status === 'pending' || status === 'blocked' || inHand.has(id)) sweepAt = now + RETENTION_MS;
    else await committer.include([deleteEvaluation(id)]);
  }
  return nextSweep(sweepAt);
};
