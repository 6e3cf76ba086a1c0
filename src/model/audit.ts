import { z } from 'zod';

export const AUDIT_RETENTION_DAYS = { usual: 90, least: 1, most: 3650 } as const;

/** Who made a change. The name is a copy, so it outlasts the token's renaming and deletion. */
export const Actor = z.object({
  /** `system` is the control plane, acting for AWS or for a login. `anonymous` is any caller while ACLs are off. */
  kind: z.enum(['token', 'task', 'system', 'anonymous']).default('token'),
  name: z.string(),
  /** A task's is the ID of its allocation. */
  accessorId: z.string().optional(),
});
export type Actor = z.infer<typeof Actor>;

/** That somebody did something. It holds no secret. */
export const AuditEntry = z.object({
  /** Sorts by time. */
  id: z.string(),
  at: z.number(),
  actor: Actor,
  /** A code such as `allocation.exec`. */
  action: z.string(),
  /** What it was done to, such as `namespace`, `jobId` and `nodeId`, and with what result. */
  subject: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()])),
});
export type AuditEntry = z.infer<typeof AuditEntry>;

/** `name` is what the user calls the setting. */
export function checkAuditDays(days: number, name: string): void {
  const { least, most } = AUDIT_RETENTION_DAYS;
  if (!Number.isInteger(days) || days < least || days > most)
    throw new Error(`${name} must be a whole number from ${least} to ${most}`);
}
