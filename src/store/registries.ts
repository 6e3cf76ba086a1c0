import { Policy, Token } from '../model/acl.ts';
import { Namespace } from '../model/namespace.ts';
import { Pool } from '../model/pool.ts';
import { Variable } from '../model/variable.ts';
import { segment } from './core/keys.ts';
import { registry } from './core/registry.ts';

export const namespaces = registry('namespace', Namespace, ({ name }) => name);
export const pools = registry('pool', Pool, ({ name }) => name);
export const policies = registry('policy', Policy, ({ name }) => name);
export const tokens = registry('token', Token, ({ accessorId }) => accessorId);

export const variablesIn = (namespace: string) =>
  registry('variable', Variable, ({ path }) => path, segment(namespace));

/**
 * Copies of tokens and policies, written with the originals, so that a request's token takes one read and a task's
 * policies one query.
 */
export const tokensBySecret = registry('token-secret', Token, ({ secretHash }) => secretHash);
export const policiesAttachedIn = (namespace: string) =>
  registry('attached-policy', Policy, ({ name }) => name, segment(namespace));
