import { z } from 'zod';
import { invalid, queryOf } from './input.ts';
import { spanOf } from './page.ts';
import type { Call } from './route.ts';

/** What the audit's list and those of runs share. */

export { MAX_EXAMINED } from '../control/history/audit.ts';

const time = z.iso
  .datetime({ offset: true, error: 'expected a time such as 2026-01-31T09:00:00Z' })
  .transform(Date.parse)
  .optional();

/** The times that a request asks about, and where its page starts. */
export function periodOf(call: Call) {
  const { since, until } = queryOf(call.request, z.object({ since: time, until: time }));
  if (since !== undefined && until !== undefined && since > until) throw invalid('since: it is later than until');
  const { from, descending } = spanOf(call);
  if (descending) throw invalid('reverse: this list is always newest first');
  if (!/^[\w~-]{0,100}$/.test(from)) throw invalid('next_token: not a token of this list');
  return { since, until, upTo: from || undefined };
}
