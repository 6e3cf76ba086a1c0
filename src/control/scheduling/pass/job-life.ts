import { isBatchType, isPeriodic, isSystemType } from '../../../model/job-kind.ts';
import { jobStatus } from '../../../model/job-status.ts';
import { endedInFailure, newestFirst } from '../../../model/launch.ts';
import { latestLaunch, nextLaunch } from '../../../model/periodic.ts';
import { isForced, RETENTION_MS } from '../../../scheduler/garbage.ts';
import { readChildren } from '../../../store/children.ts';
import { readDependants } from '../../../store/dependants.ts';
import { getHead, unregisterSystemJob } from '../../../store/heads.ts';
import { putPrompt } from '../../../store/prompts.ts';
import { missedLaunches } from '../../history/launch-runs.ts';
import { proposeLaunch } from '../../jobs/launch.ts';
import { isQueueInUse } from '../../jobs/queue/reads.ts';
import type { Closing, ClosingStep } from './closing-step.ts';

export const updateStatus: ClosingStep = ({ state, outcome, head, context }) => {
  const present = outcome.allocations.filter((allocation) => allocation.incarnation === head.incarnation);
  const status = jobStatus(head, state.job, present, false);
  return { patch: { status, statusAt: status === head.status ? head.statusAt : context.now } };
};

/** A failed launch stays until a later one has finished, or a daily job would pass for healthy most of the day. */
async function isLatestFailure({ platform, outcome, head }: Closing): Promise<boolean> {
  if (!head.parent || head.stop || !endedInFailure(outcome.allocations)) return false;
  const ref = { namespace: head.namespace, jobId: head.parent.jobId };
  const [parent, launches] = await Promise.all([getHead(platform, ref), readChildren(platform, ref)]);
  if (!parent || parent.stop || parent.createIndex > head.createIndex) return false;
  return newestFirst(launches).find(({ status }) => status === 'dead')?.jobId === head.jobId;
}

/**
 * Purges a job that has been dead for long enough. A service that was never stopped stays, to be looked at and run again,
 * and so does a job with a tagged version.
 */
export const expireJob: ClosingStep = async (closing) => {
  const { platform, state, head } = closing;
  const { now } = closing.context;
  if (head.purged || head.status !== 'dead' || !(head.stop || isBatchType(head.type))) return {};
  if (state.versions.some(({ incarnation, tag }) => tag && incarnation === head.incarnation)) return {};
  const expiresAt = isForced(state) ? now : head.statusAt + RETENTION_MS;
  if (expiresAt > now) return { wakeAt: expiresAt };
  // A purge would cancel what the job holds, and free its launches of their limit.
  if (await isQueueInUse(platform, head)) return { wakeAt: now + RETENTION_MS };
  if (!isForced(state) && (await isLatestFailure(closing))) return { wakeAt: now + RETENTION_MS };
  // Without the job, those that depend on it could not tell that it has succeeded.
  const isNamed = !head.stop && (!head.parent || head.awaited !== undefined);
  if (isNamed && (await readDependants(platform, 'names', head, 1)).length > 0) return { wakeAt: now + RETENTION_MS };
  const operations = [putPrompt(platform, head, { kind: isForced(state) ? 'collect' : 'again' })];
  if (isSystemType(head.type)) operations.push(unregisterSystemJob(head));
  return { patch: { stop: true, purged: true }, operations };
};

/** Launches a periodic job's child if one is due, and asks to be woken for the next. */
export const launchPeriodic: ClosingStep = async ({ platform, state: { job }, head, context: { now } }) => {
  if (head.stop || head.paused || !isPeriodic(job) || !job.Periodic?.Enabled) return {};
  const wakeAt = nextLaunch(job.Periodic, Math.max(now, head.launchedUpTo ?? now));
  // After an outage, only the latest of the missed times launches.
  const launchedUpTo = latestLaunch(job.Periodic, head.launchedUpTo ?? now, now);
  if (launchedUpTo === undefined) return { wakeAt };
  const launch = await proposeLaunch(platform, head, job, launchedUpTo);
  const operations = [...launch, ...missedLaunches(head, job.Periodic, launchedUpTo, now)];
  return { wakeAt, patch: { launchedUpTo }, operations };
};
