import type { Role, Token } from '../../model/acl.ts';
import type { Platform } from '../../platform/platform.ts';
import { collect } from '../../store/core/listing.ts';
import { indexesAfter } from '../../store/core/registry.ts';
import { policies, roles, rolesByName } from '../../store/registries.ts';
import { commit, type Operator } from '../commit.ts';
import { Rejection } from '../rejection.ts';

export type RoleSettings = Pick<Role, 'name' | 'description' | 'policies'>;

function found(role: Role | undefined): Role {
  if (!role) throw new Rejection('notFound', 'ACL role not found');
  return role;
}

export const requireRole = async (platform: Platform, id: string) => found(await roles.get(platform, id));
export const requireRoleNamed = async (platform: Platform, name: string) =>
  found(await rolesByName.get(platform, name));

export const readRoles = (platform: Platform): Promise<Role[]> => collect(roles.list(platform));

/** The roles that a token names, less any that have been deleted. */
export const rolesOf = (platform: Platform, token: Token | undefined): Promise<Role[]> =>
  roles.getMany(platform, token?.roleIds ?? []);

/** The IDs of roles that are given by ID or else by name. `orByName` is for links from a cluster whose IDs may be others. */
export async function resolveRoles(
  platform: Platform,
  links: { id: string; name: string }[],
  { orByName = false } = {},
): Promise<string[]> {
  const resolving = links.map(async ({ id, name }) => {
    const role =
      (id ? await roles.get(platform, id) : undefined) ??
      (name && (!id || orByName) ? await rolesByName.get(platform, name) : undefined);
    if (!role) throw new Rejection('invalid', `Roles: cannot find role "${id || name}"`);
    return role.id;
  });
  return [...new Set(await Promise.all(resolving))];
}

/** Makes a role, or with an ID replaces one. With `mayBeNew`, a role that comes from elsewhere is made under its ID. */
export function saveRole(
  operator: Operator,
  id: string | undefined,
  settings: RoleSettings,
  { mayBeNew = false } = {},
): Promise<Role> {
  const { platform } = operator;
  const roleId = id ?? platform.random.uuid();
  return commit(operator, { code: mayBeNew ? 'role.apply' : id ? 'role.update' : 'role.create', roleId }, async () => {
    const read = id ? await (mayBeNew ? roles.get : requireRole)(platform, id) : undefined;
    const role: Role = { ...settings, id: roleId, ...indexesAfter(platform, read) };
    const known = new Set((await policies.getMany(platform, role.policies)).map(({ name }) => name));
    const unknown = role.policies.find((name) => !known.has(name));
    if (unknown) throw new Rejection('invalid', `Policies: cannot find policy "${unknown}"`);
    const keepsName = read?.name === role.name;
    if (!keepsName && (await rolesByName.get(platform, role.name)))
      throw new Rejection('invalid', `Name: a role named "${role.name}" already exists`);
    const renamed = read && !keepsName ? [rolesByName.delete(read)] : [];
    const operations = [roles.put(read, role), rolesByName.put(keepsName ? read : undefined, role), ...renamed];
    return { operations, result: role };
  });
}

export function deleteRole(operator: Operator, roleId: string): Promise<void> {
  return commit(operator, { code: 'role.delete', roleId }, async () => {
    const read = await requireRole(operator.platform, roleId);
    return { operations: [roles.delete(read), rolesByName.delete(read)], result: undefined };
  });
}
