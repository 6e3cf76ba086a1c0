import { isBatchType, isPeriodic, isSystemType } from '../../../model/job-kind.ts';
import { jobStatus } from '../../../model/job-status.ts';
import { latestLaunch, nextLaunch } from '../../../model/periodic.ts';
import { isForced, RETENTION_MS } from '../../../scheduler/garbage.ts';
import { unregisterSystemJob } from '../../../store/heads.ts';
import { putPrompt } from '../../../store/prompts.ts';
import { proposeLaunch } from '../../jobs/launch.ts';
import type { ClosingStep } from './closing-step.ts';
export const updateStatus: ClosingStep = ({ state, outcome, head, context }) => {
  const present = outcome.allocations.filter((allocation) => allocation.incarnation === head.incarnation);
  const status = jobStatus(head, state.job, present, false);
  return { patch: { status, statusAt: status === head.status ? head.statusAt : context.now } };
};

/** Purges a job that has been dead for long enough. A service that was never stopped stays, to be looked at and run again. */
export const expireJob: ClosingStep = ({ platform, state, head, context: { now } }) => {
  if (head.purged || head.status !== 'dead' || !(head.stop || isBatchType(head.type))) return {};
  const expiresAt = isForced(state) ? now : head.statusAt + RETENTION_MS;
  if (expiresAt > now) return { wakeAt: expiresAt };
  const operations = [putPrompt(platform, head, { kind: isForced(state) ? 'collect' : 'again' })];
  if (isSystemType(head.type)) operations.push(unregisterSystemJob(head));
  return { patch: { stop: true, purged: true }, operations };
};

/** Launches a periodic job's child if one is due, and asks to be woken for the next. */
export const launchPeriodic: ClosingStep = async ({ platform, state: { job }, head, context: { now } }) => {
  if (head.stop || !isPeriodic(job) || !job.Periodic?.Enabled) return {};
  const wakeAt = nextLaunch(job.Periodic, Math.max(now, head.launchedUpTo ?? now));
  // After an outage, only the latest of the missed times launches.
  const launchedUpTo = latestLaunch(job.Periodic, head.launchedUpTo ?? now, now);
  if (launchedUpTo === undefined) return { wakeAt };
  return { wakeAt, patch: { launchedUpTo }, operations: await proposeLaunch(platform, head, job, launchedUpTo) };
};
