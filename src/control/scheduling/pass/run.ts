import pMap from 'p-map';
import type { Evaluation } from '../../../model/evaluation.ts';
import type { JobRef } from '../../../model/head.ts';
import type { Prompt } from '../../../model/prompt.ts';
import { nextIndex } from '../../../model/stamp.ts';
import type { Platform } from '../../../platform/platform.ts';
import { sparingAwaitedNodes } from '../../../scheduler/awaited-nodes.ts';
import { expectedOf } from '../../../scheduler/place/quota-room.ts';
import { plan } from '../../../scheduler/plan.ts';
import { reconcile } from '../../../scheduler/reconcile/job.ts';
import type { JobState, PassContext } from '../../../scheduler/state.ts';
import { readPending } from '../../../store/attempts.ts';
import { bindings } from '../../../store/bindings.ts';
import { collect, tryWrite, untilFresh, write } from '../../../store/core/access.ts';
import { checkNoHead } from '../../../store/heads.ts';
import { readJobRows } from '../../../store/job-rows.ts';
import { putPrompt, settlePrompt } from '../../../store/prompts.ts';
import { reviewHold } from '../../dependencies/hold.ts';
import { proposeRevert } from '../../jobs/jobs.ts';
import { tendQueue } from '../../jobs/queue/tend.ts';
import { offerQuota } from '../../quotas/offer.ts';
import { hintNodes } from '../../triggers/hints.ts';
import { stateOf } from '../job-state.ts';
import { offerRoom } from '../wake.ts';
import { Committer, hasCommittedSince, Replan } from './committer.ts';
import { conclude } from './conclusion.ts';
import { hasEvaluation, readAwaited } from './evaluations.ts';
import { FleetView } from './fleet-view.ts';
import { givingWay } from './give-way.ts';
import { PlacementLock } from './placement-lock.ts';
import { withinLimit } from './seats.ts';
import { unlessSetAside } from './set-aside.ts';

/**
 * A pass stops at half of the function's timeout. A worker that is killed would freeze the job for the queue's
 * visibility timeout.
 */
const PASS_MS = 10_000;
const MAX_PLANS = 200;
const WRITES_AT_ONCE = 16;

interface Pass {
  committer: Committer;
  fleet: FleetView;
  lock: PlacementLock;
  context: PassContext;
  until: number;
  awaited: Evaluation[];
  reports: number;
}

/** Makes one plan and commits it. Returns false if it stopped short, so that what is left must be planned again. */
async function planOnce(platform: Platform, pass: Pass): Promise<boolean> {
  const { committer, fleet, lock, context, until, awaited, reports } = pass;
  const { state } = committer;
  fleet.adopt(state);
  const intent = await withinLimit(platform, committer, reconcile(state, fleet.own, context));
  if (intent.asks.length > 0) {
    if (fleet.quota) committer.expected = expectedOf(intent, fleet.config.memoryOversubscription);
    const waited = await lock.take();
    if (waited && platform.clock.now() >= until) return false;
    await Promise.all([fleet.widen(waited), fleet.readVolumes(state.head.namespace, intent.asks)]);
  }
  const steps = plan(state, sparingAwaitedNodes(intent, fleet.own, fleet.loads, context.now), fleet, context);
  const forgotten = new Set<string>();
  let next = steps.next();
  for (; !next.done; next = steps.next()) {
    if (next.value.kind === 'forget' && next.value.allocation) forgotten.add(next.value.allocation.id);
    await committer.take(next.value);
    if (committer.pieces > 0 && (platform.clock.now() >= until || lock.isOver)) {
      await committer.flush();
      lock.giveUp();
      return false;
    }
  }
  await committer.settle();
  const outcome = next.value;
  if (fleet.couldReadMore(outcome.unplaced)) {
    await committer.flush();
    await fleet.readMore(outcome.unplaced);
    return false;
  }
  const preempts = fleet.config.preemption[state.job.Type];
  await conclude({
    platform,
    committer,
    state,
    outcome,
    forgotten,
    awaited,
    reports,
    preempts,
    context,
    nodes: fleet.own,
    fleet,
  });
  return true;
}

/** Plans and commits, and says whether the plan was all written before the time was up. */
async function carryOut(platform: Platform, pass: Pass): Promise<boolean> {
  try {
    for (let plans = 0; plans < MAX_PLANS && platform.clock.now() < pass.until; plans++) {
      try {
        if (await planOnce(platform, pass)) return true;
      } catch (error) {
        if (!(error instanceof Replan)) throw error;
      }
    }
    return false;
  } finally {
    pass.lock.giveUp();
  }
}

/** Rolls back if a failed deployment's record asks for it, so a crash before this only puts it off to the next pass. */
async function revertIfDue(platform: Platform, { head, deployments }: JobState): Promise<void> {
  const current = deployments.find((each) => each.incarnation === head.incarnation && each.version === head.version);
  if (current?.revertTo === undefined || head.stop) return;
  await write(platform, (await proposeRevert(platform, head, current.revertTo)).operations);
}

/** The nodes of the allocations that a pass has placed or changed. The committer keeps the others as they were read. */
function nodesActedOn(read: JobState, committed: JobState): Set<string> {
  const untouched = new Set(read.allocations);
  return new Set(committed.allocations.filter((each) => !untouched.has(each)).map(({ nodeId }) => nodeId));
}

/** One try at a pass. Says whether the prompts have been dealt with. */
async function attempt(platform: Platform, job: JobRef, prompts: Prompt[], until: number): Promise<boolean | 'paused'> {
  const stored = await readJobRows(platform, job, true);
  const rows = stored && (await reviewHold(platform, stored));
  if (!rows) {
    // Either the job has been collected, or its first submission is half visible, and then this write is refused.
    await write(platform, [checkNoHead(job)]);
    return true;
  }
  const causes = prompts.toSorted((a, b) => a.at - b.at).map((prompt) => prompt.cause);
  const evalId = causes.findLast(hasEvaluation)?.evalId ?? platform.random.uuid();
  const [state, fleet, awaited] = await Promise.all([
    stateOf(platform, rows, causes),
    FleetView.of(platform, rows, `${evalId}/${rows.head.fence}`),
    readAwaited(platform, causes),
  ]);
  if (fleet.config.paused) return 'paused';
  const hasDeadline = [...fleet.own.values()].some(({ node }) => node.drain?.deadlineAt !== undefined);
  const targetGroups = hasDeadline ? await collect(bindings.list(platform, { prefix: 'target-group' })) : [];
  const now = platform.clock.now();
  const index = nextIndex(rows.head.modifyIndex, now);
  const context = { now, index, evalId, targetGroups, newId: () => platform.random.uuid() };
  const committer = new Committer(platform, state, fleet);
  const lock = new PlacementLock(platform);
  const finished = await carryOut(platform, { committer, fleet, lock, context, until, awaited, reports: rows.reports });
  const isAwaited = causes.some(({ kind }) => kind === 'evaluation');
  if (committer.acted) await hintNodes(platform, nodesActedOn(state, committer.state), isAwaited);

  const { placed, pieces } = committer;
  if (placed > 0) platform.metrics.record('Placements', placed, 'Count');
  platform.log.info('pass', {
    ...job,
    evalId,
    causes: [...new Set(causes.map(({ kind }) => kind))],
    placed,
    pieces,
    finished,
  });
  // Going on through the table when no job is getting anywhere would be a loop that nothing stops. The queue retries.
  if (!finished && !hasCommittedSince(platform, now))
    throw new Error(`no piece of the plan for job ${job.jobId} could be committed`);
  if (finished) await revertIfDue(platform, committer.state);
  return finished;
}

/**
 * One pass for a job. `upTo` is the time of the newest prompt that the message was sent for: if none that old is left,
 * another pass has done its work, and any newer prompt has a message of its own.
 */
export async function runPass(platform: Platform, job: JobRef, upTo = Number.POSITIVE_INFINITY): Promise<void> {
  const until = platform.clock.now() + PASS_MS;
  // The prompts are read before the job, so that the job is seen as it was after each of their causes.
  const { prompts, attempts } = await readPending(platform, job);
  if (!prompts.some((prompt) => prompt.at <= upTo)) return;
  const persisting = <T>(part: () => Promise<T>) => givingWay(platform, job, until, () => untilFresh(platform, part));
  const ofQueue = prompts.flatMap(({ cause }) => (cause.kind === 'queue' ? cause : []));
  const pass = async () => {
    // A launch that comes or goes changes nothing of its parent but the queue, which needs no plan and reads no node.
    const planned =
      ofQueue.length === prompts.length || (await persisting(() => attempt(platform, job, prompts, until)));
    return planned === true && ofQueue.length > 0
      ? persisting(() => tendQueue(platform, job, ofQueue, until))
      : planned;
  };
  const finished = await unlessSetAside(platform, job, { prompts, attempts, until }, pass);
  // The prompts stay, and the repair sweep brings them back.
  if (finished === 'set aside' || finished === 'paused') return;
  if (!finished) return write(platform, [putPrompt(platform, job, { kind: 'again' })]);
  const settle = async (prompt: Prompt) => {
    if (prompt.cause.kind === 'wake') await offerRoom(platform, prompt.cause.nodeId, prompt.cause.place);
    if (prompt.cause.kind === 'quota') await offerQuota(platform, prompt.cause.quota, prompt.cause.place);
    await tryWrite(platform, [settlePrompt(prompt)]);
  };
  await pMap(prompts, settle, { concurrency: WRITES_AT_ONCE });
}
