import { quote } from '../../model/job/findings.ts';
import { didYouMean } from '../../model/job/suggest.ts';
import { evaluate, evaluateAs, tryEvaluate } from '../hcl/evaluate.ts';
import { Budget, type Scope } from '../hcl/scope.ts';
import { Fault } from '../hcl/source.ts';
import type { Expression, ExpressionOf } from '../hcl/syntax.ts';
import { convert, parseType } from '../hcl/types.ts';
import { composed, toSequence, type Value } from '../hcl/value.ts';
import { Arguments, type Builtin, type Builtins } from './arguments.ts';
import { COLLECTIONS } from './collections.ts';
import { CRYPTO } from './crypto.ts';
import { ENCODINGS } from './encodings.ts';
import { FORMAT } from './format.ts';
import { NETWORKS } from './networks.ts';
import { NUMBERS } from './numbers.ts';
import { STRINGS } from './strings.ts';
import { TIME } from './time.ts';
import { YAML } from './yaml.ts';

const PURE = {
  ...COLLECTIONS,
  ...CRYPTO,
  ...ENCODINGS,
  ...FORMAT,
  ...NETWORKS,
  ...NUMBERS,
  ...STRINGS,
  ...TIME,
  ...YAML,
};

type CallExpression = ExpressionOf<'call'>;
type Form = Pick<Builtin, 'fewest' | 'most'> & { run: (first: Expression, rest: Expression[], scope: Scope) => Value };

/** These functions take their arguments unevaluated. */
const FORMS = new Map<string, Form>([
  ['can', { fewest: 1, most: 1, run: (first, _, scope) => !(tryEvaluate(first, scope) instanceof Fault) }],
  ['try', { fewest: 1, most: Infinity, run: firstThatWorks }],
  [
    'convert',
    {
      fewest: 2,
      most: 2,
      run: (first, [type = first], scope) => convert(scope.budget.spendOn(evaluate(first, scope)), parseType(type)),
    },
  ],
]);

function firstThatWorks(first: Expression, rest: Expression[], scope: Scope): Value {
  let result = tryEvaluate(first, scope);
  for (const next of rest) if (result instanceof Fault) result = tryEvaluate(next, scope);
  if (result instanceof Fault) throw result;
  return result;
}

/** The outermost scope of a reading: the functions, no names, and a fresh budget. */
export function rootScope(more: Builtins = {}): Scope {
  const builtins = new Map(Object.entries({ ...PURE, ...more }));
  return { budget: new Budget(), call: (call, scope) => dispatch(builtins, call, scope) };
}

function dispatch(builtins: Map<string, Builtin>, call: CallExpression, scope: Scope): Value {
  const form = FORMS.get(call.name);
  if (form) {
    const [first = call, ...rest] = call.args;
    checkCount(call, form, call.args.length);
    if (call.spread) throw new Fault(`the arguments of ${call.name} cannot be expanded with ...`);
    return form.run(first, rest, scope);
  }
  const builtin = builtins.get(call.name);
  if (builtin) return apply(builtin, call, scope);
  scope.budget.spend(builtins.size);
  const suggestion = didYouMean(call.name, [...builtins.keys(), ...FORMS.keys()]);
  throw new Fault(`there is no function ${quote(call.name)}${suggestion}`);
}

const CALL_STEPS = 8;

function apply(builtin: Builtin, call: CallExpression, scope: Scope): Value {
  const { budget } = scope;
  const values = call.args.flatMap((arg, index) =>
    call.spread && index === call.args.length - 1
      ? budget.spendOn(evaluateAs(toSequence, arg, scope)).items
      : [evaluate(arg, scope)],
  );
  checkCount(call, builtin, values.length);
  const spans = call.args.map((arg) => arg.span);
  const args = new Arguments(values, spans, call.span, budget);
  if (builtin.isLookUp) return builtin.run(args);
  budget.spend(CALL_STEPS);
  for (const value of values) budget.spendOn(value);
  const result = budget.spendOn(builtin.run(args));
  return typeof result === 'string' ? composed(result) : result;
}

function checkCount({ name }: CallExpression, { fewest, most }: Pick<Builtin, 'fewest' | 'most'>, given: number): void {
  if (given >= fewest && given <= most) return;
  const count = most === fewest ? fewest : most === Infinity ? `at least ${fewest}` : `${fewest} to ${most}`;
  throw new Fault(`${name} takes ${count} argument${most === 1 ? '' : 's'}, not ${given}`);
}
