import type { Allocation } from '../../../model/allocation.ts';
import { loopedAt } from '../../../model/crash-loop.ts';
import { beginsRelease } from '../../../model/head.ts';
import { incidentOf, type Told, type Trouble } from '../../../model/incident.ts';
import type { Job } from '../../../model/job.ts';
import { timeOfIndex } from '../../../model/stamp.ts';
import { inForce } from '../../../scheduler/dependencies.ts';
import { earliest } from '../../../scheduler/plan.ts';
import { rollState } from '../../../scheduler/roll.ts';
import { blockedSince } from '../../../store/blocked.ts';
import { putUnsent } from '../../../store/outbox.ts';
import { openLaunch } from '../../history/launch-runs.ts';
import { type Closing, type ClosingStep, subjectOf } from './closing-step.ts';

/**
 * Notices a job's incidents. Each goes to the outbox in the transaction that marks it as told in the head, so the fence
 * sees to it that it is recorded once.
 */

/** Longer than a fleet takes to add a host, so a wait that the fleet ends by itself is no incident. */
const BLOCKED_FOR_MS = 10 * 60_000;
/** A loop is over after this long without a crash. Nomad's default delay between reschedules grows to an hour. */
const LOOP_OVER_AFTER_MS = 2 * 3_600_000;
/** A failure that is older than this when it is first seen, as after an upgrade, is no news. */
const NEWS_MS = 24 * 3_600_000;

interface Sighting {
  /** The marks that the head has from now on. */
  told?: Told;
  trouble?: Trouble;
  wakeAt?: number;
}

/** `allocations` are those of the job's present incarnation. */
type Watcher = (closing: Closing, told: Told, allocations: Allocation[]) => Sighting;

const failedDeployment: Watcher = ({ state, outcome, head, context }, told) => {
  const failed = [...state.deployments, ...(outcome.deployment ? [outcome.deployment] : [])]
    .filter(({ status, incarnation }) => status === 'failed' && incarnation === head.incarnation)
    .sort((a, b) => a.createIndex - b.createIndex)
    .at(-1);
  if (!failed || failed.createIndex <= (told.deployment ?? 0)) return {};
  const wasFailed = state.deployments.some(({ id, status }) => id === failed.id && status === 'failed');
  if (wasFailed && context.now - timeOfIndex(failed.modifyIndex) > NEWS_MS) return {};
  const { id: deploymentId, version, cause, revertTo } = failed;
  return {
    told: { deployment: failed.createIndex },
    trouble: { type: 'deployment.failed', ...subjectOf(head), deploymentId, version, cause, revertTo },
  };
};

const failedLaunch: Watcher = ({ head, context }, told, allocations) => {
  if (!head.parent || head.stop || head.status !== 'dead' || told.launch === head.jobModifyIndex) return {};
  const { status } = openLaunch(head, allocations, []);
  if (context.now - head.statusAt > NEWS_MS || (status !== 'failed' && status !== 'lost')) return {};
  return { told: { launch: head.jobModifyIndex }, trouble: { type: 'launch.failed', ...subjectOf(head) } };
};

const retriesForEver = ({ TaskGroups }: Job): boolean =>
  TaskGroups.some(
    ({ ReschedulePolicy, Tasks }) =>
      ReschedulePolicy?.Unlimited || Tasks.some(({ RestartPolicy }) => RestartPolicy.Mode === 'delay'),
  );

const crashLoop: Watcher = ({ state, head, context: { now } }, { crashLoop: known }, allocations) => {
  // A launch that runs out of retries is told as failed, and once is enough.
  if (head.stop || (head.parent && !retriesForEver(state.job))) return {};
  const begun = state.versions.findLast(
    (each) => each.incarnation === head.incarnation && each.version <= state.head.version && beginsRelease(each),
  );
  const looping = allocations
    .filter(({ version }) => version >= (begun?.version ?? 0))
    .flatMap((allocation) => {
      const at = loopedAt(allocation);
      return at !== undefined && now - at < LOOP_OVER_AFTER_MS ? [{ allocation, at: Math.min(at, now) }] : [];
    });
  const latest = looping.sort((a, b) => a.at - b.at).at(-1);
  if (!latest) return {};
  const release = Math.max(begun?.jobModifyIndex ?? head.createIndex, known?.release ?? 0);
  const told = { crashLoop: { seenAt: Math.max(latest.at, known?.seenAt ?? 0), release } };
  if (known?.release === release && latest.at - known.seenAt < LOOP_OVER_AFTER_MS) return { told };
  const { id: allocId, group, version } = latest.allocation;
  return { told, trouble: { type: 'job.crash-loop', ...subjectOf(head), version, group, allocId } };
};

const blockedForLong: Watcher = ({ head, context: { now } }, told) => {
  if (!head.blocked) return { told: { blocked: undefined } };
  if (told.blocked === head.blocked.evalId) return {};
  const since = blockedSince(head.blocked);
  if (now < since + BLOCKED_FOR_MS) return { wakeAt: since + BLOCKED_FOR_MS };
  return { told: { blocked: head.blocked.evalId }, trouble: { type: 'job.blocked', ...subjectOf(head), since } };
};

const haltedRoll: Watcher = ({ state, outcome, head, nodes }, told, allocations) => {
  const rolling = head.stop ? [] : allocations.filter(({ report }) => report?.roll);
  const [halting] = state.job.TaskGroups.flatMap((group) => {
    if (!rolling.some((each) => each.group === group.Name)) return [];
    const members = allocations.filter((each) => each.group === group.Name);
    const roll = rollState(head, group, members, outcome.deployment, ({ nodeId }) => nodes.get(nodeId)?.node);
    // A new allocation that fails where no change is in question halts nothing.
    return roll.failed.filter(({ report }) => roll.waiting.length > 0 || report?.roll?.turn?.changes.length);
  });
  if (!halting || told.rollHalted) return { told: { rollHalted: halting && true } };
  return {
    told: { rollHalted: true },
    trouble: { type: 'roll.halted', ...subjectOf(head), group: halting.group, allocId: halting.id },
  };
};

const WATCHERS: readonly Watcher[] = [failedDeployment, failedLaunch, crashLoop, blockedForLong, haltedRoll];

export const noticeIncidents: ClosingStep = (closing) => {
  const { head, outcome, context } = closing;
  if (head.purged) return {};
  const allocations = outcome.allocations.filter(({ incarnation }) => incarnation === head.incarnation);
  // While a version is held, incidents are those of the one in force.
  const watched = { ...closing, state: inForce(closing.state) };
  const sightings = WATCHERS.map((watch) => watch(watched, head.told ?? {}, allocations));
  const marks = Object.entries(Object.assign({}, head.told, ...sightings.map(({ told }) => told)));
  const kept = marks.filter(([, mark]) => mark !== undefined);
  return {
    patch: { told: kept.length > 0 ? Object.fromEntries(kept) : undefined },
    operations: sightings.flatMap(({ trouble }) => (trouble ? putUnsent(incidentOf(context.now, trouble)) : [])),
    wakeAt: earliest(sightings.map(({ wakeAt }) => wakeAt)),
  };
};
