import { LRUCache } from 'lru-cache';
import { RE2JS } from 're2js';
import type { Constraint } from '../../model/job.ts';
import type { Node } from '../../model/node.ts';
import { upsert } from '../grouping.ts';
import { resolve } from '../node-facts.ts';
import { satisfies } from './versions.ts';

const patterns = new LRUCache<string, RE2JS | false>({ max: 256 });

/** Validation has checked a literal pattern, but one can also come from a node's meta. */
function compile(pattern: string): RE2JS | false {
  try {
    return RE2JS.compile(pattern);
  } catch {
    return false;
  }
}

function matchesPattern(text: string, pattern: string): boolean {
  const compiled = upsert(patterns, pattern, () => compile(pattern));
  return compiled ? compiled.matcher(text).find() : false;
}

const NUMBER = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;

/** Compares as numbers when both sides are, and else as text. */
function order(left: string, right: string): number {
  if (NUMBER.test(left) && NUMBER.test(right)) return Number(left) - Number(right);
  return Buffer.compare(Buffer.from(left), Buffer.from(right));
}

const members = (list: string): string[] => list.split(',').map((member) => member.trim());

function among(list: string): (member: string) => boolean {
  const all = new Set(members(list));
  return (member) => all.has(member);
}

function holds(operator: Constraint['Operand'], left: string | undefined, right: string | undefined): boolean {
  if (operator === 'is_set') return left !== undefined;
  if (operator === 'is_not_set') return left === undefined;
  if (operator === '!=' || operator === 'not') return left !== right;
  if (left === undefined || right === undefined) return false;
  switch (operator) {
    case '=':
    case '==':
    case 'is':
      return left === right;
    case '<':
      return order(left, right) < 0;
    case '<=':
      return order(left, right) <= 0;
    case '>':
      return order(left, right) > 0;
    case '>=':
      return order(left, right) >= 0;
    case 'regexp':
      return matchesPattern(left, right);
    case 'version':
    case 'semver':
      return satisfies(left, right, operator);
    case 'set_contains':
    case 'set_contains_all':
      return members(right).every(among(left));
    case 'set_contains_any':
      return members(right).some(among(left));
    case 'distinct_hosts':
    case 'distinct_property':
      return true;
  }
}

/** Whether an operator holds, for constraints and affinities alike. */
export const matches = ({ LTarget, Operand, RTarget }: Constraint, node: Node): boolean =>
  holds(Operand, resolve(LTarget, node), resolve(RTarget, node));
