import { type Claim, isLive } from '../../model/allocation.ts';
import type { Head } from '../../model/head.ts';
import { isSameJob, type Job } from '../../model/job.ts';
import type { Failure } from '../../model/placement-failure.ts';
import { nextIndex } from '../../model/stamp.ts';
import type { Platform } from '../../platform/platform.ts';
import { sparingAwaitedNodes } from '../../scheduler/awaited-nodes.ts';
import { heldGroups } from '../../scheduler/dependencies.ts';
import { upsert } from '../../scheduler/grouping.ts';
import type { Unplaced } from '../../scheduler/place/failure.ts';
import { plan, type Step } from '../../scheduler/plan.ts';
import { type Intent, reconcile } from '../../scheduler/reconcile/job.ts';
import type { JobState } from '../../scheduler/state.ts';
import { untilFresh } from '../../store/core/access.ts';
import { getCurrentDeployment, readJobRows } from '../../store/job-rows.ts';
import { withoutHold } from '../dependencies/hold.ts';
import { failuresOf } from '../scheduling/failures.ts';
import { stateOf } from '../scheduling/job-state.ts';
import { FleetView } from '../scheduling/pass/fleet-view.ts';
import { currentSpec } from './job-view.ts';
import { successorOf } from './jobs.ts';
import { headFor } from './new-version.ts';
import { needsRerun } from './resubmission.ts';

const NONE = { place: 0, stop: 0, migrate: 0, inPlace: 0, destructive: 0, canary: 0, ignore: 0, preemptions: 0 };
export type Counts = typeof NONE;

export interface Rehearsal {
  intent: Intent;
  steps: Step[];
  unplaced: Unplaced[];
}

/** Plans as a pass would, and commits nothing. */
export async function rehearse(platform: Platform, state: JobState, now = platform.clock.now()): Promise<Rehearsal> {
  const evalId = platform.random.uuid();
  const context = { now, index: nextIndex(state.head.modifyIndex, now), evalId, newId: () => platform.random.uuid() };
  const fleet = await FleetView.of(platform, state, evalId);
  const intent = reconcile(state, fleet.own, context);
  if (intent.asks.length > 0) await Promise.all([fleet.widen(), fleet.readVolumes(state.head.namespace, intent.asks)]);
  // Each further read either makes the view of the fleet fresh or uses up some of its bound on inspections.
  for (;;) {
    const steps: Step[] = [];
    const planning = plan(state, sparingAwaitedNodes(intent, fleet.own, fleet.loads, now), fleet, context);
    let next = planning.next();
    for (; !next.done; next = planning.next()) steps.push(next.value);
    const { unplaced } = next.value;
    if (!fleet.couldReadMore(unplaced)) return { intent, steps, unplaced };
    await fleet.readMore(unplaced);
  }
}

/** What the first pass would do. An allocation whose turn in a rolling update comes later counts as ignored. */
function countsOf({ job }: JobState, { intent, steps }: Rehearsal): Map<string, Counts> {
  const counts = new Map(job.TaskGroups.map((group) => [group.Name, { ...NONE }]));
  const of = (group: string) => upsert(counts, group, () => ({ ...NONE }));
  const touched = new Set<string>();
  const live = new Set(intent.allocations.filter(isLive).map(({ id }) => id));
  for (const { before, after } of intent.changes) {
    if (before.desired !== after.desired && after.stopReason !== 'drained') of(after.group).stop++;
    if (before.version === after.version) continue;
    of(after.group).inPlace++;
    touched.add(after.id);
  }
  for (const { reason, group, previous, canary } of intent.asks) {
    of(group.Name)[reason === 'update' ? (canary ? 'canary' : 'destructive') : reason]++;
    if (previous) touched.add(previous.id);
  }
  // A gang that shrinks stops its last members along with those that it replaces.
  const surplus = steps.flatMap((step) => (step.kind === 'change' && step.after.gang ? step.after : []));
  for (const { id, group } of surplus.filter(
    ({ id, desired }) => desired === 'stop' && live.has(id) && !touched.has(id),
  )) {
    of(group).stop++;
    touched.add(id);
  }
  for (const allocation of intent.allocations)
    if (isLive(allocation) && !touched.has(allocation.id)) of(allocation.group).ignore++;
  for (const step of steps) {
    if (step.kind === 'place')
      of(step.allocation.group).preemptions += step.room.follows.filter((each) => each.victim).length;
  }
  return counts;
}

export interface DryRun {
  current?: { head: Head; job: Job };
  /** The job as it would be stored. */
  job: Job;
  counts: Map<string, Counts>;
  failures: Failure[];
  preempted: Claim[];
  /** The groups that would wait for others, and so are in no count. */
  held: Set<string>;
}

/** What submitting a job would do, once the jobs that it depends on are ready. */
export function dryRun(platform: Platform, submitted: Job): Promise<DryRun> {
  return untilFresh(platform, async () => {
    const rows = await readJobRows(platform, { namespace: submitted.Namespace, jobId: submitted.ID }, true);
    const current =
      rows && !rows.head.purged ? { head: rows.head, job: await currentSpec(platform, rows.head) } : undefined;
    const job = successorOf(current?.job, submitted);
    const isUnchanged =
      current &&
      isSameJob(current.job, job) &&
      !needsRerun(current.head, job, await getCurrentDeployment(platform, current.head));
    const head = isUnchanged ? withoutHold(current.head, job) : headFor(platform, rows?.head, job);
    const state = await stateOf(platform, { versions: [], allocations: [], deployments: [], ...rows, head }, [], job);
    const rehearsal = await rehearse(platform, state);
    const followed = rehearsal.steps.flatMap((step) => (step.kind === 'place' ? step.room.follows : []));
    const preempted = followed.flatMap(({ victim }) => victim ?? []);
    return {
      current,
      job,
      counts: countsOf(state, rehearsal),
      failures: failuresOf(rehearsal.unplaced),
      preempted,
      held: heldGroups(state),
    };
  });
}
