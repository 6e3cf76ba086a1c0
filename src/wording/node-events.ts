import type { Node, NodeEventCode } from '../model/node.ts';

const EVENTS: Record<NodeEventCode, [subsystem: 'Cluster' | 'Drain', message: string]> = {
  registered: ['Cluster', 'Node registered'],
  'heartbeat-missed': ['Cluster', 'Node heartbeat missed'],
  reregistered: ['Cluster', 'Node reregistered by heartbeat'],
  eligible: ['Cluster', 'Node marked as eligible for scheduling'],
  ineligible: ['Cluster', 'Node marked as ineligible for scheduling'],
  revoked: ['Cluster', "Node's secret revoked"],
  'drain-set': ['Drain', 'Node drain strategy set'],
  'drain-updated': ['Drain', 'Node drain strategy updated'],
  'drain-complete': ['Drain', 'Node drain complete'],
  'drain-canceled': ['Drain', 'Node drain canceled'],
  purged: ['Cluster', 'Node purged'],
  collected: ['Cluster', 'Node collected'],
  'down-too-long': ['Cluster', 'Node retired after 24 hours down'],
  'instance-terminated': ['Cluster', 'EC2 instance terminated'],
};

export function wordNodeEvent({ at, code }: Node['events'][number]) {
  const [subsystem, message] = EVENTS[code];
  return { at, subsystem, message };
}
