import type { Permissions } from '../../model/acl.ts';
import type { JobRef } from '../../model/head.ts';
import { idsAt } from '../../model/incident.ts';
import { NOTIFICATION_RETENTION_DAYS, type Notification } from '../../model/notification.ts';
import type { Platform } from '../../platform/platform.ts';
import { getNotification, listNotifications } from '../../store/notifications.ts';

export const expiredBefore = ({ clock }: Platform): number => clock.now() - NOTIFICATION_RETENTION_DAYS * 86_400_000;

/** Notifications, newest first, from the ID `upTo` if there is one. One that has expired is not shown, swept or not. */
export function readNotifications(platform: Platform, span: { since?: number; until?: number; upTo?: string }) {
  const { since = 0, until, upTo = until === undefined ? undefined : idsAt(until + 1) } = span;
  return listNotifications(platform, idsAt(Math.max(since, expiredBefore(platform))), upTo);
}

export async function readNotification(platform: Platform, id: string): Promise<Notification | undefined> {
  const found = await getNotification(platform, id);
  return found && found.incident.at >= expiredBefore(platform) ? found : undefined;
}

/** A summary names jobs of any namespace, so only a management token reads one. */
export function mayRead(permissions: Permissions, { incident }: Notification): boolean {
  if ('jobId' in incident) return permissions.onJob(incident, 'read-job');
  if (incident.type === 'summary') return permissions.management;
  return permissions.inArea(incident.type === 'test' ? 'operator' : 'node', 'read');
}

/** Whether a notification is of a job, or of one of its launches. */
export const isAbout = ({ incident }: Notification, { namespace, jobId }: JobRef): boolean =>
  'jobId' in incident && incident.namespace === namespace && [incident.jobId, incident.parentId].includes(jobId);
