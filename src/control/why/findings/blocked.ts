import { type Node, takesNewWork } from '../../../model/node.ts';
import { isVolumeReason, type Reason } from '../../../model/placement-failure.ts';
import { factsOf } from '../../../scheduler/node-facts.ts';
import { filterFor, inScope } from '../../../scheduler/rules/list.ts';
import { wordReason } from '../../../wording/placement.ts';
import { glanceAtFleet } from '../../scheduling/loads.ts';
import type { Evidence, Finder } from '../finding.ts';
import { command, sentence } from '../phrases.ts';

/** Room that is taken wakes no waiting job, so the figures that its last pass stored are worked out again. */
async function withPresentFigures({ platform, view: { job }, group }: Evidence, reason: Reason): Promise<Reason> {
  if (reason.code !== 'resource') return reason;
  const { resource, asked } = reason;
  const excluded = filterFor(job, group);
  let nearest: { free: number; node: Node } | undefined;
  for (const { node, usage } of (await glanceAtFleet(platform)).values()) {
    const free = (factsOf(node).capacity[resource] ?? 0) - (usage[resource] ?? 0);
    if (free >= asked || (nearest && (free < nearest.free || (free === nearest.free && node.id > nearest.node.id))))
      continue;
    if (takesNewWork(node) && inScope(job, node) && !excluded(node)) nearest = { free, node };
  }
  return nearest ? { ...reason, free: nearest.free, nearest: nearest.node.fingerprint.name } : reason;
}

/** Tells the failure that the last pass stored, for an answer that does not run the planner. */
export const blocked: Finder = async (evidence) => {
  const { failure, unplaced } = evidence;
  if (!failure || unplaced) return [];
  const ofRoom = failure.reasons.filter((reason) => !isVolumeReason(reason));
  if (ofRoom.length === 0 && failure.reasons.length > 0) return [];
  const reasons = await Promise.all(ofRoom.map((reason) => withPresentFigures(evidence, reason)));
  const [first = 'no node has room', ...rest] = reasons.map(wordReason);
  const { head } = evidence.view;
  const fix = evidence.isDiscreet ? `${command(head, 'why', head.jobId)} finds a change that would fit.` : undefined;
  return [{ kind: 'blocked', summary: sentence(first), details: rest.map(sentence), fix }];
};
