import { Policy, Revocation, Role, Token } from '../model/acl.ts';
import { Namespace } from '../model/namespace.ts';
import { Pool } from '../model/pool.ts';
import { StoredVariable } from '../model/variable.ts';
import { segment } from './core/keys.ts';
import type { Upgrade } from './core/record.ts';
import { registry } from './core/registry.ts';

export const namespaces = registry('namespace', Namespace, ({ name }) => name);
export const pools = registry('pool', Pool, ({ name }) => name);
export const policies = registry('policy', Policy, ({ name }) => name);
export const roles = registry('role', Role, ({ id }) => id);
export const tokens = registry('token', Token, ({ accessorId }) => accessorId);
export const revocations = registry('revocation', Revocation, ({ accessorId }) => accessorId);

/** Format 2 is encrypted. A read cannot encrypt, so a row of format 1 is taken as it is until the sweep rewrites it. */
const stillPlain: Upgrade = (stored) => stored;

export const variablesIn = (namespace: string) =>
  registry('variable', StoredVariable, ({ path }) => path, segment(namespace), [stillPlain]);

/**
 * Copies of tokens and policies, written with the originals, so that a request's token takes one read and a task's
 * policies one query.
 */
export const tokensBySecret = registry('token-secret', Token, ({ secretHash }) => secretHash);
export const policiesAttachedIn = (namespace: string) =>
  registry('attached-policy', Policy, ({ name }) => name, segment(namespace));

/** Copies of roles, which keep their names unique and let a login find them. */
export const rolesByName = registry('role-name', Role, ({ name }) => name);
