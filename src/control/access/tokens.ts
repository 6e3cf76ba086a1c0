import { timingSafeEqual } from 'node:crypto';
import { Permissions, type Token } from '../../model/acl.ts';
import { sha256 } from '../../model/digest.ts';
import { SECOND } from '../../model/job/duration.ts';
import { timeOfIndex } from '../../model/stamp.ts';
import type { Platform } from '../../platform/platform.ts';
import { collect } from '../../store/core/listing.ts';
import { indexesAfter } from '../../store/core/registry.ts';
import { revocations, tokens, tokensBySecret } from '../../store/registries.ts';
import { commit, type Operator } from '../commit.ts';
import { endSessionsOf } from '../exec/sessions.ts';
import { Rejection } from '../rejection.ts';
import { policiesOf } from './policies.ts';
import { keepSecret, secretOfToken } from './token-secrets.ts';
import { authenticateWorkload, isWorkloadToken } from './workload/verify.ts';

/** The token that the deploy generates. It has no record: its secret is kept, and changed, outside the table. */
export const ROOT_TOKEN: Token = {
  accessorId: '00000000-0000-0000-0000-000000000001',
  secretHash: '',
  name: 'Management token of the deployment',
  type: 'management',
  policies: [],
  global: true,
  createIndex: 1,
  modifyIndex: 1,
};

export interface Caller {
  /** The caller's token. Absent where none is needed. */
  token?: Token;
  permissions: Permissions;
}

/** The refusal of a token. The stock CLI recognises its first words. */
export const denied = (why: string): Rejection => new Rejection('denied', `Permission denied: ${why}`);

export const isSameSecret = (given: string, secret: string): boolean =>
  given !== '' && timingSafeEqual(Buffer.from(sha256(given)), Buffer.from(sha256(secret)));

/**
 * Finds who a token stands for. Nothing is cached, so a deleted token or a changed policy or role takes effect with the next
 * request.
 */
export async function authenticate(platform: Platform, secret: string): Promise<Caller> {
  if (!platform.settings.tokensRequired) return { permissions: Permissions.ALL };
  if (secret === '') throw denied('the request carries no token');
  if (isWorkloadToken(secret)) {
    const task = await authenticateWorkload(platform, secret);
    if ('refusal' in task) throw denied(task.refusal);
    return task;
  }
  const isRoot = isSameSecret(secret, (await platform.settings.secrets()).managementToken);
  const token = isRoot ? ROOT_TOKEN : await tokensBySecret.get(platform, sha256(secret));
  if (!token) throw denied('ACL token not found');
  if (token.expiresAt !== undefined && token.expiresAt <= platform.clock.now()) throw denied('ACL token expired');
  if (token.type === 'management') return { token, permissions: Permissions.ALL };
  const held = await policiesOf(platform, token);
  return { token, permissions: new Permissions(held.map(({ rules }) => rules)) };
}

export type TokenSettings = Pick<Token, 'name' | 'type' | 'policies' | 'roleIds' | 'global' | 'expiresAt' | 'ttl'>;

export function checkSettings({ type, policies, roleIds = [] }: TokenSettings): void {
  const held = policies.length + roleIds.length;
  if (type === 'client' && held === 0) throw new Rejection('invalid', 'a client token needs a policy or a role');
  if (type === 'management' && held > 0) throw new Rejection('invalid', 'a management token takes no policy or role');
}

/** The copy that requests read has no use for the secret. */
const putToken = (read: Token | undefined, token: Token) => [
  tokens.put(read, token),
  tokensBySecret.put(read, { ...token, secret: undefined }),
];

export const removeToken = (read: Token) => [tokens.delete(read), tokensBySecret.delete(read)];

/** What the audit says of a token, which ties its accessor to a name and to rights. */
const factsOf = ({ accessorId, name, type, policies, roleIds = [] }: Token) => ({
  accessorId,
  name,
  type,
  policies: policies.join() || undefined,
  roleIds: roleIds.join() || undefined,
});

/** A new token that keeps only its secret's hash, so that nobody but its bearer is ever shown it. */
export function proposeToken(platform: Platform, accessorId: string, settings: TokenSettings) {
  checkSettings(settings);
  const secret = platform.random.uuid();
  const token: Token = { ...settings, accessorId, secretHash: sha256(secret), ...indexesAfter(platform, undefined) };
  return { operations: putToken(undefined, token), result: { token, secret }, facts: factsOf(token) };
}

export async function createToken(operator: Operator, settings: TokenSettings) {
  const { platform } = operator;
  const accessorId = platform.random.uuid();
  const { token: hashed, secret } = proposeToken(platform, accessorId, settings).result;
  const token = { ...hashed, secret: await keepSecret(platform, accessorId, secret) };
  const proposal = { operations: putToken(undefined, token), result: { token, secret }, facts: factsOf(token) };
  return commit(operator, { code: 'token.create', accessorId }, async () => proposal);
}

/**
 * Stores a token that was made elsewhere or earlier, under its own accessor and secret. A login's token comes with only
 * the hash. A token that was revoked here stays so, unless this `revives` it.
 */
export function placeToken(
  operator: Operator,
  settings: TokenSettings & Pick<Token, 'accessorId' | 'secretHash'>,
  secret: string | undefined,
  { revives = false } = {},
): Promise<Token> {
  const { platform } = operator;
  const { accessorId, secretHash } = settings;
  const refusal = (why: string) => new Rejection('invalid', why);
  return commit(operator, { code: 'token.load', accessorId }, async () => {
    if (accessorId === ROOT_TOKEN.accessorId)
      throw refusal("that is the accessor of the deployment's management token");
    const read = await tokens.get(platform, accessorId);
    const [revoked, bearer] = await Promise.all([
      revocations.get(platform, accessorId),
      tokensBySecret.get(platform, secretHash),
    ]);
    if (revoked && !revives) throw refusal('the token has been revoked here; make a new one');
    if (read ? read.secretHash !== secretHash : bearer)
      throw refusal('another token here has its accessor or its secret');
    const kept = secret ? await keepSecret(platform, accessorId, secret) : undefined;
    const token: Token = { ...settings, secret: kept, ...indexesAfter(platform, read) };
    const operations = [
      ...putToken(read, token),
      revoked ? revocations.delete(revoked) : revocations.checkAbsent(accessorId),
    ];
    return { operations, result: token, facts: factsOf(token) };
  });
}

/** A token of an earlier release, or of a login, does not say how its expiry was given. Most were given a lifetime. */
export function ttlOf({ ttl, expiresAt, createIndex }: Token): number {
  return ttl ?? (expiresAt === undefined ? 0 : Math.round((expiresAt - timeOfIndex(createIndex)) / 1000) * SECOND);
}

export const findToken = async (platform: Platform, accessorId: string): Promise<Token | undefined> =>
  accessorId === ROOT_TOKEN.accessorId ? ROOT_TOKEN : tokens.get(platform, accessorId);

export async function requireToken(platform: Platform, accessorId: string): Promise<Token> {
  const token = await findToken(platform, accessorId);
  if (!token) throw new Rejection('notFound', 'ACL token not found');
  return token;
}

async function requireChangeable(platform: Platform, accessorId: string): Promise<Token> {
  const token = await requireToken(platform, accessorId);
  if (token !== ROOT_TOKEN) return token;
  throw new Rejection('invalid', "the deployment's management token changes only where its secret is kept");
}

/** The expiry may be left out, or be given again in either of its forms. */
export function updateToken(operator: Operator, accessorId: string, settings: TokenSettings) {
  const { platform } = operator;
  checkSettings(settings);
  return commit(operator, { code: 'token.update', accessorId }, async () => {
    const read = await requireChangeable(platform, accessorId);
    const { expiresAt = read.expiresAt, ttl, ...rest } = settings;
    if (expiresAt !== read.expiresAt || (ttl && ttl !== ttlOf(read)))
      throw new Rejection('invalid', "a token's expiry cannot change");
    const token: Token = { ...read, ...rest, ...indexesAfter(platform, read) };
    const result = { token, secret: await secretOfToken(platform, read) };
    return { operations: putToken(read, token), result, facts: factsOf(token) };
  });
}

/** Its exec sessions end too, even if the token has already gone: by an earlier try, or by its expiry. */
export async function deleteToken(operator: Operator, accessorId: string): Promise<void> {
  const { platform } = operator;
  try {
    await commit(operator, { code: 'token.delete', accessorId }, async () => {
      const read = await requireChangeable(platform, accessorId);
      const revoke = revocations.put(undefined, { accessorId, ...indexesAfter(platform, undefined) });
      return { operations: [...removeToken(read), revoke], result: undefined, facts: { name: read.name } };
    });
  } finally {
    if (accessorId !== ROOT_TOKEN.accessorId) await endSessionsOf(platform, accessorId);
  }
}

export const readTokens = async (platform: Platform): Promise<Token[]> => [
  ROOT_TOKEN,
  ...(await collect(tokens.list(platform))),
];
