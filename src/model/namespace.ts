import { z } from 'zod';
import { matchesGlob } from './glob.ts';
import { ALL_POOLS } from './node.ts';

export const DEFAULT_NAMESPACE = 'default';
export const NAMESPACE_NAME = /^[a-zA-Z0-9-]{1,128}$/;

/** What a namespace allows. With `enabled` empty, that is all that is not disabled. */
const Allowance = z.object({ enabled: z.array(z.string()), disabled: z.array(z.string()) });
type Allowance = z.infer<typeof Allowance>;

/** The pools that a namespace's jobs may use, as patterns. Without `allowed`, that is all that are not denied. */
const PoolLimits = z.object({
  default: z.string(),
  allowed: z.array(z.string()).optional(),
  denied: z.array(z.string()),
});
export type PoolLimits = z.infer<typeof PoolLimits>;

export const Namespace = z.object({
  name: z.string(),
  description: z.string(),
  meta: z.array(z.tuple([z.string(), z.string()])),
  drivers: Allowance,
  networkModes: Allowance,
  /** It was given capabilities, even if empty ones. Terraform tells an empty block from none. */
  hasCapabilities: z.boolean().optional(),
  pools: PoolLimits.optional(),
  quota: z.string().optional(),
  createIndex: z.int(),
  modifyIndex: z.int(),
});
export type Namespace = z.infer<typeof Namespace>;

export const isAllowed = ({ enabled, disabled }: Allowance, name: string): boolean =>
  !disabled.includes(name) && (enabled.length === 0 || enabled.includes(name));

/** The pool `all` reaches every node, so a pattern that only happens to fit its name does not allow it. */
export function allowsPool({ allowed, denied, default: own }: PoolLimits, pool: string): boolean {
  if (pool === own) return true;
  if (pool === ALL_POOLS) return allowed ? allowed.includes(ALL_POOLS) || allowed.includes('*') : denied.length === 0;
  const fits = (pattern: string) => matchesGlob(pattern, pool);
  return allowed ? allowed.some(fits) : !denied.some(fits);
}
