import { z } from 'zod';

export const VARIABLE_PATH = /^[a-zA-Z0-9_~/-]{1,128}$/;
/** Bounds a variable's keys and values together, as in Nomad. */
export const MAX_VARIABLE_BYTES = 64 * 1024;
/** Tasks may read the variables under this path that are named after them. */
export const JOB_VARIABLES = 'nomad/jobs';

export const Variable = z.object({
  namespace: z.string(),
  path: z.string(),
  items: z.array(z.tuple([z.string(), z.string()])),
  createIndex: z.int(),
  modifyIndex: z.int(),
});
export type Variable = z.infer<typeof Variable>;
