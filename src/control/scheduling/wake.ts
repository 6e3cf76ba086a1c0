import { isSchedulable } from '../../model/node.ts';
import type { Blocked } from '../../model/prompt.ts';
import { shortId } from '../../model/short-id.ts';
import type { Platform } from '../../platform/platform.ts';
import { ceilingsFor, shortOf } from '../../scheduler/place/fit.ts';
import { filterFor, inScope } from '../../scheduler/rules/list.ts';
import type { NodeLoad } from '../../scheduler/state.ts';
import { waitingFor } from '../../store/blocked.ts';
import { untilFresh, write } from '../../store/core/access.ts';
import { putPrompt } from '../../store/prompts.ts';
import { getSpec } from '../../store/specs.ts';
import { readLoads } from './loads.ts';

/** Whether a blocked job could use a node's room. It may say yes wrongly, at the cost of a pass, but never no. */
async function couldUse(platform: Platform, { needs, nodes, incarnation }: Blocked, { node, usage }: NodeLoad) {
  if (nodes && !nodes.includes(shortId(node.id))) return false;
  if (!needs) return true;
  for (const { group: name, version, holds } of needs) {
    if (shortOf(usage, ceilingsFor(node, holds))) continue;
    const job = await getSpec(platform, { incarnation, version });
    const group = job?.TaskGroups.find((each) => each.Name === name);
    if (!job || !group || (inScope(job, node) && !filterFor(job, group)(node))) return true;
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
  for await (const { place, blocked } of waitingFor(platform, load.node.fingerprint.pool, behind)) {
    if (await couldUse(platform, blocked, load)) {
      return write(platform, [putPrompt(platform, blocked, { kind: 'wake', nodeId, place })]);
    }
  }
}
