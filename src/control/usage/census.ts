import type { Fingerprint } from '../../model/fingerprint.ts';
import { capacityOf, type Ledger, type Node } from '../../model/node.ts';
import type { Platform } from '../../platform/platform.ts';
import { readAllLedgers } from '../../store/ledgers.ts';
import { getNodes } from '../../store/nodes.ts';
import { type Gauges, gaugesOf } from '../history/gauges.ts';
import { type CountedJobs, countJobs } from './counted-jobs.ts';
import { readReports, Usage } from './readings.ts';

/** A census is the cluster's nodes, jobs and usage at one time, counted from the records for metrics and `drover top`. */

type Resources = Record<'cpu' | 'memory' | 'disk', number>;

export interface CountedNode
  extends Pick<Node, 'revision' | 'status' | 'eligible' | 'principal'>,
    Pick<Fingerprint, 'name' | 'datacenter' | 'pool' | 'nodeClass' | 'total'> {
  nodeId: string;
  capacity: Resources;
  allocated: Resources;
  /** The host's report of usage, in base64. */
  report?: string;
}

export interface Census extends CountedJobs {
  at: number;
  /** Of the families of jobs and nodes, read before anything was counted. */
  revision: string;
  gauges: Gauges;
  nodes: CountedNode[];
}

type Described = Omit<CountedNode, 'allocated' | 'report'>;

function described({ id, revision, status, eligible, principal, fingerprint }: Node): Described {
  const { name, datacenter, pool, nodeClass, total } = fingerprint;
  const capacity = capacityOf(fingerprint);
  return { nodeId: id, revision, status, eligible, principal, name, datacenter, pool, nodeClass, total, capacity };
}

/** A ledger has its node's revision, so only the nodes that have changed are read. */
async function countNodes(platform: Platform, all: readonly Ledger[], known: readonly CountedNode[]) {
  const ledgers = all.filter(({ status }) => status !== 'retired');
  const nodes = new Map<string, Described>(known.map((node) => [node.nodeId, node]));
  const changed = ledgers.filter(({ nodeId, revision }) => nodes.get(nodeId)?.revision !== revision);
  for (const node of await getNodes(
    platform,
    changed.map(({ nodeId }) => nodeId),
  ))
    nodes.set(node.id, described(node));
  const counted = ledgers.flatMap(({ nodeId, usage: { cpu = 0, memory = 0, disk = 0 } }) => {
    const node = nodes.get(nodeId);
    return node && node.status !== 'retired' ? [{ ...node, allocated: { cpu, memory, disk } }] : [];
  });
  const reports = await readReports(
    platform,
    counted.filter(({ status }) => status === 'ready'),
  );
  return counted.map((node): CountedNode => {
    const report = reports.get(node.nodeId);
    return { ...node, report: report && Buffer.from(report).toString('base64') };
  });
}

/** `last` only saves reads: nothing is taken from it that may have changed. */
export async function takeCensus(platform: Platform, revision: string, last: Census | undefined): Promise<Census> {
  const at = platform.clock.now();
  const ledgers = await readAllLedgers(platform);
  const [nodes, jobs] = await Promise.all([
    countNodes(platform, ledgers, last?.nodes ?? []),
    countJobs(platform, last, revision !== last?.revision),
  ]);
  return { ...jobs, at, revision, gauges: gaugesOf(ledgers), nodes };
}

export const usageIn = ({ nodes }: Census, now: number): Usage =>
  new Usage(
    nodes.flatMap(({ nodeId, report }) => (report ? [[nodeId, Buffer.from(report, 'base64')] as const] : [])),
    now,
  );
