import { z } from 'zod';

export const DEFAULT_POOL = 'default';

export const Pool = z.object({
  name: z.string(),
  description: z.string(),
  meta: z.array(z.tuple([z.string(), z.string()])),
  /** Of the token with which a host outside a fleet joins this pool. */
  joinTokenHash: z.string().optional(),
  createIndex: z.int(),
  modifyIndex: z.int(),
});
export type Pool = z.infer<typeof Pool>;
