import { z } from 'zod';
import {
  deleteRole,
  type RoleSettings,
  readRoles,
  requireRole,
  requireRoleNamed,
  rolesOf,
  saveRole,
} from '../../control/access/roles.ts';
import { denied } from '../../control/access/tokens.ts';
import { MAX_ROLE_POLICIES, type Role } from '../../model/acl.ts';
import type * as wire from '../../wire/index.ts';
import { isBrought } from '../exports.ts';
import { aclName, bodyOf, checked, description, fields, invalid, keyName, namedOnce } from '../input.ts';
import { pageOf } from '../page.ts';
import { empty, json } from '../reply.ts';
import { A_TOKEN, MANAGEMENT } from '../requirements.ts';
import type { Call } from '../route.ts';
import { indexesOf } from '../shapes/stamps.ts';
import { aclRoute } from './tokens.ts';

export const roleShape = (role: Role) =>
  ({
    ID: role.id,
    Name: role.name,
    Description: role.description,
    Policies: role.policies.map((Name) => ({ Name })),
    ...indexesOf(role),
  }) satisfies wire.Sent<typeof wire.Role>;

const one = (role: Role) => json(roleShape(role), role.modifyIndex);

const Body = fields({
  ID: keyName.default(''),
  Name: aclName,
  Description: description,
  Policies: z
    .array(fields({ Name: aclName }))
    .max(MAX_ROLE_POLICIES)
    .default([]),
});

/** A role from Nomad's JSON. Its ID is empty if it has none. */
export function readRoleBody(json: unknown): RoleSettings & { id: string } {
  const { ID, Name, Description, Policies } = checked(Body, json);
  if (Policies.length === 0) throw invalid('Policies: a role needs a policy');
  return { id: ID, name: Name, description: Description, policies: [...new Set(Policies.map((link) => link.Name))] };
}

async function save(call: Call) {
  const { id, ...settings } = readRoleBody(bodyOf(call.request, z.unknown()));
  return one(
    await saveRole(call, namedOnce('ID', call.id, id) || undefined, settings, { mayBeNew: isBrought(call, id) }),
  );
}

/** A token that does not hold a role is not told whether it exists. */
async function ownRole({ platform, token }: Call, fits: (role: Role) => boolean): Promise<Role> {
  const role = (await rolesOf(platform, token)).find(fits);
  if (!role) throw denied('the token does not hold this role');
  return role;
}

export const ROLES = [
  aclRoute('GET /v1/acl/roles', A_TOKEN, async (call) => {
    const { platform, permissions, token } = call;
    const all = await (permissions.management ? readRoles(platform) : rolesOf(platform, token));
    return pageOf(call, all, { token: ({ id }) => id, row: roleShape });
  }),

  aclRoute('GET /v1/acl/role/:id', A_TOKEN, async (call) => {
    const { platform, permissions, id } = call;
    return one(await (permissions.management ? requireRole(platform, id) : ownRole(call, (role) => role.id === id)));
  }),

  aclRoute('GET /v1/acl/role/name/:id', A_TOKEN, async (call) => {
    const { platform, permissions, id } = call;
    return one(
      await (permissions.management ? requireRoleNamed(platform, id) : ownRole(call, (role) => role.name === id)),
    );
  }),

  aclRoute('PUT /v1/acl/role', MANAGEMENT, save),
  aclRoute('PUT /v1/acl/role/:id', MANAGEMENT, save),
  aclRoute('DELETE /v1/acl/role/:id', MANAGEMENT, (call) => deleteRole(call, call.id).then(empty)),
];
