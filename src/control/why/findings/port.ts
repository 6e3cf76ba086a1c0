import type { Claim } from '../../../model/allocation.ts';
import type { Network } from '../../../model/job.ts';
import { shortId } from '../../../model/short-id.ts';
import { ANY_PORT } from '../../../scheduler/place/room.ts';
import type { NodeLoad } from '../../../scheduler/state.ts';
import { readClaims } from '../../../store/claims.ts';
import { wordReasons } from '../../../wording/placement.ts';
import { counted } from '../../../wording/text.ts';
import type { Evidence, Finder, Finding } from '../finding.ts';
import { sentence } from '../phrases.ts';
import { lowerCount, prescribe, type Remedy, withGroup } from '../remedies.ts';

/** Bounds the holders that are named, since each is a read of a node's claims. */
const MAX_HOLDERS_NAMED = 4;

/** A claim's owner, in as much detail as the reader may have. */
export function ownerOf(
  { permissions, view: { head } }: Evidence,
  { allocId, namespace, jobId }: Pick<Claim, 'allocId' | 'namespace' | 'jobId'>,
): string {
  if (!permissions.onJob({ namespace, jobId }, 'read-job'))
    return namespace === head.namespace ? 'a job that the token may not read' : 'a job in another namespace';
  const job = namespace !== head.namespace ? `job "${jobId}" in namespace "${namespace}"` : `job "${jobId}"`;
  return `allocation ${shortId(allocId)} of ${namespace === head.namespace && jobId === head.jobId ? 'this job' : job}`;
}

function makeDynamic(evidence: Evidence, value: number): Remedy[] {
  const { group } = evidence;
  const loosened = (network: Network): Network => ({
    ...network,
    ReservedPorts: network.ReservedPorts.filter(({ Value }) => Value !== value),
    DynamicPorts: [
      ...network.DynamicPorts,
      ...network.ReservedPorts.filter(({ Value }) => Value === value).map((each) => ({ ...each, Value: 0 })),
    ],
  });
  const Tasks = group.Tasks.map((task) => ({
    ...task,
    Resources: { ...task.Resources, Networks: task.Resources.Networks.map(loosened) },
  }));
  const job = withGroup(evidence, { Networks: group.Networks.map(loosened), Tasks });
  return [{ wording: `remove \`static = ${value}\`, so that the port is a dynamic one`, job }];
}

async function held(evidence: Evidence, resource: string, loads: NodeLoad[]): Promise<Finding> {
  const value = Number(resource.slice(ANY_PORT.length));
  const named = loads.slice(0, MAX_HOLDERS_NAMED).map(async ({ node, usage }) => {
    const claims = (await readClaims(evidence.platform, node.id)).filter(({ holds }) => holds[resource]);
    const claim = claims.find(({ desired }) => desired === 'run') ?? claims[0];
    const unclaimed = usage.strays ? 'a stray' : 'an allocation that has just ended';
    const holder = claim ? ownerOf(evidence, claim) : unclaimed;
    return `Port ${value} on node ${node.fingerprint.name} is held by ${holder}.`;
  });
  const [summary = '', ...details] = await Promise.all(named);
  if (loads.length > MAX_HOLDERS_NAMED) details.push(`It is held on ${counted(loads.length, 'node')} in all.`);
  const remedies = [...makeDynamic(evidence, value), ...lowerCount(evidence)];
  const fix = await prescribe(evidence, remedies, `stop what holds port ${value}, or add a node`);
  return { kind: 'port', summary, details, fix, nodeId: loads[0]?.node.id };
}

export const port: Finder = async (evidence) => {
  const findings: Finding[] = [];
  for (const { resource, loads, reasons } of evidence.unplaced?.shortages ?? []) {
    if (resource === ANY_PORT) {
      const advice = "widen the nodes' range with `min_dynamic_port` and `max_dynamic_port`, or add a node";
      const fix = await prescribe(evidence, lowerCount(evidence), advice);
      findings.push({ kind: 'port', summary: sentence(wordReasons(reasons)), fix, nodeId: loads[0]?.node.id });
    } else if (resource.startsWith(ANY_PORT)) findings.push(await held(evidence, resource, loads));
  }
  return findings;
};
