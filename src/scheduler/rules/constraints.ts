import { excerptOf } from '../../model/excerpt.ts';
import type { Constraint, TaskGroup } from '../../model/job.ts';
import { isReference, isUnique, resolve } from '../node-facts.ts';
import { matches } from './operators.ts';
import type { Rule, RuleSource } from './rule.ts';

/** Distinct constraints depend on where the job's other allocations are, so `AllocationCounts` judges them. */
export const isDistinct = ({ Operand }: Constraint): boolean =>
  Operand === 'distinct_hosts' || Operand === 'distinct_property';

export const groupConstraints = (group: TaskGroup): Constraint[] => [
  ...group.Constraints,
  ...group.Tasks.flatMap((task) => task.Constraints),
];

export const constraintText = ({ LTarget, Operand, RTarget }: Constraint): string =>
  `${LTarget} ${Operand} ${RTarget}`.trim();

function ruleOf(constraint: Constraint): Rule {
  const { LTarget, RTarget } = constraint;
  const subject = constraintText(constraint);
  return {
    id: { code: 'constraint', subject },
    kind: 'constraint',
    perNode: isUnique(LTarget) || isUnique(RTarget),
    passes: (node) => matches(constraint, node),
    explain(nodes) {
      const found = [LTarget, RTarget].filter(isReference).map((attribute) => {
        const values = nodes.map((node) => resolve(attribute, node));
        return {
          attribute,
          values: excerptOf(values.filter((value) => value !== undefined)),
          unset: values.includes(undefined),
        };
      });
      return { code: 'constraint', constraint: subject, excluded: nodes.length, found };
    },
  };
}

export const rulesOf = (constraints: readonly Constraint[]): Rule[] =>
  constraints.filter((each) => !isDistinct(each)).map(ruleOf);

/** The group's own constraints. Those of the job are the same for every group, so `filterFor` judges them once. */
export const constraints: RuleSource = (_job, group) => rulesOf(groupConstraints(group));
