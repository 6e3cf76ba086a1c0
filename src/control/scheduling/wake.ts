import pMap from 'p-map';
import type { Claim } from '../../model/allocation.ts';
import { type Amounts, combine, total } from '../../model/amounts.ts';
import { isSchedulable } from '../../model/node.ts';
import type { Blocked, WantedRoom } from '../../model/prompt.ts';
import { shortId } from '../../model/short-id.ts';
import type { Platform } from '../../platform/platform.ts';
import { resolve } from '../../scheduler/node-facts.ts';
import { demandOf } from '../../scheduler/place/demand.ts';
import { ceilingsFor, shortOf } from '../../scheduler/place/fit.ts';
import { findRoom } from '../../scheduler/place/room.ts';
import { filterFor, inScope } from '../../scheduler/rules/list.ts';
import type { NodeLoad } from '../../scheduler/state.ts';
import { listBlocked, waitingFor } from '../../store/blocked.ts';
import { readClaims } from '../../store/claims.ts';
import { untilFresh, write } from '../../store/core/access.ts';
import { putPrompt } from '../../store/prompts.ts';
import { getSpec } from '../../store/specs.ts';
import { reservedAhead } from './gangs/reservations.ts';
import { readLoads } from './loads.ts';

const WRITES_AT_ONCE = 32;

/** A node whose room is on offer. Its claims are read once, and only for a job that can make room of its own. */
interface Offer extends NodeLoad {
  claims(): Promise<Claim[]>;
}

/** What the node would hold without the claims that the group could follow. */
async function usageInTheWay({ usage, claims }: Offer, { incarnation }: Blocked, need: WantedRoom): Promise<Amounts> {
  const { holds, preemptsUpTo, replaces } = need;
  if (Object.keys(holds).length === 0) return {};
  if (preemptsUpTo === undefined && !replaces) return usage;
  const all = await claims();
  // The ledger and the claims were read on either side of a write, or in the middle of one.
  if (all.length !== (usage.claims ?? 0)) return {};
  const yields = (claim: Claim) =>
    claim.desired === 'stop' ||
    (replaces && claim.incarnation === incarnation) ||
    (preemptsUpTo !== undefined && claim.priority <= preemptsUpTo);
  return combine(usage, total(all.filter(yields).map((claim) => claim.holds)), -1);
}

/** Whether a blocked job could use a node's room. It may say yes wrongly, at the cost of a pass, but never no. */
async function couldUse(platform: Platform, blocked: Blocked, offer: Offer, reserved: Amounts): Promise<boolean> {
  const { needs, nodes, incarnation } = blocked;
  const { node } = offer;
  if (nodes && !nodes.includes(shortId(node.id))) return false;
  if (!needs) return true;
  for (const need of needs) {
    if (need.spent?.some(({ attribute, values }) => values.includes(resolve(attribute, node) ?? null))) continue;
    const inTheWay = await usageInTheWay(offer, blocked, need);
    const usage = need.behindGang ? combine(inTheWay, reserved) : inTheWay;
    if (shortOf(usage, ceilingsFor(node, need.holds))) continue;
    const job = await getSpec(platform, { incarnation, version: need.version });
    const group = job?.TaskGroups.find((each) => each.Name === need.group);
    if (!job || !group) return true;
    if (!inScope(job, node) || filterFor(job, group)(node)) continue;
    // Cores and dynamic ports are not among the holds, since which they are depends on the node.
    const site = { node, usage, predecessors: [], optional: [], taken: undefined };
    if (typeof findRoom(demandOf(group), site, () => 0) !== 'string') return true;
  }
  return false;
}

/**
 * Prompts the first blocked job that could use a node's room, by priority and then age. That job's pass offers what is
 * left to the next, so room goes round in order without every blocked job running at once.
 */
export async function offerRoom(platform: Platform, nodeId: string, behind?: string): Promise<void> {
  const load = (await untilFresh(platform, () => readLoads(platform, [nodeId]))).get(nodeId);
  if (!load || !isSchedulable(load.node)) return;
  let claims: Promise<Claim[]> | undefined;
  const offer: Offer = { ...load, claims: () => (claims ??= readClaims(platform, nodeId)) };
  const ahead = reservedAhead(platform);
  for await (const { place, blocked } of waitingFor(platform, load.node.fingerprint.pool, behind)) {
    const reserved = blocked.needs?.some(({ behindGang }) => behindGang) ? (await ahead(place)).on(nodeId) : undefined;
    if (await couldUse(platform, blocked, offer, reserved ?? {})) {
      return write(platform, [putPrompt(platform, blocked, { kind: 'wake', nodeId, place })]);
    }
  }
}

/** Prompts every blocked job, after a change to the rules by which they were blocked. */
export async function wakeAll(platform: Platform): Promise<void> {
  const prompt = (blocked: Blocked) => write(platform, [putPrompt(platform, blocked, { kind: 'again' })]);
  await pMap(listBlocked(platform), prompt, { concurrency: WRITES_AT_ONCE });
}
