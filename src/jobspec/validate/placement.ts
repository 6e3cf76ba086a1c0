import { type JobLocation, quote } from '../../model/job/findings.ts';
import type { Affinity, Constraint, Job, Spread } from '../../model/job.ts';
import { isInterpolated, uniqueNames } from './names.ts';

interface Rules {
  Constraints: Constraint[];
  Affinities: Affinity[];
  Spreads?: Spread[];
}

const TARGET = /^\$\{(?:(?:attr|meta)\..+|node\.(?:unique\.id|unique\.name|datacenter|class|pool|region))\}$/;
const VERSION_RANGE = /^(?:=|!=|>=?|<=?|~>)?\s*v?\d+(?:\.\d+)*(?:[-+A-Za-z~][\w.~+-]*)?$/;

/** The constraints, affinities and spreads of a job, a group or a task. */
export function validatePlacement(rules: Rules, job: Job, place: JobLocation): void {
  place.each(rules, 'Constraints', checkConstraint);
  place.each(rules, 'Affinities', (affinity, at) => {
    if (affinity.Weight === 0) at.at('Weight').problem('cannot be 0');
    checkComparison(affinity, at);
  });
  place.each(rules, 'Spreads', checkSpread);
  for (const field of ['Affinities', 'Spreads'] as const) {
    if (job.Type === 'system' && rules[field]?.length)
      place.at(field).problem('a system job runs on every node that fits');
  }
}

function checkConstraint(constraint: Constraint, place: JobLocation): void {
  const { Operand, LTarget, RTarget } = constraint;
  const value = place.at('RTarget');
  if (Operand === 'distinct_hosts') {
    if (!/^(?:|1|0|t|f|true|false)$/i.test(RTarget)) value.problem('must be true or false');
  } else if (Operand === 'distinct_property') {
    if (RTarget !== '' && !/^0*[1-9]\d{0,8}$/.test(RTarget)) value.problem('must be a count of at least 1');
    checkAttribute(LTarget, place.at('LTarget'));
  } else if (Operand === 'is_set' || Operand === 'is_not_set') {
    if (RTarget !== '') value.problem(`${Operand} takes no value`);
    checkAttribute(LTarget, place.at('LTarget'));
  } else {
    checkComparison(constraint, place);
  }
}

function checkAttribute(target: string, place: JobLocation): void {
  if (target === '') place.problem('is required');
  else if (isInterpolated(target) && !TARGET.test(target)) {
    const level = /^\$\{(?!attr|meta|node)/.test(target) ? 'problem' : 'warning';
    place.note(
      level,
      `${quote(target)} names nothing that a node has; use one whole \${attr.…}, \${meta.…} or \${node.…}`,
    );
  }
}

function checkComparison({ Operand, LTarget, RTarget }: Constraint, place: JobLocation): void {
  const value = place.at('RTarget');
  checkAttribute(LTarget, place.at('LTarget'));
  if (RTarget === '') value.problem('is required');
  else if (RTarget.startsWith('${')) checkAttribute(RTarget, value);
  else if (Operand === 'semver' && RTarget.includes('~>')) value.problem('"~>" needs the operator "version"');
  else if (Operand === 'version' || Operand === 'semver') {
    const bad = RTarget.split(',').find((range) => !VERSION_RANGE.test(range.trim()));
    if (bad !== undefined) value.problem(`${quote(bad)} is not a version range, such as ">= 1.2, < 2"`);
  }
}

function checkSpread(spread: Spread, place: JobLocation): void {
  checkAttribute(spread.Attribute, place.at('Attribute'));
  const unique = uniqueNames('target');
  place.each(spread, 'SpreadTarget', (target, at) => unique(target.Value, at));
  const total = spread.SpreadTarget.reduce((sum, target) => sum + target.Percent, 0);
  if (total > 100) place.at('SpreadTarget').problem(`the percentages add up to ${total}, which is over 100`);
}
