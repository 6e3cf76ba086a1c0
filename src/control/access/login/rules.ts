import type { BindingRule } from '../../../model/login.ts';
import type { Indexes } from '../../../model/stamp.ts';
import type { Platform } from '../../../platform/platform.ts';
import { collect } from '../../../store/core/listing.ts';
import { indexesAfter } from '../../../store/core/registry.ts';
import { authMethods, bindingRules, getMethodDirectory, putMethodDirectory } from '../../../store/login.ts';
import { commit, type Operator } from '../../commit.ts';
import { Rejection } from '../../rejection.ts';
import { checkRule } from './identity.ts';

/** Bounds a login, which reads every rule once its caller's token has been verified. */
const MAX_RULES = 500;

export type RuleSettings = Omit<BindingRule, keyof Indexes | 'id'>;

export const readRules = (platform: Platform): Promise<BindingRule[]> => collect(bindingRules.list(platform));

export async function requireRule(platform: Platform, id: string): Promise<BindingRule> {
  const rule = await bindingRules.get(platform, id);
  if (!rule) throw new Rejection('notFound', 'ACL binding rule not found');
  return rule;
}

/**
 * Makes a rule, or with an ID changes one. `settingsAfter` is given the rule as it stands. With `mayBeNew`, a rule that
 * comes from elsewhere is made under its ID.
 */
export function saveRule(
  operator: Operator,
  id: string | undefined,
  settingsAfter: (read: BindingRule | undefined) => RuleSettings,
  { mayBeNew = false } = {},
): Promise<BindingRule> {
  const { platform } = operator;
  const ruleId = id ?? platform.random.uuid();
  return commit(
    operator,
    { code: mayBeNew ? 'binding-rule.apply' : id ? 'binding-rule.update' : 'binding-rule.create', ruleId },
    async () => {
      const directory = await getMethodDirectory(platform);
      const read = id ? await (mayBeNew ? bindingRules.get : requireRule)(platform, id) : undefined;
      const rule: BindingRule = { ...settingsAfter(read), id: ruleId, ...indexesAfter(platform, read) };
      if (read && read.method !== rule.method)
        throw new Rejection('invalid', "AuthMethod: a rule's method cannot change");
      const method = await authMethods.get(platform, rule.method);
      if (!method) throw new Rejection('invalid', `AuthMethod: cannot find auth method "${rule.method}"`);
      checkRule(rule, method.config);
      if (!read && (await readRules(platform)).length >= MAX_RULES)
        throw new Rejection('invalid', `a cluster has at most ${MAX_RULES} binding rules`);
      return { operations: [bindingRules.put(read, rule), putMethodDirectory(platform, directory)], result: rule };
    },
  );
}

export function deleteRule(operator: Operator, ruleId: string): Promise<void> {
  return commit(operator, { code: 'binding-rule.delete', ruleId }, async () => ({
    operations: [bindingRules.delete(await requireRule(operator.platform, ruleId))],
    result: undefined,
  }));
}
