import { type Allocation, isWanted } from '../../model/allocation.ts';
import type { Head, JobRef } from '../../model/head.ts';
import type { Job } from '../../model/job.ts';
import { isSystemType } from '../../model/job-kind.ts';
import type { Stray } from '../../model/stray.ts';
import type { Platform } from '../../platform/platform.ts';
import { groupBy } from '../../scheduler/grouping.ts';
import { tryWrite, write } from '../../store/core/access.ts';
import { advance, getHead, putHead } from '../../store/heads.ts';
import { type JobRows, readJobRows } from '../../store/job-rows.ts';
import { deleteWaitingOrder, putWaitingOrder } from '../../store/orders.ts';
import { Piece } from '../../store/piece.ts';
import { putPrompt } from '../../store/prompts.ts';
import { getSpec } from '../../store/specs.ts';
import { bookRunning, deleteStray } from '../../store/strays.ts';
import { actorOf, commit, inSteps, type Operator, RIGHT_OF_WAY_MS } from '../commit.ts';
import { jobNotFound } from '../jobs/job-view.ts';
import { proposeVersion } from '../jobs/new-version.ts';
import { bookPiece } from '../quotas/booking.ts';
import { Rejection } from '../rejection.ts';
import type { AdoptionPlan } from './adoption-plan.ts';
import { chargedAs, overQuota, quotaOf } from './quota.ts';
import { type Located, straysOn } from './strays.ts';

/** A stray takes four operations, and each allocation that it displaces two more. */
const STRAYS_PER_COMMIT = 8;

const isInPlaceOf = (head: Head, stray: Stray, other: Allocation): boolean =>
  other.incarnation === head.incarnation &&
  other.group === stray.group &&
  !other.canary &&
  (isSystemType(head.type) ? other.nodeId === stray.nodeId : other.index === stray.index);

function allocationOf(
  located: Located,
  rows: JobRows,
  { job, version }: { job: Job; version: number },
  index: number,
): Allocation {
  const { namespace, jobId, disk, ports, oversubscribed } = located.stray;
  return {
    ...chargedAs(located, job),
    ...{ namespace, jobId, disk, ports, oversubscribed, version },
    incarnation: rows.head.incarnation,
    nodeName: located.node.fingerprint.name,
    evalId: '',
    createIndex: index,
    modifyIndex: index,
    desired: 'run',
    nodesEvaluated: 0,
    score: 0,
  };
}

/** Gives strays their allocations and claims. Whatever was started in a stray's place meanwhile makes way for it. */
async function proposeAdoption(platform: Platform, ref: JobRef, version: number, wanted: readonly Located[]) {
  const rows = await readJobRows(platform, ref, true);
  if (!rows || rows.head.purged) throw jobNotFound();
  const job = await getSpec(platform, { ...rows.head, version });
  if (!job) throw jobNotFound();
  const ids = new Set(wanted.map(({ stray }) => stray.allocId));
  const nodes = [...new Map(wanted.map(({ node }) => [node.id, node])).values()];
  const strays = (await straysOn(platform, nodes)).filter(
    ({ stray }) => ids.has(stray.allocId) && stray.desired === 'run',
  );
  if (strays.length === 0) return { operations: [], result: [] };

  const now = platform.clock.now();
  const piece = new Piece(rows.head, new Set());
  const adopted: Allocation[] = [];
  for (const located of strays) {
    const { stray } = located;
    // Two strays can share a place, as when one was draining. The second stays a stray.
    if (adopted.some((other) => isInPlaceOf(rows.head, stray, other))) continue;
    const allocation = allocationOf(located, rows, { job, version }, advance(rows.head, now).modifyIndex);
    for (const other of rows.allocations.filter((each) => isInPlaceOf(rows.head, stray, each))) {
      const stop = isWanted(other) && ({ desired: 'stop', stopReason: 'duplicate' } as const);
      if (stop || !other.next) piece.change(other, { ...other, ...stop, next: other.next ?? allocation.id });
    }
    piece.adopt(allocation);
    piece.add(deleteStray(stray));
    adopted.push(allocation);
  }
  for (const [nodeId, { length }] of groupBy(adopted, (each) => each.nodeId))
    piece.add(bookRunning(nodeId, { claims: length, strays: -length }));
  const quota = await quotaOf(platform, ref.namespace);
  const obstacle = overQuota(quota, rows, adopted);
  if (obstacle) throw new Rejection('conflict', `job "${ref.jobId}" cannot adopt more of its strays: ${obstacle}`);
  // As a piece that is not a plan's last, it gives nothing back. That is left to the pass that follows.
  const booked = bookPiece(rows.head.booking, quota, { existing: rows.allocations, placed: adopted, expected: {} });
  const head = { ...advance(rows.head, now, piece.stamped), booking: booked.booking };
  const operations = [
    ...piece.operations(head),
    ...booked.operations,
    putHead(rows.head, head),
    putPrompt(platform, head, { kind: 'again' }),
  ];
  return { operations, result: adopted.map(({ id }) => id) };
}

async function proposeRecovered(operator: Operator, ref: JobRef, job: Job) {
  const { platform } = operator;
  const details = { trigger: 'job-register', author: actorOf(operator), carried: { stop: false } } as const;
  const { head, operations } = await proposeVersion(platform, await getHead(platform, ref), job, details);
  return { operations, result: head.version };
}

/**
 * Carries out a plan, and returns the IDs of those adopted. Passes give way meanwhile, or one would fill the places of
 * a new version before its strays had them. If this is cut short, that may happen, and running it again mends it.
 */
export async function adoptStrays(caller: Operator, { namespace, jobId, intakes }: AdoptionPlan): Promise<string[]> {
  const { platform } = caller;
  const ref = { namespace, jobId };
  const action = { code: 'stray.adopt', ...ref } as const;
  const operator = inSteps(caller, { ...action, count: intakes.flatMap(({ strays }) => strays).length });
  const token = platform.random.uuid();
  const holdPasses = () =>
    write(platform, [putWaitingOrder(ref, { token, until: platform.clock.now() + RIGHT_OF_WAY_MS })]);
  const adopted: string[] = [];
  try {
    for (const intake of intakes) {
      await holdPasses();
      const version =
        'job' in intake
          ? await commit(operator, action, () => proposeRecovered(operator, ref, intake.job))
          : intake.version;
      for (let at = 0; at < intake.strays.length; at += STRAYS_PER_COMMIT) {
        const some = intake.strays.slice(at, at + STRAYS_PER_COMMIT);
        await holdPasses();
        adopted.push(...(await commit(operator, action, () => proposeAdoption(platform, ref, version, some))));
      }
    }
  } finally {
    await tryWrite(platform, [deleteWaitingOrder(ref, token)]).catch(() => false);
  }
  return adopted;
}
