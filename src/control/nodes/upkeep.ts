import pMap from 'p-map';
import type { Claim } from '../../model/allocation.ts';
import type { Transfer } from '../../model/disk.ts';
import type { JobRef } from '../../model/head.ts';
import { isSchedulable, type Node } from '../../model/node.ts';
import { nextIndex } from '../../model/stamp.ts';
import type { Platform } from '../../platform/platform.ts';
import { getAllocation } from '../../store/allocations.ts';
import { HalfVisible, tryWrite, untilFresh, write } from '../../store/core/access.ts';
import { jobKey } from '../../store/core/keys.ts';
import { readSystemJobs } from '../../store/heads.ts';
import { deleteHostRows } from '../../store/host-rows.ts';
import { deleteLease, disregardBeats } from '../../store/leases.ts';
import { deleteLedger, getLedgers } from '../../store/ledgers.ts';
import { type NodePrompt, readNodePrompts, readNodeRows, settleNodePrompt } from '../../store/nodes.ts';
import { putPrompt } from '../../store/prompts.ts';
import { noteReports } from '../../store/reports.ts';
import { orderStrayToStop } from '../../store/strays.ts';
import { putTimer } from '../../store/timers.ts';
import { deleteWatcher } from '../../store/topics.ts';
import { noticeNode } from '../discovery/announce.ts';
import { dropTransfer } from '../disks/sending.ts';
import { settleTails } from '../relay/log-archives.ts';
import { releaseStray } from '../strays/booking.ts';
import { promptVolumesOf } from '../volumes/claims.ts';
import { hostOf } from './beats.ts';
import { saveNode } from './nodes.ts';
import { release } from './release.ts';
import { retired, withoutDrain } from './transitions.ts';

const RETIRE_AFTER_MS = 24 * 60 * 60_000;
/** A drain is looked at this often, in case the stream lost the record of a release. */
const RECHECK_DRAIN_MS = 60_000;
const CALLS_AT_ONCE = 16;

/**
 * Reads a node's rows. Throws unless it sees the write that made the prompts and, on a node that takes no more, every
 * claim.
 */
async function readWhole(platform: Platform, nodeId: string, prompts: readonly NodePrompt[]) {
  const [{ node, claims, transfers, strays, watching }, [ledger]] = await Promise.all([
    readNodeRows(platform, nodeId),
    getLedgers(platform, [nodeId]),
  ]);
  const revision = Math.max(0, ...prompts.map((prompt) => prompt.revision ?? 0));
  const cleared = node?.status === 'retired' && !ledger;
  const behind = (node?.revision ?? 0) < revision || (!cleared && (ledger?.revision ?? 0) < revision);
  const uncounted = node && !isSchedulable(node) && claims.length !== (ledger?.usage.claims ?? 0);
  if (behind || uncounted) throw new HalfVisible(`a write to node ${nodeId} is not all visible`);
  return { node, claims, transfers, strays, watching };
}

async function promptJobs(platform: Platform, nodeId: string, claims: readonly Claim[]): Promise<void> {
  const jobs = new Map([...claims, ...(await readSystemJobs(platform))].map((job) => [jobKey(job), job]));
  const prompt = (job: JobRef) => write(platform, [putPrompt(platform, job, { kind: 'node', nodeId })]);
  await pMap(jobs.values(), prompt, { concurrency: CALLS_AT_ONCE });
}

async function clearAway(
  platform: Platform,
  node: Node,
  claims: readonly Claim[],
  transfers: readonly Transfer[],
): Promise<void> {
  const { id } = node;
  const lost = async (claim: Claim) => {
    const last = (await getAllocation(platform, claim, claim.allocId))?.report;
    const index = nextIndex(last?.index ?? 0, platform.clock.now());
    return {
      claim,
      unconfirmed: true,
      report: { tasks: [], ...last, status: 'lost' as const, description: undefined, index },
    };
  };
  await release(platform, id, await pMap(claims, lost, { concurrency: CALLS_AT_ONCE }));
  await noteReports(platform, claims);
  await write(platform, [deleteLedger(id)]);
  await Promise.all([deleteLease(platform, id), platform.doorbells.remove(id)]);
  await settleTails(platform, id);
  await deleteHostRows(platform, hostOf(node));
  for (const transfer of transfers) await dropTransfer(platform, id, transfer);
}

/** What time, or the departure of allocations, makes of a node. */
function aged(node: Node, claims: readonly Pick<Claim, 'desired' | 'system'>[], isSending: boolean, now: number): Node {
  if (node.status === 'down' && now >= node.statusAt + RETIRE_AFTER_MS) {
    return retired(node, now, 'down-too-long');
  }
  const { drain } = node;
  if (!drain) return node;
  const overdue = drain.deadlineAt !== undefined && drain.deadlineAt <= now;
  const left = claims.filter((claim) => !(claim.system && drain.ignoreSystemJobs));
  // A node that is down cannot report its tasks gone, and whatever waits for the drain should not wait for ever. The
  // drain may end once its claims carry the order, which the node will find if it returns.
  const ordered = overdue && node.status === 'down' && left.every((claim) => claim.desired === 'stop');
  // Disks go on being sent after the deadline, for as long as the host lasts.
  const awaitsDisks = isSending && !overdue;
  if ((left.length === 0 && !awaitsDisks) || ordered) return withoutDrain(node, now, 'complete');
  const systemsTurn = drain.phase === 'others' && !awaitsDisks && left.every((claim) => claim.system);
  return systemsTurn ? { ...node, drain: { ...drain, phase: 'system' } } : node;
}

/**
 * When the node next needs upkeep. The times depend on the node alone, or fall on a grid, so setting one again adds no
 * row.
 */
function nextLook({ status, statusAt, drain }: Node, now: number): number | undefined {
  if (drain) {
    const recheckAt = (Math.floor(now / RECHECK_DRAIN_MS) + 1) * RECHECK_DRAIN_MS;
    const { deadlineAt = now } = drain;
    return deadlineAt > now ? Math.min(recheckAt, Math.ceil(deadlineAt)) : recheckAt;
  }
  return status === 'down' ? Math.ceil(statusAt + RETIRE_AFTER_MS) : undefined;
}

/** Tells the jobs of a node's change, moves its drain on, and retires it. Any step can be done twice. */
export async function processNode(platform: Platform, nodeId: string): Promise<void> {
  const prompts = await readNodePrompts(platform, nodeId);
  await untilFresh(platform, async () => {
    const { node, claims, transfers, strays, watching } = await readWhole(platform, nodeId, prompts);
    if (!node) return;
    if (node.status === 'retired') {
      for (const stray of strays) await releaseStray(platform, stray);
      await clearAway(platform, node, claims, transfers);
      await pMap(watching(), (watcher) => write(platform, deleteWatcher(watcher)), { concurrency: CALLS_AT_ONCE });
    }
    // IAM knows nothing of a revocation, so the host can still write its beats.
    if (node.revoked) await disregardBeats(platform, nodeId);
    if (prompts.some((prompt) => prompt.revision !== undefined))
      await Promise.all([
        promptJobs(platform, nodeId, claims),
        promptVolumesOf(platform, claims),
        noticeNode(platform, claims, watching()),
      ]);
    if (node.status === 'retired') return;

    const now = platform.clock.now();
    // Nothing would replace a stray, so a drain waits for an operator's word on it until the deadline.
    const overdue = strays.filter(
      ({ desired }) => desired === 'run' && now >= (node.drain?.deadlineAt ?? Number.POSITIVE_INFINITY),
    );
    for (const stray of overdue) await tryWrite(platform, [orderStrayToStop(stray)]);
    const held = [...claims, ...strays.map(({ desired }) => ({ desired, system: false }))];
    const next = aged(node, held, transfers.length > 0, now);
    const dueAt = nextLook(node, now);
    if (next !== node) await saveNode(platform, node, next);
    else if (dueAt !== undefined && prompts.length > 0) await write(platform, [putTimer({ dueAt, owner: { nodeId } })]);
  });
  for (const prompt of prompts) await tryWrite(platform, [settleNodePrompt(prompt)]);
}
