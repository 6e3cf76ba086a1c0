import type { PlacementMetric } from '../../wire/evaluation.ts';
import { counted } from '../../wording/text.ts';
import { bullets, indent } from '../output/layout.ts';
import { type Block, styled } from '../output/text.ts';

/** Which rule kept the allocation off how many nodes. */
export function placementReasons(metric: PlacementMetric): string[] {
  const each = (counts: Map<string, number>, say: (name: string, nodes: string) => string) =>
    [...counts].map(([name, count]) => say(name, counted(count, 'node')));
  const emptyDatacenters = [...metric.NodesAvailable].filter(([, count]) => count === 0);
  return [
    ...(metric.NodesEvaluated === 0 ? ["No ready, eligible node is in the job's datacenters and node pool"] : []),
    ...emptyDatacenters.map(([name]) => `Datacenter "${name}" has no available node`),
    ...each(metric.ConstraintFiltered, (name, nodes) => `Constraint "${name}" excluded ${nodes}`),
    ...each(metric.DimensionExhausted, (name, nodes) => `No room on ${nodes}: ${name}`),
    ...(metric.Drover?.Reasons ?? []),
  ];
}

export function placementFailures(failures: Map<string, PlacementMetric>): Block {
  return [...failures].flatMap(([group, metric]) => [
    styled('yellow', `Group "${group}": ${counted(metric.CoalescedFailures + 1, 'allocation')} cannot be placed`),
    ...indent(bullets(placementReasons(metric))),
  ]);
}
