import { nodeExcerpt } from '../../model/excerpt.ts';
import { inRanges } from '../../model/port-ranges.ts';
import { portsOf } from '../place/demand.ts';
import type { RuleSource } from './rule.ts';

/** Reserved ports bar new placements and are in no ledger, so reserving a held one cannot make a node overfull. */
export const reservedPorts: RuleSource = (_job, group) =>
  portsOf(group)
    .filter(({ port }) => port.Value !== 0 && !port.IgnoreCollision)
    .map(({ port }) => ({
      id: { code: 'reserved-port', subject: String(port.Value) },
      kind: 'obstacle',
      passes: (node) => !inRanges(node.fingerprint.ports.reserved, port.Value),
      explain: (nodes) => ({ code: 'reserved-port', port: port.Value, nodes: nodeExcerpt(nodes) }),
    }));
