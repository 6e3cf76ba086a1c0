import { isLive } from '../../../model/allocation.ts';
import { toMs } from '../../../model/job/duration.ts';
import { isSystemType } from '../../../model/job-kind.ts';
import { shortId } from '../../../model/short-id.ts';
import { awaitedUntil } from '../../../scheduler/awaited-nodes.ts';
import { goneBy } from '../../../scheduler/gang/formation.ts';
import { glanceAtFleet } from '../../scheduling/loads.ts';
import type { Evidence, Finder } from '../finding.ts';
import { lasting, type Sighting, toldOnce } from '../phrases.ts';

function prospect({ view, group, now, failure }: Evidence, since: number, awaited?: number): string[] {
  if (isSystemType(view.head.type)) return [];
  if (group.Disconnect?.Replace === false) return ["It is not replaced, as the group's `disconnect` block asks."];
  if (group.Gang) {
    const at = goneBy(group, { disconnectedAt: since });
    const until = at === undefined ? 'a member ends or the node is retired' : `${lasting(at - now)} from now at most`;
    return [`Its gang is left running, until ${until}.`];
  }
  const left = since + toMs(group.Disconnect?.StopOnClientAfter ?? 0) - now;
  if (left > 0) return [`It is replaced in ${lasting(left)}, when \`stop_on_client_after\` has run out.`];
  if (awaited) {
    const when = `It is replaced in ${lasting(awaited - now)}, unless its node returns.`;
    return [`Other nodes went down with it, so the network may be at fault. ${when}`];
  }
  return failure ? ['No other node can take a replacement.'] : [];
}

export const downNodeFix = (name: string, id: string): string =>
  `Restart the agent on node ${name}. If the host is gone for good: \`drover node purge ${id}\`.`;

export const nodeDown: Finder = async (evidence) => {
  const silent = evidence.current.filter((each) => isLive(each) && each.disconnectedAt !== undefined);
  if (silent.length === 0) return [];
  const loads = await glanceAtFleet(evidence.platform);
  return toldOnce(
    silent.flatMap((allocation): Sighting[] => {
      const { disconnectedAt: since, nodeId, nodeName, id } = allocation;
      if (since === undefined) return [];
      const node = loads.get(nodeId)?.node;
      const finding = {
        kind: 'node-down',
        summary: `Node ${nodeName} has been down for ${lasting(evidence.now - since)}, so allocation ${shortId(id)} may or may not be running.`,
        details: prospect(evidence, since, node && awaitedUntil(node, loads, evidence.now)),
        fix: downNodeFix(nodeName, nodeId),
      };
      return [{ allocation, likeness: nodeId, finding }];
    }),
  );
};
