import { isDormant } from '../../../model/dependencies.ts';
import type { Head } from '../../../model/head.ts';
import { isSystemType } from '../../../model/job-kind.ts';
import type { Operation } from '../../../platform/table.ts';
import { earliest } from '../../../scheduler/plan.ts';
import { unregisterSystemJob } from '../../../store/heads.ts';
import { deleteReports } from '../../../store/reports.ts';
import { deleteScalingEvents } from '../../../store/scaling-events.ts';
import { updateReservation } from '../gangs/reserving.ts';
import { updateBlocked } from './blocking.ts';
import type { Closing, ClosingStep } from './closing-step.ts';
import type { Committer } from './committer.ts';
import { noteCutOff, tieToDependencies, wakeDependants } from './dependencies.ts';
import { completeEvaluations, sweepEvaluations } from './evaluations.ts';
import { noticeIncidents } from './incidents.ts';
import { expireJob, launchPeriodic, updateStatus } from './job-life.ts';
import { recordRuns } from './runs.ts';
import { updateSeat } from './seats.ts';
import { storeSummary } from './summary.ts';
import { updateTimer } from './timer.ts';

/** A launch that has finished takes no more nodes, so it need not hear of each one that changes. */
const closeFinishedLaunch: ClosingStep = ({ head }) =>
  head.parent && isSystemType(head.type) && head.status === 'dead' && !head.launchOver
    ? { patch: { launchOver: true }, operations: [unregisterSystemJob(head)] }
    : {};

/** The steps run in order, and each sees the head as those before it have patched it. */
const STEPS: readonly ClosingStep[] = [
  sweepEvaluations,
  updateBlocked,
  updateReservation,
  completeEvaluations,
  updateStatus,
  updateSeat,
  noteCutOff,
  recordRuns,
  closeFinishedLaunch,
  noticeIncidents,
  wakeDependants,
  expireJob,
  tieToDependencies,
  launchPeriodic,
  storeSummary,
];

/** Makes the last commit of a pass, out of what each step contributes. */
export async function conclude(pass: Omit<Closing, 'head'>): Promise<void> {
  const { committer, state, outcome } = pass;
  const patch: Partial<Head> = {};
  const operations: Operation[] = [];
  let { wakeAt } = outcome;
  for (const step of STEPS) {
    const contribution = await step({ ...pass, head: { ...state.head, ...patch } });
    Object.assign(patch, contribution.patch);
    operations.push(...(contribution.operations ?? []));
    wakeAt = earliest([wakeAt, contribution.wakeAt]);
  }

  // Old evaluations can wait for the pass that frees the job.
  if (isDormant(state.head)) wakeAt = outcome.wakeAt;
  const nothingIsLeft = state.head.purged && outcome.bare && patch.sweepAt === undefined;
  if (nothingIsLeft) return forgetJob(committer, operations);
  const timer = updateTimer(
    state.head,
    state.causes.some((cause) => cause.kind === 'timer'),
    wakeAt,
  );
  await committer.include([...operations, ...timer.operations]);
  await committer.commit({ ...patch, timerAt: timer.timerAt });
}

/** Deletes the last rows of a purged job, and its head with them. */
async function forgetJob(committer: Committer, operations: Operation[]): Promise<void> {
  const { head, versions } = committer.state;
  for (const version of versions) await committer.take({ kind: 'forget', version });
  await committer.include([
    deleteScalingEvents(head),
    deleteReports(head),
    ...updateTimer(head, true, undefined).operations,
    ...operations,
  ]);
  await committer.commit('delete');
}
