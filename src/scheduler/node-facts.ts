import type { Amounts } from '../model/amounts.ts';
import { digest } from '../model/digest.ts';
import type { PortRange } from '../model/fingerprint.ts';
import { capacityOf, type Node, nodeMeta } from '../model/node.ts';
import { usablePorts } from '../model/port-ranges.ts';
import { ATTACHMENTS } from '../model/volume-use.ts';
import { upsert } from './grouping.ts';

interface Facts {
  meta: Record<string, string>;
  capacity: Amounts;
  usablePorts: PortRange[];
  /** Nodes with the same likeness pass the same rules, but for rules on `unique.` attributes. */
  likeness: string;
}

const known = new WeakMap<Node, Facts>();

const shared = (values: Record<string, string>) => Object.entries(values).filter(([key]) => !key.startsWith('unique.'));

function workOut(node: Node): Facts {
  const { fingerprint } = node;
  const { datacenter, pool, nodeClass, drivers, hostVolumes, networks, attributes, ports } = fingerprint;
  const meta = nodeMeta(node);
  const equipment = [
    drivers,
    hostVolumes,
    networks.map((network) => network.name),
    ports.reserved,
    fingerprint.capabilities,
    fingerprint.volumeHost && [fingerprint.volumeHost.providers, fingerprint.volumeHost.zone],
  ];
  return {
    meta,
    capacity: { ...capacityOf(fingerprint), [ATTACHMENTS]: fingerprint.volumeHost?.maxAttachments ?? 0 },
    usablePorts: usablePorts(ports).ranges,
    likeness: digest([datacenter, pool, nodeClass, shared(attributes), shared(meta), equipment]),
  };
}

/**
 * A node's facts, worked out once for each revision. This is asked several times for each candidate, so a hit makes no
 * closure.
 */
export const factsOf = (node: Node): Facts => known.get(node) ?? upsert(known, node, () => workOut(node));

export const NODE_ID = '${node.unique.id}';

const NODE_FIELDS = new Map<string, (node: Node) => string>([
  [NODE_ID, (node) => node.id],
  ['${node.unique.name}', (node) => node.fingerprint.name],
  ['${node.datacenter}', (node) => node.fingerprint.datacenter],
  ['${node.class}', (node) => node.fingerprint.nodeClass],
  ['${node.pool}', (node) => node.fingerprint.pool],
  ['${node.region}', () => 'global'],
]);

export const isReference = (target: string): boolean => target.startsWith('${');
export const isUnique = (target: string): boolean => isReference(target) && target.includes('.unique.');

const own = (values: Record<string, string>, key: string) => (Object.hasOwn(values, key) ? values[key] : undefined);

/** Either side of a constraint: a reference to something of the node, or else a literal. */
export function resolve(target: string, node: Node): string | undefined {
  if (!isReference(target)) return target;
  if (target.startsWith('${attr.')) return own(node.fingerprint.attributes, target.slice('${attr.'.length, -1));
  if (target.startsWith('${meta.')) return own(factsOf(node).meta, target.slice('${meta.'.length, -1));
  return NODE_FIELDS.get(target)?.(node);
}
