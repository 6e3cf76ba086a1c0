import { z } from 'zod';
import { readRoles, resolveRoles, rolesOf } from '../../control/access/roles.ts';
import { secretOfToken } from '../../control/access/token-secrets.ts';
import {
  checkSettings,
  createToken,
  deleteToken,
  denied,
  findToken,
  placeToken,
  readTokens,
  requireToken,
  type TokenSettings,
  ttlOf,
  updateToken,
} from '../../control/access/tokens.ts';
import { MAX_TOKEN_POLICIES, MAX_TOKEN_ROLES, type Role, Token } from '../../model/acl.ts';
import { sha256 } from '../../model/digest.ts';
import { formatDuration, toMs } from '../../model/job/duration.ts';
import { timeOfIndex } from '../../model/stamp.ts';
import type * as wire from '../../wire/index.ts';
import { isBrought, isPrintedByNomad, UUID } from '../exports.ts';
import { bodyOf, duration, fields, flag, invalid, keyName, namedOnce, nanoseconds, secretOf, words } from '../input.ts';
import { pageOf } from '../page.ts';
import { empty, found, json } from '../reply.ts';
import { A_TOKEN, MANAGEMENT, NOTHING } from '../requirements.ts';
import { type Call, route } from '../route.ts';
import { indexesOf } from '../shapes/stamps.ts';
import { timestamp } from '../shapes/time.ts';

/** Where no token is checked, none can be made: it would seem to protect something. */
export const aclRoute: typeof route = (line, requirement, answer) =>
  route(line, requirement, (call) => {
    if (call.platform.settings.tokensRequired) return answer(call);
    throw invalid('ACL support disabled; start "drover dev" with --acl');
  });

/** `roles` holds at least the token's. One that has been deleted is left out. */
export const tokenShape = (token: Token, roles: readonly Role[]) => ({
  AccessorID: token.accessorId,
  Name: token.name,
  Type: token.type,
  Policies: token.policies,
  Roles: token.roleIds?.length
    ? roles.filter(({ id }) => token.roleIds?.includes(id)).map(({ id, name }) => ({ ID: id, Name: name }))
    : null,
  Global: token.global,
  CreateTime: timestamp(timeOfIndex(token.createIndex)),
  ExpirationTime: timestamp(token.expiresAt),
  ...indexesOf(token),
});

export async function tokenReply({ platform }: Call, token: Token, SecretID = '') {
  const ExpirationTTL = formatDuration(ttlOf(token));
  const sent = { ...tokenShape(token, await rolesOf(platform, token)), SecretID, ExpirationTTL } satisfies wire.Sent<
    typeof wire.Token
  >;
  return json(sent, token.modifyIndex);
}

const RoleLink = fields({ ID: keyName.default(''), Name: keyName.default('') })
  .refine(({ ID, Name }) => ID || Name, 'expected an ID or a Name')
  .transform(({ ID, Name }) => ({ id: ID, name: Name }));

const Body = fields({
  AccessorID: keyName.default(''),
  SecretID: words,
  Name: z.string().max(256).default(''),
  Type: Token.shape.type,
  Policies: z.array(z.string().min(1).max(128)).max(MAX_TOKEN_POLICIES).default([]),
  Roles: z.array(RoleLink).max(MAX_TOKEN_ROLES).default([]),
  Global: flag,
  ExpirationTTL: duration.pipe(nanoseconds.min(0)).default(0),
  ExpirationTime: z.iso.datetime({ offset: true }).transform(Date.parse).optional(),
});

/** Makes a token as another cluster printed it, so that whoever holds it need not be given a new one. */
async function load(call: Call, accessorId: string, secret: string, settings: TokenSettings) {
  const { expiresAt, ttl } = settings;
  if (!UUID.test(secret)) throw invalid('SecretID: expected a UUID');
  if (expiresAt === undefined && ttl)
    throw invalid('ExpirationTime: a token that is loaded needs it beside ExpirationTTL');
  if (expiresAt !== undefined && expiresAt <= call.platform.clock.now())
    throw invalid('ExpirationTime: it has already passed');
  checkSettings(settings);
  return tokenReply(
    call,
    await placeToken(call, { ...settings, accessorId, secretHash: sha256(secret) }, secret),
    secret,
  );
}

async function save(call: Call) {
  const { platform, request, id } = call;
  const body = bodyOf(request, Body);
  const { ExpirationTime: end, ExpirationTTL: ttl } = body;
  const { Name: name, Type: type, Policies: policies, Global: global } = body;
  const roleIds = await resolveRoles(platform, body.Roles, { orByName: isPrintedByNomad(call) });
  const settings: TokenSettings = { name, type, policies, roleIds, global, expiresAt: end, ttl };
  const accessorId = namedOnce('AccessorID', id, body.AccessorID);
  if (isBrought(call, accessorId) && body.SecretID && !(await findToken(platform, accessorId)))
    return load(call, accessorId, body.SecretID, settings);
  if (accessorId) {
    const { token, secret } = await updateToken(call, accessorId, settings);
    return tokenReply(call, token, secret);
  }
  const now = platform.clock.now();
  const expiresAt = end ?? (ttl > 0 ? now + toMs(ttl) : undefined);
  if (expiresAt !== undefined && expiresAt <= now) throw invalid('ExpirationTime: it has already passed');
  const { token, secret } = await createToken(call, { ...settings, expiresAt, ttl: end === undefined ? ttl : 0 });
  return tokenReply(call, token, secret);
}

export const TOKENS = [
  aclRoute('PUT /v1/acl/bootstrap', NOTHING, () => {
    throw invalid('ACL bootstrap already done: the deployment made the management token, and its outputs say where');
  }),

  aclRoute('GET /v1/acl/tokens', MANAGEMENT, async (call) => {
    const all = await readTokens(call.platform);
    const roles = all.some(({ roleIds }) => roleIds?.length) ? await readRoles(call.platform) : [];
    return pageOf(call, all, {
      token: ({ accessorId }) => accessorId,
      row: (token) => tokenShape(token, roles),
      order: 'oldest',
    });
  }),

  aclRoute('GET /v1/acl/token/self', A_TOKEN, (call) =>
    tokenReply(call, found(call.token, 'ACL token'), secretOf(call.request)),
  ),

  aclRoute('GET /v1/acl/token/:id', A_TOKEN, async (call) => {
    const { platform, permissions, token, id } = call;
    if (!permissions.management && token?.accessorId !== id) throw denied(`this needs ${MANAGEMENT.name}`);
    const wanted = await requireToken(platform, id);
    const isOwn = token?.accessorId === id;
    return tokenReply(call, wanted, isOwn ? secretOf(call.request) : await secretOfToken(platform, wanted));
  }),

  aclRoute('PUT /v1/acl/token', MANAGEMENT, save),
  aclRoute('PUT /v1/acl/token/:id', MANAGEMENT, save),
  aclRoute('DELETE /v1/acl/token/:id', MANAGEMENT, (call) => deleteToken(call, call.id).then(empty)),
];
