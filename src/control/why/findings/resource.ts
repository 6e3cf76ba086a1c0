import { isLive } from '../../../model/allocation.ts';
import { total } from '../../../model/amounts.ts';
import { ATTACHMENTS } from '../../../model/volume-use.ts';
import { factsOf } from '../../../scheduler/node-facts.ts';
import { demandOf } from '../../../scheduler/place/demand.ts';
import { ANY_PORT } from '../../../scheduler/place/room.ts';
import type { Ask, NodeLoad } from '../../../scheduler/state.ts';
import { wordReasons } from '../../../wording/placement.ts';
import { counted, UNITS } from '../../../wording/text.ts';
import type { Evidence, Finder, Finding } from '../finding.ts';
import { sentence } from '../phrases.ts';
import { lowerCount, prescribe, type Remedy, withGroup } from '../remedies.ts';

/** A task that is cut to less than this share of what it asked for is not likely to work. */
const LEAST_SHARE = 1 / 8;
/** The least CPU, memory or disk that a job may ask for. */
const LEAST_AMOUNT = 10;

const freeOn = ({ node, usage }: NodeLoad, name: string): number =>
  Math.max(0, (factsOf(node).capacity[name] ?? 0) - (usage[name] ?? 0));

/** The largest size of which this many fit into the free amounts. */
function largestFit(free: number[], count: number, asked: number): number {
  let [low, high] = [0, asked];
  while (high - low > 1) {
    const size = Math.floor((low + high) / 2);
    if (free.reduce((sum, amount) => sum + Math.floor(amount / size), 0) >= count) low = size;
    else high = size;
  }
  return low;
}

/** Takes the whole shortfall from the task that asks for most. */
function shrink(
  evidence: Evidence,
  name: 'cpu' | 'memory' | 'disk',
  loads: NodeLoad[],
  asks: readonly Ask[],
): Remedy[] {
  const { group, current, view } = evidence;
  const asked = demandOf(group)[name];
  // Old allocations give their room back as they are replaced, and each needs a place at the new size.
  const old = current.filter((each) => isLive(each) && each.version !== view.head.version);
  const returned = total(old.map((each) => ({ [each.nodeId]: each[name] })));
  const free = loads.map((load) => freeOn(load, name) + (returned[load.node.id] ?? 0));
  const cut = asked - largestFit(free, old.length + asks.filter(({ reason }) => reason !== 'update').length, asked);
  const field = name === 'cpu' ? 'CPU' : 'MemoryMB';
  const largest = group.Tasks.reduce((a, b) => (b.Resources[field] > a.Resources[field] ? b : a));
  const before = name === 'disk' ? asked : largest.Resources[field];
  const after = before - cut;
  if (after < Math.max(LEAST_AMOUNT, before * LEAST_SHARE)) return [];
  const change = `from ${before} to ${after} ${UNITS[name]}`;
  if (name === 'disk') {
    const job = withGroup(evidence, { EphemeralDisk: { ...group.EphemeralDisk, SizeMB: after } });
    return [{ wording: `lower the ephemeral disk of group "${group.Name}" ${change}`, job }];
  }
  const smaller = { ...largest, Resources: { ...largest.Resources, [field]: after } };
  const job = withGroup(evidence, { Tasks: group.Tasks.map((task) => (task === largest ? smaller : task)) });
  return [{ wording: `lower the ${name} of task "${largest.Name}" ${change}`, job }];
}

export const resource: Finder = async (evidence) => {
  const { shortages = [], asks = [] } = evidence.unplaced ?? {};
  const findings: Finding[] = [];
  for (const { resource: name, loads, reasons } of shortages.filter((each) => !each.resource.startsWith(ANY_PORT))) {
    const measured = name === 'cpu' || name === 'memory' || name === 'disk';
    const what = measured ? name : name === ATTACHMENTS ? 'volume attachments' : 'cores';
    const remedies = [...(measured ? shrink(evidence, name, loads, asks) : []), ...lowerCount(evidence)];
    findings.push({
      kind: 'resource',
      summary: sentence(wordReasons(reasons)),
      details: [
        `Waiting for room: ${counted(asks.length, 'allocation')}. Short of ${what}: ${counted(loads.length, 'node')}.`,
      ],
      fix: await prescribe(evidence, remedies, `add a node with enough ${what}, or stop other work`),
      nodeId: loads.reduce((a, b) => (freeOn(b, name) > freeOn(a, name) ? b : a)).node.id,
    });
  }
  return findings;
};
