import { z } from 'zod';
import { ACL_NAME, Policy, Role, Token } from '../../../model/acl.ts';
import { sha256 } from '../../../model/digest.ts';
import { timeOfIndex } from '../../../model/stamp.ts';
import type { Platform } from '../../../platform/platform.ts';
import { policies, revocations, roles, rolesByName, tokens } from '../../../store/registries.ts';
import { applyPolicy } from '../../access/policies.ts';
import { rolesOf, saveRole } from '../../access/roles.ts';
import { secretOfToken } from '../../access/token-secrets.ts';
import { placeToken, ttlOf } from '../../access/tokens.ts';
import { compare, each, noting, WITHOUT_INDEXES } from '../compare.ts';
import { hold, type Kind, ref, within } from '../kind.ts';

/** Where no token is checked, no rule of access is stored: it would seem to protect something. */
export const ofAccess = <T>(kind: Kind<T>): Kind<T> => ({
  ...kind,
  judge: async (loading, value) =>
    loading.platform.settings.tokensRequired
      ? kind.judge(loading, value)
      : hold('this cluster checks no tokens; start "drover dev" with --acl'),
});

export const aclName = z.string().regex(ACL_NAME);

const SavedPolicy = Policy.omit(WITHOUT_INDEXES).extend({ name: aclName });

export const POLICY = ofAccess<z.infer<typeof SavedPolicy>>({
  name: 'policy',
  records: ['policy', 'attached-policy'],
  schema: SavedPolicy,
  nameOf: ({ name }) => name,
  links: ({ workload }) => ({
    of:
      workload &&
      (workload.jobId ? ref('job', within(workload.namespace, workload.jobId)) : ref('namespace', workload.namespace)),
  }),
  list: (platform, from) =>
    each(
      policies.list(platform, { from }),
      ({ name }) => name,
      (policy) => policy,
    ),
  has: policies.get,
  judge: async ({ operator, platform }, value) =>
    compare(SavedPolicy, await policies.get(platform, value.name), value, () => applyPolicy(operator, value)),
});

const SavedRole = Role.omit(WITHOUT_INDEXES).extend({ id: z.guid(), name: aclName });

export const ROLE = ofAccess<z.infer<typeof SavedRole>>({
  name: 'role',
  records: ['role', 'role-name'],
  schema: SavedRole,
  nameOf: ({ name }) => name,
  links: (role) => ({ needs: role.policies.map((name) => ref('policy', name)) }),
  list: (platform, from) =>
    each(
      rolesByName.list(platform, { from }),
      ({ name }) => name,
      async (role) => {
        // A role may name a policy that has been deleted, which no new role can.
        const known = new Set((await policies.getMany(platform, role.policies)).map(({ name }) => name));
        return { ...role, policies: role.policies.filter((name) => known.has(name)) };
      },
    ),
  has: rolesByName.get,
  async judge({ operator, platform }, { id: savedId, ...settings }) {
    const here = (await rolesByName.get(platform, settings.name)) ?? (await roles.get(platform, savedId));
    const id = here?.id ?? savedId;
    const known = new Set((await policies.getMany(platform, here?.policies ?? [])).map(({ name }) => name));
    const counts = (name: string) => known.has(name) || settings.policies.includes(name);
    const standing = here && { ...here, policies: here.policies.filter(counts) };
    return compare(SavedRole, standing, { ...settings, id }, () =>
      saveRole(operator, id, settings, { mayBeNew: true }),
    );
  },
});

/** Roles go by name, since one of that name may have another ID here. A login's token has only the hash of its secret. */
const SavedToken = Token.omit({ ...WITHOUT_INDEXES, secret: true, roleIds: true })
  .extend({
    accessorId: z.guid(),
    secretHash: z.string().min(1),
    secret: z.string().optional(),
    roles: z.array(aclName),
  })
  .refine(({ secret, secretHash }) => !secret || sha256(secret) === secretHash, 'the secret does not match its hash');
type SavedToken = z.infer<typeof SavedToken>;

const hasExpired = ({ clock }: Platform, { expiresAt }: Pick<Token, 'expiresAt'>) =>
  expiresAt !== undefined && expiresAt <= clock.now();

async function withoutSecret(platform: Platform, token: Token) {
  const names = (await rolesOf(platform, token)).map(({ name }) => name);
  return { ...token, ttl: ttlOf(token), secret: undefined, roles: names.sort() };
}

const REVIVE = 'to undo that, pass --revive-tokens';

export const TOKEN = ofAccess<SavedToken>({
  name: 'token',
  records: ['token', 'token-secret'],
  schema: SavedToken,
  nameOf: ({ accessorId, name }) => (name ? `${accessorId} (${name})` : accessorId),
  links: (token) => ({ needs: token.roles.map((name) => ref('role', name)) }),
  list: (platform, from) =>
    each(
      tokens.list(platform, { from }),
      ({ accessorId }) => accessorId,
      async (token) =>
        hasExpired(platform, token)
          ? undefined
          : { ...(await withoutSecret(platform, token)), secret: (await secretOfToken(platform, token)) || undefined },
    ),

  async judge({ operator, platform, terms }, value) {
    const { roles: names, secret, ...settings } = value;
    const { accessorId } = settings;
    if (hasExpired(platform, value)) return hold('it has expired');
    const here = await tokens.get(platform, accessorId);
    const write = async () => {
      const roleIds = (await rolesByName.getMany(platform, names)).map(({ id }) => id);
      await placeToken(operator, { ...settings, roleIds }, secret, { revives: terms.reviveTokens });
    };
    const judged = compare(
      SavedToken,
      here && (await withoutSecret(platform, here)),
      { ...value, secret: undefined },
      write,
    );
    if (judged.action === 'keep') return judged;
    if (here && accessorId === operator.token?.accessorId)
      return hold('it differs, and is the token that you are using');
    // A token that has changed may have had rights taken away, which is a revocation too.
    if (here) return terms.reviveTokens ? judged : hold(`it has been changed here; ${REVIVE}`);
    const revoked = await revocations.get(platform, accessorId);
    if (!revoked) return noting(judged, value.type === 'management' && 'a management token');
    const when = `it was revoked here at ${new Date(timeOfIndex(revoked.modifyIndex)).toISOString().slice(0, 19)}Z`;
    return terms.reviveTokens ? noting(judged, when) : hold(`${when}; ${REVIVE}`);
  },
});
