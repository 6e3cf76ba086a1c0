import { activeKey } from '../../../model/keyring.ts';
import { type AuthMethod, type MethodDirectory, MethodStub } from '../../../model/login.ts';
import type { Indexes } from '../../../model/stamp.ts';
import type { Platform } from '../../../platform/platform.ts';
import { LIMITS } from '../../../platform/table.ts';
import { collect } from '../../../store/core/listing.ts';
import { indexesAfter } from '../../../store/core/registry.ts';
import { authMethods, bindingRules, getMethodDirectory, putMethodDirectory } from '../../../store/login.ts';
import { commit, inSteps, type Operator } from '../../commit.ts';
import { ensureKeyring } from '../../encryption/keyring.ts';
import { decryptSecret, encryptSecret } from '../../encryption/secrets.ts';
import { Rejection } from '../../rejection.ts';
import { checkTokenNameFormat } from './identity.ts';

/** Bounds the directory, which anyone may read. */
const MAX_METHODS = 50;
/** A transaction has room for these, a method, the directory and an audit entry. */
const RULES_PER_WRITE = LIMITS.transactionOperations - 3;

/** Stands for the client secret that a method already has. */
export const SAME_SECRET = Symbol('the same secret');

export type MethodSettings = Omit<AuthMethod, keyof Indexes | 'name' | 'clientSecret'> & {
  /** Empty if the client has none. */
  clientSecret: string | typeof SAME_SECRET;
};

export async function requireMethod(platform: Platform, name: string): Promise<AuthMethod> {
  const method = await authMethods.get(platform, name);
  if (!method) throw new Rejection('notFound', `auth method "${name}" not found`);
  return method;
}

export const listMethods = async (platform: Platform): Promise<MethodStub[]> =>
  (await getMethodDirectory(platform))?.methods ?? [];

const othersIn = (directory: MethodDirectory | undefined, name: string): MethodStub[] =>
  directory?.methods.filter((each) => each.name !== name) ?? [];

async function keptSecret(platform: Platform, read: AuthMethod | undefined, { config }: MethodSettings) {
  const refuse = (why: string) => new Rejection('invalid', `Config.OIDCClientSecret: ${why}`);
  if (!read?.clientSecret) throw refuse('"redacted" stands for a stored secret, and this method has none');
  // Otherwise the secret could be read after all, by having it sent to a server of one's own.
  if (read.config.discoveryUrl !== config.discoveryUrl) throw refuse('give it again when OIDCDiscoveryURL changes');
  return decryptSecret(platform, ['auth-method', read.name], read.clientSecret);
}

/** A secret that stays is encrypted anew too, or this write could undo what the keyring's sweep has just done. */
async function secretToStore(platform: Platform, name: string, read: AuthMethod | undefined, settings: MethodSettings) {
  const given = settings.clientSecret;
  const secret = given === SAME_SECRET ? await keptSecret(platform, read, settings) : given;
  return secret
    ? encryptSecret(platform, activeKey(await ensureKeyring(platform)), ['auth-method', name], secret)
    : undefined;
}

/** Makes or changes a method. `settingsAfter` is given the method as it stands. */
export function saveMethod(
  operator: Operator,
  name: string,
  settingsAfter: (read: AuthMethod | undefined) => MethodSettings,
): Promise<AuthMethod> {
  const { platform } = operator;
  return commit(operator, { code: 'auth-method.apply', name }, async () => {
    const directory = await getMethodDirectory(platform);
    const read = await authMethods.get(platform, name);
    const settings = settingsAfter(read);
    checkTokenNameFormat({ ...settings, name });
    const others = othersIn(directory, name);
    if (others.length >= MAX_METHODS)
      throw new Rejection('invalid', `a cluster has at most ${MAX_METHODS} auth methods`);
    const rival = settings.isDefault && others.find(({ isDefault }) => isDefault);
    if (rival) throw new Rejection('invalid', `Default: the auth method "${rival.name}" is the default already`);
    const clientSecret = await secretToStore(platform, name, read, settings);
    const method: AuthMethod = { ...settings, name, clientSecret, ...indexesAfter(platform, read) };
    const methods = [...others, MethodStub.parse(method)].sort((a, b) => (a.name < b.name ? -1 : 1));
    const operations = [authMethods.put(read, method), putMethodDirectory(platform, directory, methods)];
    return { operations, result: method };
  });
}

/** A method's rules go with it, or they would admit people through the next method of that name. */
export async function deleteMethod(caller: Operator, name: string): Promise<void> {
  const action = { code: 'auth-method.delete', name } as const;
  const operator = inSteps(caller, action);
  const { platform } = operator;
  for (let isGone = false; !isGone; ) {
    isGone = await commit(operator, action, async () => {
      const directory = await getMethodDirectory(platform);
      const read = await requireMethod(platform, name);
      const rules = (await collect(bindingRules.list(platform))).filter(({ method }) => method === name);
      const operations = rules.slice(0, RULES_PER_WRITE).map(bindingRules.delete);
      const isLast = rules.length <= RULES_PER_WRITE;
      if (isLast)
        operations.push(authMethods.delete(read), putMethodDirectory(platform, directory, othersIn(directory, name)));
      return { operations, result: isLast };
    });
  }
}
