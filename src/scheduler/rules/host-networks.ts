import { nodeExcerpt } from '../../model/excerpt.ts';
import { networkOf, portsOf } from '../place/demand.ts';
import type { RuleSource } from './rule.ts';

export const hostNetworks: RuleSource = (_job, group) =>
  [...new Set(portsOf(group).map(({ port }) => port.HostNetwork))].map((name) => ({
    id: { code: 'host-network', subject: name },
    kind: 'equipment',
    perNode: name.includes('.unique.'),
    passes: (node) => networkOf(node, name) !== undefined,
    explain: (nodes) => ({ code: 'host-network', network: name, nodes: nodeExcerpt(nodes) }),
  }));
