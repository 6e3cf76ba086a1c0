import * as z from 'zod/mini';
import { listOf, maybe, text, timestamp } from './fields.ts';

/** Lists leave out the rules. */
export const Policy = z.object({
  Name: z.string(),
  Description: text,
  Rules: text,
  JobACL: maybe(z.object({ Namespace: text, JobID: text, Group: text, Task: text })),
});

/** The secret is there only in the reply that creates the token, and for the token's own bearer. */
export const Token = z.object({
  AccessorID: z.string(),
  SecretID: text,
  Name: text,
  Type: text,
  Policies: listOf(z.string()),
  CreateTime: timestamp,
  ExpirationTime: timestamp,
});
export type Token = z.infer<typeof Token>;
