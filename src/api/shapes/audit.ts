import type { Actor, AuditEntry } from '../../model/audit.ts';
import type * as wire from '../../wire/index.ts';

export const actorShape = ({ kind, name, accessorId = '' }: Actor) =>
  ({ Kind: kind, Name: name, AccessorID: accessorId }) satisfies wire.Sent<typeof wire.Actor>;

export const auditEntryShape = ({ id, at, actor, action, subject }: AuditEntry) =>
  ({
    ID: id,
    Time: new Date(at).toISOString(),
    Actor: actorShape(actor),
    Action: action,
    Subject: subject,
  }) satisfies wire.Sent<typeof wire.AuditEntry>;
