import { isLive } from '../../../model/allocation.ts';
import { toMs } from '../../../model/job/duration.ts';
import { isSystemType } from '../../../model/job-kind.ts';
import { shortId } from '../../../model/short-id.ts';
import type { Evidence, Finder } from '../finding.ts';
import { lasting, type Sighting, toldOnce } from '../phrases.ts';

function prospect({ view, group, now, failure }: Evidence, since: number): string[] {
  if (isSystemType(view.head.type)) return [];
  if (group.Disconnect?.Replace === false) return ["It is not replaced, as the group's `disconnect` block asks."];
  const left = since + toMs(group.Disconnect?.StopOnClientAfter ?? 0) - now;
  if (left > 0) return [`It is replaced in ${lasting(left)}, when \`stop_on_client_after\` has run out.`];
  return failure ? ['No other node can take a replacement.'] : [];
}

export const nodeDown: Finder = (evidence) =>
  toldOnce(
    evidence.current.filter(isLive).flatMap((allocation): Sighting[] => {
      const { disconnectedAt: since, nodeId, nodeName, id } = allocation;
      if (since === undefined) return [];
      const finding = {
        kind: 'node-down',
        summary: `Node ${nodeName} has been down for ${lasting(evidence.now - since)}, so allocation ${shortId(id)} may or may not be running.`,
        details: prospect(evidence, since),
        fix: `Restart the agent on node ${nodeName}. If the host is gone for good: \`drover node purge ${nodeId}\`.`,
      };
      return [{ allocation, likeness: nodeId, finding }];
    }),
  );
