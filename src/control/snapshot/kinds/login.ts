import { z } from 'zod';
import { AuthMethod, BindingRule } from '../../../model/login.ts';
import type { Platform } from '../../../platform/platform.ts';
import { authMethods, bindingRules } from '../../../store/login.ts';
import { listMethods, saveMethod } from '../../access/login/methods.ts';
import { saveRule } from '../../access/login/rules.ts';
import { decryptSecret } from '../../encryption/secrets.ts';
import { compare, each, ifLost, noting, WITHOUT_INDEXES } from '../compare.ts';
import { hold, type Judgement, type Loading, ref } from '../kind.ts';
import { aclName, ofAccess } from './access.ts';

/** Whoever came in by a login may have no other way in, and nothing says which method or rule admitted them. */
function sparingLogin({ operator: { token } }: Loading, judged: Judgement): Judgement {
  const isOfLogin = token !== undefined && !token.secret && token.expiresAt !== undefined;
  if (judged.action !== 'replace' || !isOfLogin) return judged;
  return hold("it differs, and your own login may depend on it; to replace it, use a token that is not a login's");
}

const SavedMethod = AuthMethod.omit(WITHOUT_INDEXES).extend({ name: aclName, clientSecret: z.string() });

const opened = async (platform: Platform, method: AuthMethod) => ({
  ...method,
  clientSecret: method.clientSecret
    ? await decryptSecret(platform, ['auth-method', method.name], method.clientSecret)
    : '',
});

export const AUTH_METHOD = ofAccess<z.infer<typeof SavedMethod>>({
  name: 'auth-method',
  records: ['auth-method', 'auth-method-directory'],
  schema: SavedMethod,
  nameOf: ({ name }) => name,
  list: (platform, from) =>
    each(
      authMethods.list(platform, { from }),
      ({ name }) => name,
      (method) => opened(platform, method),
    ),
  has: authMethods.get,
  async judge(loading, saved) {
    const { operator, platform } = loading;
    const here = await authMethods.get(platform, saved.name);
    const rival =
      saved.isDefault && (await listMethods(platform)).find((other) => other.isDefault && other.name !== saved.name);
    const value = rival ? { ...saved, isDefault: false } : saved;
    const write = () => saveMethod(operator, value.name, () => value);
    const judged = compare(
      SavedMethod,
      here && (await opened(platform, here).catch(ifLost({ ...here, clientSecret: '' }))),
      value,
      write,
    );
    return noting(sparingLogin(loading, judged), rival && `not as the default, which here is "${rival.name}"`);
  },
});

const SavedRule = BindingRule.omit(WITHOUT_INDEXES).extend({ id: z.guid() });

export const BINDING_RULE = ofAccess<z.infer<typeof SavedRule>>({
  name: 'binding-rule',
  records: ['binding-rule'],
  schema: SavedRule,
  nameOf: ({ id }) => id,
  links: ({ method }) => ({ needs: [ref('auth-method', method)] }),
  list: (platform, from) =>
    each(
      bindingRules.list(platform, { from }),
      ({ id }) => id,
      (rule) => rule,
    ),
  async judge(loading, value) {
    const { operator, platform } = loading;
    const write = () => saveRule(operator, value.id, () => value, { mayBeNew: true });
    const judged = sparingLogin(loading, compare(SavedRule, await bindingRules.get(platform, value.id), value, write));
    const gift = value.bindType === 'management' ? 'a management token' : `the ${value.bindType} ${value.bindName}`;
    const whom = value.selector ? `where ${value.selector}` : 'to everyone';
    return noting(judged, 'write' in judged && `logins through ${value.method} give ${gift} ${whom}`);
  },
});
