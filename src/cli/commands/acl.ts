import type { Command } from '@commander-js/extra-typings';
import { group, withExamples } from '../declare.ts';
import type { Session } from '../session.ts';
import { addAuthMethods } from './acl/auth-method.ts';
import { addBindingRules } from './acl/binding-rule.ts';
import { addLoad } from './acl/load.ts';
import { addPolicies } from './acl/policy.ts';
import { addRoles } from './acl/role.ts';
import { addTokens } from './acl/token.ts';

export function register(acl: Command, session: Session): void {
  withExamples(acl, ['acl policy apply deployer deployer.hcl', 'acl token create --policy deployer --ttl 8h']);
  addPolicies(group(acl, 'policy', 'Manage policies: named sets of rules'), session);
  addRoles(group(acl, 'role', 'Manage roles: named sets of policies'), session);
  addTokens(group(acl, 'token', 'Manage tokens'), session);
  addAuthMethods(group(acl, 'auth-method', 'Manage auth methods: the identity providers that may log in'), session);
  addBindingRules(group(acl, 'binding-rule', 'Manage binding rules: what each login is given'), session);
  addLoad(acl, session);
}
