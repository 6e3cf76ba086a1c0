import { z } from 'zod';

export const DEFAULT_NAMESPACE = 'default';
export const NAMESPACE_NAME = /^[a-zA-Z0-9-]{1,128}$/;

/** What a namespace allows. With `enabled` empty, that is all that is not disabled. */
const Allowance = z.object({ enabled: z.array(z.string()), disabled: z.array(z.string()) });
type Allowance = z.infer<typeof Allowance>;

export const Namespace = z.object({
  name: z.string(),
  description: z.string(),
  meta: z.array(z.tuple([z.string(), z.string()])),
  drivers: Allowance,
  networkModes: Allowance,
  createIndex: z.int(),
  modifyIndex: z.int(),
});
export type Namespace = z.infer<typeof Namespace>;

export const isAllowed = ({ enabled, disabled }: Allowance, name: string): boolean =>
  !disabled.includes(name) && (enabled.length === 0 || enabled.includes(name));
