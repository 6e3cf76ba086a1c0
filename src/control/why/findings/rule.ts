import type { Constraint } from '../../../model/job.ts';
import type { RuleId } from '../../../model/placement-failure.ts';
import { constraintText } from '../../../scheduler/rules/constraints.ts';
import type { Rule } from '../../../scheduler/rules/rule.ts';
import { ruleLabel, wordReason } from '../../../wording/placement.ts';
import type { Evidence, Finder, Finding } from '../finding.ts';
import { sentence } from '../phrases.ts';
import { lowerCount, prescribe, type Remedy, withGroup } from '../remedies.ts';

const ADVICE: Record<Rule['kind'], string> = {
  capability: 'upgrade the agent, or replace the node with one that has a newer agent',
  constraint: 'add a node that meets the constraint',
  equipment: "provide what is missing in a node's agent settings, or change the job to do without it",
  obstacle: "choose another port, or take it out of the node's `reserved_ports`",
};

const ADVICE_BY_CODE: Partial<Record<RuleId['code'], string>> = {
  vault: "give a node's agent a `vault` block with `enabled = true` and an `address`, or set `vault` on its fleet",
  'volume-zone': 'add a node in that zone, or snapshot the volume and create another from it in a zone that has one',
  'volume-provider': 'add a node of a fleet, or see the warnings of `drover node status` for what the host lacks',
  'vault-unreached':
    "correct Vault's address, its certificate or the network; `drover node status` has the node's error",
};

function isBehind(constraint: Constraint, { code, subject }: RuleId): boolean {
  if (code === 'distinct-hosts') return constraint.Operand === 'distinct_hosts';
  if (code === 'distinct-property') return constraint.Operand === 'distinct_property' && constraint.LTarget === subject;
  return constraintText(constraint) === subject;
}

function dropConstraint(evidence: Evidence, id: RuleId): Remedy[] {
  const { group, view } = evidence;
  const without = <T extends { Constraints: Constraint[] }>(block: T): T => ({
    ...block,
    Constraints: block.Constraints.filter((each) => !isBehind(each, id)),
  });
  const { TaskGroups } = withGroup(evidence, { ...without(group), Tasks: group.Tasks.map(without) });
  return [{ wording: `remove the constraint ${ruleLabel(id)}`, job: { ...without(view.job), TaskGroups } }];
}

/** Finds the placement rules that exclude nodes: constraints, drivers, capabilities, host volumes, host networks, Vault and reserved ports. */
export const rule: Finder = async (evidence) => {
  const findings: Finding[] = [];
  for (const [{ kind, id, explain }, nodes] of evidence.unplaced?.filtered ?? []) {
    if (id.code === 'gang-reservation') continue;
    const remedies = kind === 'constraint' ? dropConstraint(evidence, id) : [];
    if (id.code === 'distinct-hosts' || id.code === 'distinct-property') remedies.push(...lowerCount(evidence));
    findings.push({
      kind,
      summary: sentence(wordReason(explain(nodes))),
      fix: await prescribe(evidence, remedies, ADVICE_BY_CODE[id.code] ?? ADVICE[kind]),
      nodeId: nodes.length === 1 ? nodes[0]?.id : undefined,
    });
  }
  return findings;
};
