import { z } from 'zod';
import {
  createToken,
  deleteToken,
  denied,
  readTokens,
  requireToken,
  type TokenSettings,
  updateToken,
} from '../../control/access/tokens.ts';
import { Token } from '../../model/acl.ts';
import { parseDuration, toMs } from '../../model/job/duration.ts';
import { timeOfIndex } from '../../model/stamp.ts';
import type * as wire from '../../wire/index.ts';
import { bodyOf, fields, flag, invalid, keyName, nanoseconds, secretOf, unsupported } from '../input.ts';
import { pageOf } from '../page.ts';
import { empty, found, json } from '../reply.ts';
import { A_TOKEN, MANAGEMENT, NOTHING } from '../requirements.ts';
import { type Call, route } from '../route.ts';
import { indexesOf } from '../shapes/stamps.ts';
import { timestamp } from '../shapes/time.ts';

/** Bounds a token's policies, since every request reads them in one batch. */
const MAX_POLICIES = 100;

/** Where no token is checked, none can be made: it would seem to protect something. */
export const aclRoute: typeof route = (line, requirement, answer) =>
  route(line, requirement, (call) => {
    if (call.platform.settings.tokensRequired) return answer(call);
    throw invalid('ACL support disabled; start "drover dev" with --acl');
  });

const shape = (token: Token) => ({
  AccessorID: token.accessorId,
  Name: token.name,
  Type: token.type,
  Policies: token.policies,
  Roles: null,
  Global: token.global,
  CreateTime: timestamp(timeOfIndex(token.createIndex)),
  ExpirationTime: timestamp(token.expiresAt),
  ...indexesOf(token),
});

const one = (token: Token, SecretID = '') =>
  json({ ...shape(token), SecretID } satisfies wire.Sent<typeof wire.Token>, token.modifyIndex);

const duration = z.union([z.number(), z.string().transform((text) => parseDuration(text || '0'))]);

const Body = fields({
  AccessorID: keyName.default(''),
  Name: z.string().max(256).default(''),
  Type: Token.shape.type,
  Policies: z.array(z.string().min(1).max(128)).max(MAX_POLICIES).default([]),
  Roles: unsupported('Drover has no roles; give the token the policies'),
  Global: flag,
  ExpirationTTL: duration.pipe(nanoseconds.min(0)).default(0),
  ExpirationTime: z.iso.datetime({ offset: true }).transform(Date.parse).optional(),
});

async function save(call: Call) {
  const { platform, request, id } = call;
  const body = bodyOf(request, Body);
  const now = platform.clock.now();
  const expiresAt = body.ExpirationTime ?? (body.ExpirationTTL > 0 ? now + toMs(body.ExpirationTTL) : undefined);
  const { Name: name, Type: type, Policies: policies, Global: global } = body;
  const settings: TokenSettings = { name, type, policies, global, expiresAt };
  const accessorId = id || body.AccessorID;
  if ((body.AccessorID || id) !== accessorId) throw invalid('AccessorID: it differs from the one in the path');
  if (accessorId) return one(await updateToken(call, accessorId, settings));
  if (expiresAt !== undefined && expiresAt <= now) throw invalid('ExpirationTime: it has already passed');
  const { token, secret } = await createToken(call, settings);
  return one(token, secret);
}

export const TOKENS = [
  aclRoute('PUT /v1/acl/bootstrap', NOTHING, () => {
    throw invalid('ACL bootstrap already done: the deployment made the management token, and its outputs say where');
  }),

  aclRoute('GET /v1/acl/tokens', MANAGEMENT, async (call) => {
    const all = await readTokens(call.platform);
    return pageOf(call, all, { token: ({ accessorId }) => accessorId, row: shape, order: 'oldest' });
  }),

  aclRoute('GET /v1/acl/token/self', A_TOKEN, ({ token, request }) =>
    one(found(token, 'ACL token'), secretOf(request)),
  ),

  aclRoute('GET /v1/acl/token/:id', A_TOKEN, async ({ platform, permissions, token, id }) => {
    if (!permissions.management && token?.accessorId !== id) throw denied(`this needs ${MANAGEMENT.name}`);
    return one(await requireToken(platform, id));
  }),

  aclRoute('PUT /v1/acl/token', MANAGEMENT, save),
  aclRoute('PUT /v1/acl/token/:id', MANAGEMENT, save),
  aclRoute('DELETE /v1/acl/token/:id', MANAGEMENT, (call) => deleteToken(call, call.id).then(empty)),
];
