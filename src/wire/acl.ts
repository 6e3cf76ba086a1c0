import * as z from 'zod/mini';
import { listOf, maybe, text, timestamp } from './fields.ts';

/** An ACL policy. Lists leave out the rules. */
export const Policy = z.object({
  Name: z.string(),
  Description: text,
  Rules: text,
  JobACL: maybe(z.object({ Namespace: text, JobID: text, Group: text, Task: text })),
});

/** An ACL token. The secret is there only in the reply that creates it, and for its own bearer. */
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
