import { AUDIT_READ, type Permissions } from '../../model/acl.ts';
import { type Actor, AUDIT_RETENTION_DAYS, type AuditEntry } from '../../model/audit.ts';
import type { JobRef } from '../../model/head.ts';
import { familyOf } from '../../model/launch.ts';
import type { Platform } from '../../platform/platform.ts';
import type { Operation } from '../../platform/table.ts';
import {
  auditId,
  deleteAuditEntries,
  earlierId,
  getAuditDays,
  listAuditEntries,
  putAuditEntry,
} from '../../store/audit.ts';
import type { OperatorAction } from '../commit.ts';

const DAY_MS = 24 * 3_600_000;
/** Longer than the ID of any job, so no name that an entry is found by is cut. */
const MAX_FACT_CHARACTERS = 400;
/** Bounds what one page reads, however few records match. */
export const MAX_EXAMINED = 1000;
/** Sorts after the ID of every entry. */
const LAST = '~';

async function oldestKept(platform: Platform): Promise<number> {
  const days = platform.settings.auditDays ?? (await getAuditDays(platform)) ?? AUDIT_RETENTION_DAYS.usual;
  return Math.max(platform.clock.now() - days * DAY_MS, 0);
}

const clipped = <T>(fact: T) =>
  typeof fact === 'string' && fact.length > MAX_FACT_CHARACTERS ? `${fact.slice(0, MAX_FACT_CHARACTERS)}…` : fact;

/** What `commit` writes with a change, so that there is an entry if and only if the change was made. */
export function auditOf(platform: Platform, actor: Actor, action: OperatorAction): Operation {
  const { code, ...named } = action;
  const at = platform.clock.now();
  const subject = Object.fromEntries(
    Object.entries(named).flatMap(([name, value]) => (value === undefined ? [] : [[name, clipped(value)]])),
  );
  return putAuditEntry({ id: auditId(at, platform.random.uuid()), at, actor, action: code, subject });
}

export interface AuditSearch {
  since?: number | undefined;
  until?: number | undefined;
  /** The ID of the entry to start at. */
  upTo?: string | undefined;
  /** A periodic or parameterized job stands for its launches too. */
  job?: JobRef | undefined;
  nodeId?: string | undefined;
  /** Part of a token's name, in any case, or the start of its accessor ID. */
  actor?: string | undefined;
}

function isAbout({ subject }: AuditEntry, { namespace, jobId }: JobRef): boolean {
  if (subject.namespace !== namespace || typeof subject.jobId !== 'string') return false;
  return [subject.jobId, familyOf(subject.jobId), subject.launch].includes(jobId);
}

const isNamed = ({ name, accessorId }: Pick<Actor, 'name' | 'accessorId'>, wanted: string): boolean =>
  name.toLowerCase().includes(wanted.toLowerCase()) || (wanted.length >= 8 && accessorId?.startsWith(wanted) === true);

/** A login is made with no token, and counts as an act of the token that it gives. */
const isBy = ({ actor, action, subject }: AuditEntry, wanted: string): boolean =>
  isNamed(actor, wanted) ||
  (action === 'token.login' && isNamed({ name: String(subject.name), accessorId: String(subject.accessorId) }, wanted));

export const isSought = (entry: AuditEntry, { job, nodeId, actor }: AuditSearch): boolean =>
  (!job || isAbout(entry, job)) && (!nodeId || entry.subject.nodeId === nodeId) && (!actor || isBy(entry, actor));

/**
 * The entries that a search must examine, newest first. `isSought` says which of them it wants. One that has expired is
 * not among them, whether or not it has been swept.
 */
export async function* auditCandidates(platform: Platform, search: AuditSearch): AsyncGenerator<AuditEntry> {
  const { since = 0, until, upTo = LAST, job, nodeId } = search;
  const end = until === undefined ? LAST : auditId(Math.max(until, 0), LAST);
  const span = { since: Math.max(since, await oldestKept(platform)), upTo: earlierId(upTo, end) };
  yield* listAuditEntries(platform, { ...span, job, nodeId });
}

/** What a search finds among the first `MAX_EXAMINED` candidates, newest first. */
export async function* readAudit(platform: Platform, search: AuditSearch): AsyncGenerator<AuditEntry> {
  let examined = 0;
  for await (const entry of auditCandidates(platform, search)) {
    if (isSought(entry, search)) yield entry;
    if (++examined === MAX_EXAMINED) return;
  }
}

/** Whoever may read a job or a node may see who changed it. Entries of other things need the right to the whole audit. */
export function mayReadEntry(permissions: Permissions, { action, subject }: AuditEntry): boolean {
  const { namespace, jobId } = subject;
  if (permissions.inArea('operator', AUDIT_READ)) return true;
  if (typeof namespace === 'string' && typeof jobId === 'string')
    return permissions.onJob({ namespace, jobId }, 'read-job');
  return action.startsWith('node.') && permissions.inArea('node', 'read');
}

export const expiredAuditEntries = async (platform: Platform, limit: number): Promise<Operation[]> =>
  deleteAuditEntries(platform, await oldestKept(platform), limit);
