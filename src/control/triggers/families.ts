import type { Platform } from '../../platform/platform.ts';
import type { RowChange } from '../../platform/table.ts';
import { type Family, raiseFamilies } from '../../store/families.ts';
import type { STREAMED_KINDS } from '../../store/kinds.ts';
import { noticeRecord } from '../../store/notices.ts';

/** A job's other rows change only with its head or its count of reports, so they need not pass through the stream. */
const FAMILIES: Partial<Record<(typeof STREAMED_KINDS)[number], (change: RowChange) => Family | undefined>> = {
  job: () => 'jobs',
  'report-count': () => 'jobs',
  attempts: () => 'jobs',
  transfer: () => 'jobs',
  volume: () => 'jobs',
  'volume-progress': () => 'jobs',
  ledger: ({ before, after }) => (before?.revision === after?.revision ? 'jobs' : 'nodes'),
  // A variable's own row holds its secrets, and is kept from `dispatch`.
  notice: ({ after }) =>
    after && (noticeRecord.read(after).topics.some(({ kind }) => kind === 'variable') ? 'variables' : 'jobs'),
  namespace: () => 'settings',
  'quota-ledger': ({ before, after }) => (before?.revision === after?.revision ? undefined : 'settings'),
  pool: () => 'settings',
  token: () => 'settings',
  policy: () => 'settings',
  role: () => 'settings',
  'binding-rule': () => 'settings',
  'binding-state': () => 'bindings',
};

const families = new Map<unknown, (change: RowChange) => Family | undefined>(Object.entries(FAMILIES));

/** Tells blocking queries and open consoles which families of records to read again. */
export function announceFamilies(platform: Platform, changes: readonly RowChange[]): Promise<void> {
  const changed = changes.flatMap((change) => families.get((change.after ?? change.before)?.kind)?.(change) ?? []);
  return raiseFamilies(platform, new Set(changed));
}
