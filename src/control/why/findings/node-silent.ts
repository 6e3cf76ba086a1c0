import { isLive } from '../../../model/allocation.ts';
import { shortId } from '../../../model/short-id.ts';
import type { Finder } from '../finding.ts';
import { lasting, type Sighting, toldOnce } from '../phrases.ts';

/** Allocations on nodes that are not yet marked down, because the network is suspected. */
export const nodeSilent: Finder = ({ current, nodes, now }) =>
  toldOnce(
    current.filter(isLive).flatMap((allocation): Sighting[] => {
      const { nodeId, nodeName, id } = allocation;
      const since = nodes.get(nodeId)?.silentSince;
      if (since === undefined) return [];
      const finding = {
        kind: 'node-silent',
        summary: `Node ${nodeName} has been silent for ${lasting(now - since)}, so allocation ${shortId(id)} may or may not be running.`,
        details: ['The network may be at fault, so the node gets longer to return before it is marked down.'],
        fix: `Check the network between node ${nodeName} and the control plane. If the host is gone for good: \`drover node purge ${nodeId}\`.`,
      };
      return [{ allocation, likeness: nodeId, finding }];
    }),
  );
