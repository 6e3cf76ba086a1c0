import { AUDIT_RETENTION_DAYS } from '../../model/audit.ts';
import type { Platform } from '../../platform/platform.ts';
import { getAuditDays, putAuditDays } from '../../store/audit.ts';
import { commit } from '../commit.ts';

/** Stores a stated retention, so that a later start or deploy which leaves it out deletes nothing by a default. */
export async function rememberAuditDays(platform: Platform): Promise<void> {
  const days = platform.settings.auditDays;
  if (days === undefined) return;
  await commit({ platform, system: 'settings' }, { code: 'audit.retention', days }, async () => {
    const before = await getAuditDays(platform);
    const operations = before === days ? [] : [putAuditDays(before, days)];
    return { operations, result: undefined, facts: { from: before ?? AUDIT_RETENTION_DAYS.usual } };
  });
}
