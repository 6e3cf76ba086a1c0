import { matchesGlob } from '../../model/glob.ts';
import type { Job, TaskGroup } from '../../model/job.ts';
import { ALL_POOLS, type Node } from '../../model/node.ts';
import { upsert } from '../grouping.ts';
import { factsOf } from '../node-facts.ts';
import { capabilities } from './capabilities.ts';
import { constraints } from './constraints.ts';
import { drivers } from './drivers.ts';
import { hostNetworks } from './host-networks.ts';
import { hostVolumes } from './host-volumes.ts';
import { reservedPorts } from './reserved-ports.ts';
import type { Rule, RuleSource } from './rule.ts';

/** A node is counted against the first rule that it fails. */
const SOURCES: readonly RuleSource[] = [constraints, drivers, hostVolumes, hostNetworks, capabilities, reservedPorts];

/** Finds the rule that excludes a node, asking once for each class of like nodes. */
export function filterFor(job: Job, group: TaskGroup, kinds?: readonly Rule['kind'][]) {
  const rules = SOURCES.flatMap((source) => source(job, group)).filter((rule) => kinds?.includes(rule.kind) ?? true);
  const perNode = rules.filter((rule) => rule.perNode);
  const byLikeness = new Map<string, Rule | null>();
  return (node: Node): Rule | undefined => {
    const find = () => rules.find((rule) => !rule.perNode && !rule.passes(node)) ?? null;
    return perNode.find((rule) => !rule.passes(node)) ?? upsert(byLikeness, factsOf(node).likeness, find) ?? undefined;
  };
}

export const inPool = (job: Job, node: Node): boolean =>
  job.NodePool === ALL_POOLS || job.NodePool === node.fingerprint.pool;

export const inDatacenters = (job: Job, node: Node): boolean =>
  job.Datacenters.some((pattern) => matchesGlob(pattern, node.fingerprint.datacenter));

export const inScope = (job: Job, node: Node): boolean => inPool(job, node) && inDatacenters(job, node);
