import { timeOfIndex } from '../../../model/stamp.ts';
import { getEvaluation } from '../../../store/evaluations.ts';
import { putRun } from '../../../store/runs.ts';
import { endedLaunch, unplacedOf } from '../../history/launch-runs.ts';
import type { ClosingStep } from './closing-step.ts';

/**
 * Records a launch in the commit that ends it, and any job's work that was given up while it waited for room. Both pass
 * the fence, so a pass that is repeated records nothing again.
 */
export const recordRuns: ClosingStep = async ({ platform, state, outcome, head, context: { now } }) => {
  const before = state.head;
  const ends = head.parent ? head.status === 'dead' && before.status !== 'dead' : before.blocked && head.stop;
  if (!ends) return {};
  const wait = before.blocked && head.stop ? await getEvaluation(platform, before.blocked.evalId) : undefined;
  const failures = wait?.failures ?? [];
  if (head.parent) {
    const present = outcome.allocations.filter(({ incarnation }) => incarnation === head.incarnation);
    const run = await endedLaunch(platform, { head, job: state.job, allocations: present }, failures);
    return { operations: [putRun(run)] };
  }
  const { namespace, jobId, version } = head;
  const unplaced = unplacedOf(failures);
  if (!wait || !unplaced) return {};
  const times = { createdAt: Math.floor(timeOfIndex(wait.createIndex)), endedAt: now };
  return {
    operations: [putRun({ kind: 'placement', namespace, jobId, version, status: 'unplaced', unplaced, ...times })],
  };
};
