import type { Affinity, Job, TaskGroup } from '../../model/job.ts';
import type { Node } from '../../model/node.ts';
import type { SchedulerConfig } from '../../model/scheduler-config.ts';
import { factsOf } from '../node-facts.ts';
import { matches } from '../rules/operators.ts';
import type { Room } from './room.ts';
import type { Spreading } from './spread.ts';

/** Every score is from -1 to 1, and a node's is the sum of them. */

/** From 0 for an empty node to 1 for a full one. The powers favour nodes whose CPU and memory fill evenly. */
export function packingScore({ node, settled }: Room, algorithm: SchedulerConfig['algorithm']): number {
  const { capacity } = factsOf(node);
  const free = (resource: 'cpu' | 'memory') =>
    Math.max(0, 1 - settled[resource] / Math.max(1, capacity[resource] ?? 0));
  const packed = (20 - 10 ** free('cpu') - 10 ** free('memory')) / 18;
  return algorithm === 'binpack' ? packed : 1 - packed;
}

/** Keeps a group's allocations apart, so that one node's failure takes few of them. */
export const antiAffinityScore = (alreadyThere: number, count: number): number =>
  alreadyThere === 0 ? 0 : -Math.min(1, (alreadyThere + 1) / Math.max(1, count));

export const affinitiesOf = (job: Job, group: TaskGroup): Affinity[] => [
  ...job.Affinities,
  ...group.Affinities,
  ...group.Tasks.flatMap((task) => task.Affinities),
];

export function affinityScore(affinities: readonly Affinity[], node: Node): number {
  let [matched, weights] = [0, 0];
  for (const affinity of affinities) {
    weights += Math.abs(affinity.Weight);
    if (matches(affinity, node)) matched += affinity.Weight;
  }
  return weights && matched / weights;
}

export function spreadScore(spreadings: readonly Spreading[], node: Node): number {
  let [sum, weights] = [0, 0];
  for (const spreading of spreadings) {
    weights += spreading.spread.Weight;
    sum += spreading.spread.Weight * spreading.score(node);
  }
  return weights && sum / weights;
}

/** Favours, of the nodes where something must be preempted, those with the fewest victims and of the least priority. */
export function preemptionScore({ follows }: Room): number {
  const cost = follows.reduce((sum, { victim }) => sum + (victim ? victim.priority + 10 : 0), 0);
  return -cost / 10;
}
