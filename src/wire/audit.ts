import * as z from 'zod/mini';
import { mapOf, text, timestamp } from './fields.ts';

/** `Kind` is `token`, `task`, `system` or `anonymous`. */
export const Actor = z.object({ Kind: text, Name: text, AccessorID: text });
export type Actor = z.infer<typeof Actor>;

export const AuditEntry = z.object({
  ID: z.string(),
  Time: timestamp,
  Actor,
  Action: z.string(),
  Subject: mapOf(z.union([z.string(), z.number(), z.boolean()])),
});
export type AuditEntry = z.infer<typeof AuditEntry>;
