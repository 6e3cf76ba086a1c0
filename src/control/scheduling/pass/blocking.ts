import { digest } from '../../../model/digest.ts';
import type { Evaluation } from '../../../model/evaluation.ts';
import { csiVolumesOf, withoutIndex } from '../../../model/job/volumes.ts';
import type { Blocked, WantedRoom } from '../../../model/prompt.ts';
import { shortId } from '../../../model/short-id.ts';
import { nextIndex } from '../../../model/stamp.ts';
import type { Operation } from '../../../platform/table.ts';
import { demandOf } from '../../../scheduler/place/demand.ts';
import type { Unplaced } from '../../../scheduler/place/failure.ts';
import { PREEMPTION_GAP } from '../../../scheduler/place/sites.ts';
import { deleteBlocked, placeInLine, putBlocked } from '../../../store/blocked.ts';
import { addendumFor } from '../../../store/core/addenda.ts';
import { getEvaluation, putEvaluation } from '../../../store/evaluations.ts';
import { putPrompt } from '../../../store/prompts.ts';
import { joinLine, leaveLine } from '../../../store/quota-line.ts';
import { deleteWaiter, putWaiter } from '../../../store/volumes.ts';
import { newEvaluation } from '../../jobs/new-version.ts';
import { failuresOf } from '../failures.ts';
import { type ClosingStep, deploymentIdOf } from './closing-step.ts';

/**
 * Every wake reads the blocked records in its way. Past this many entries a record lists none, and any room wakes it.
 */
const MAX_NEEDS = 20;
const MAX_NODES = 500;
/** About a thousand node IDs, which pack to five read units. */
const MAX_SPENT_CHARACTERS = 40_000;
/** A blocked job is looked at this often, in case the stream lost a wake. */
export const RECHECK_BLOCKED_MS = 5 * 60_000;

function needsOf(unplaced: readonly Unplaced[], preemptsUpTo: number | undefined): Pick<Blocked, 'needs' | 'nodes'> {
  const listsSpent = JSON.stringify(unplaced.map(({ spent }) => spent)).length <= MAX_SPENT_CHARACTERS;
  const forRoom = unplaced.filter(({ asks, forVolumes = 0 }) => asks.length > forVolumes);
  const needs = forRoom.map(({ asks, spent, behindGang }): WantedRoom => {
    const [{ group, version }] = asks;
    return {
      group: group.Name,
      version,
      holds: demandOf(group).fixed,
      preemptsUpTo,
      replaces: asks.some((ask) => ask.reason === 'update') || undefined,
      spent: listsSpent && spent.length > 0 ? spent : undefined,
      behindGang,
    };
  });
  const pinned = new Set(unplaced.flatMap(({ asks }) => asks.map((ask) => ask.nodeId)));
  const nodes = [...pinned].flatMap((nodeId) => (nodeId === undefined ? [] : shortId(nodeId))).sort();
  return {
    needs: needs.length <= MAX_NEEDS ? needs : undefined,
    nodes: pinned.has(undefined) || nodes.length > MAX_NODES ? undefined : nodes,
  };
}

/** The volumes of which a change could help. A volume that is made anew may be in another zone, so all of them count. */
function sourcesOf(unplaced: readonly Unplaced[]): string[] {
  const groups = new Set(unplaced.flatMap(({ asks }) => asks.map(({ group }) => group)));
  return [...new Set([...groups].flatMap(csiVolumesOf).map(({ Source }) => withoutIndex(Source)))].sort();
}

/** What the job waits for from its quota, if anything. */
function quotaWaitOf(unplaced: readonly Unplaced[]) {
  const held = unplaced.flatMap(({ quota }) => quota ?? []);
  const needs = held.length <= MAX_NEEDS ? held.map(({ least }) => least) : undefined;
  const behindGang = unplaced.every((each) => !each.quota || each.behindGang) || undefined;
  return held[0] && { quota: held[0].quota, needs, behindGang };
}

const leaving = ({ quota, place }: { quota?: string; place: string }): Operation[] =>
  quota === undefined ? [] : [leaveLine(quota, place)];

/**
 * Brings the job's one blocked record, and its evaluation, into line with what the plan left waiting. They commit with
 * the head, so that a blocked record and a blocked evaluation only ever exist together.
 */
export const updateBlocked: ClosingStep = async (closing) => {
  const { platform, head, context, preempts } = closing;
  const { unplaced } = closing.outcome;
  const deploymentId = deploymentIdOf(closing);
  const before = head.blocked;
  const revised = async (evalId: string, patch: Partial<Evaluation>) => {
    const stored = before && (await getEvaluation(platform, evalId));
    const fresh = { ...newEvaluation(head, evalId, 'queued-allocs', context.index), previousEval: context.evalId };
    const evaluation = stored ?? fresh;
    const modifyIndex = nextIndex(evaluation.modifyIndex, context.now);
    return putEvaluation({ ...evaluation, priority: head.priority, deploymentId, modifyIndex, ...patch });
  };
  if (unplaced.length === 0) {
    if (!before) return {};
    const ended = await revised(before.evalId, { status: head.stop ? 'canceled' : 'complete', failures: [] });
    return {
      patch: { blocked: undefined },
      operations: [
        deleteBlocked(before),
        ...leaving(before),
        ended,
        ...(before.forVolumes ? [deleteWaiter(head)] : []),
      ],
    };
  }

  const inLine = quotaWaitOf(unplaced);
  const forNodes = unplaced.filter(({ quota }) => !quota?.only);
  const wants = needsOf(forNodes, preempts ? head.priority - PREEMPTION_GAP : undefined);
  const failures = failuresOf(unplaced);
  const sources = sourcesOf(unplaced);
  const forVolumes = sources.length > 0 || undefined;
  const blocked = {
    forVolumes,
    evalId: before?.evalId ?? context.newId(),
    pool: head.pool,
    place: placeInLine(head, before?.place, context.now),
    quota: inLine?.quota,
    needsDigest: digest(forVolumes || inLine ? [wants, sources, inLine] : wants),
    reasonsDigest: digest([failures, head.priority]),
  };
  const operations: Operation[] = [];
  const created: Operation[] = [];
  const moved = before !== undefined && (before.pool !== blocked.pool || before.place !== blocked.place);
  if (moved) operations.push(deleteBlocked(before));
  if (before && (before.place !== blocked.place || before.quota !== blocked.quota)) operations.push(...leaving(before));
  if (moved || before?.needsDigest !== blocked.needsDigest) {
    const { namespace, jobId, incarnation } = head;
    const record = { namespace, jobId, incarnation, evalId: blocked.evalId, ...wants };
    // Room freed after the plan was made, and before this is written, has woken nobody. So look once more.
    operations.push(putPrompt(platform, head, { kind: 'again' }));
    if (forVolumes)
      operations.push(putWaiter({ namespace, jobId, sources: sources.length > MAX_NEEDS ? undefined : sources }));
    else if (before?.forVolumes) operations.push(deleteWaiter(head));
    (moved || !before ? created : operations).push(putBlocked(blocked, record));
    if (inLine) {
      const { quota, ...wait } = inLine;
      operations.push(joinLine(quota, blocked.place, { namespace, jobId, ...wait }));
    }
  }
  if (before?.reasonsDigest !== blocked.reasonsDigest) {
    (before ? operations : created).push(await revised(blocked.evalId, { status: 'blocked', failures }));
  }
  operations.push(...created, ...addendumFor(created, context.index));
  return { patch: { blocked }, operations, wakeAt: context.now + RECHECK_BLOCKED_MS };
};
