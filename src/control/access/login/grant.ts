import { ACL_NAME, MAX_TOKEN_POLICIES, MAX_TOKEN_ROLES, type Token } from '../../../model/acl.ts';
import { sha256 } from '../../../model/digest.ts';
import { toMs } from '../../../model/job/duration.ts';
import type { AuthMethod, BindingRule } from '../../../model/login.ts';
import type { Platform } from '../../../platform/platform.ts';
import { policies, rolesByName, tokens } from '../../../store/registries.ts';
import { commit, type Operator } from '../../commit.ts';
import { Busy } from '../../rejection.ts';
import { proposeToken } from '../tokens.ts';
import { loginFailed, quoted } from './failure.ts';
import { boundName, type Claims, type Identity, identityOf, matches, tokenNameOf } from './identity.ts';
import { readRules } from './rules.ts';

/** Bounds what one JWT can have stored, however often it is sent. */
const LOGINS_PER_MINUTE = 10;
const MAX_SHOWN = 20;

/** The caller's own claims, for whoever must mend the rules. */
function described({ value, list }: Identity): string {
  const shown = (part: string, mapped: object) =>
    Object.entries(mapped).map(([name, claim]) => `${part}.${name} = ${quoted(claim)}`);
  return [...shown('value', value), ...shown('list', list)].slice(0, MAX_SHOWN).join(', ') || 'no mapped claims';
}

async function rightsOf(platform: Platform, method: AuthMethod, identity: Identity) {
  const rules = (await readRules(platform)).filter((rule) => rule.method === method.name && matches(rule, identity));
  if (rules.length === 0) throw loginFailed(`no binding rule of "${method.name}" matches ${described(identity)}`);
  if (rules.some(({ bindType }) => bindType === 'management')) return { type: 'management' as const, policies: [] };
  const named = (type: BindingRule['bindType']) =>
    rules
      .flatMap((rule) => (rule.bindType === type && boundName(rule, identity)) || [])
      .filter((name) => ACL_NAME.test(name));
  const roleIds = (await rolesByName.getMany(platform, named('role'))).map(({ id }) => id);
  const names = (await policies.getMany(platform, named('policy'))).map(({ name }) => name);
  if (roleIds.length + names.length === 0) {
    const wanted = rules
      .slice(0, MAX_SHOWN)
      .map((rule) => `${rule.bindType} ${quoted(boundName(rule, identity) ?? rule.bindName)}`);
    throw loginFailed(`the binding rules that match name nothing that exists: ${wanted.join(', ')}`);
  }
  if (roleIds.length > MAX_TOKEN_ROLES || names.length > MAX_TOKEN_POLICIES)
    throw loginFailed(`the binding rules give more than ${MAX_TOKEN_ROLES} roles or ${MAX_TOKEN_POLICIES} policies`);
  return { type: 'client' as const, policies: names, roleIds };
}

/**
 * The accessor IDs that a JWT may take in this minute. So the tokens are their own count, and no other row is needed.
 * The signature is left out, since one signature has several spellings.
 */
function accessorsFor({ clock }: Platform, jwt: string): string[] {
  const seed = `${sha256(jwt.slice(0, jwt.lastIndexOf('.')))}/${Math.floor(clock.now() / 60_000)}`;
  return Array.from({ length: LOGINS_PER_MINUTE }, (_, turn) =>
    sha256(`${seed}/${turn}`).replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, '$1-$2-$3-$4-$5'),
  );
}

/** Makes the token that the binding rules give to the verified claims of a JWT. */
export async function grantToken(
  operator: Operator,
  method: AuthMethod,
  jwt: string,
  claims: Claims,
): Promise<{ token: Token; secret: string }> {
  const { platform } = operator;
  const identity = identityOf(method.config, claims);
  const subject = typeof claims.sub === 'string' ? claims.sub : undefined;
  const settings = {
    ...(await rightsOf(platform, method, identity)),
    name: tokenNameOf(method, identity, subject),
    global: method.locality === 'global',
    expiresAt: platform.clock.now() + toMs(method.tokenTtl),
  };
  const action = { code: 'token.login', method: method.name, subject } as const;
  return commit({ ...operator, system: 'login' }, action, async () => {
    const candidates = accessorsFor(platform, jwt);
    const taken = new Set((await tokens.getMany(platform, candidates)).map(({ accessorId }) => accessorId));
    const free = candidates.find((id) => !taken.has(id));
    if (!free) throw new Busy(`login failed: this token has logged in ${LOGINS_PER_MINUTE} times within the minute`);
    return proposeToken(platform, free, settings);
  });
}
