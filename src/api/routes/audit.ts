import { z } from 'zod';
import { auditCandidates } from '../../control/history/audit.ts';
import { invalid, queryOf } from '../input.ts';
import { page, spanOf } from '../page.ts';
import { INDEX_HEADER } from '../reply.ts';
import { MANAGEMENT } from '../requirements.ts';
import { route } from '../route.ts';
import { auditEntryShape } from '../shapes/audit.ts';

const Query = z.object({
  since: z.iso
    .datetime({ offset: true, error: 'expected a time such as 2026-01-31T09:00:00Z' })
    .transform(Date.parse)
    .optional(),
});

export const AUDIT = [
  route('GET /drover/v1/audit', MANAGEMENT, async (call) => {
    const { since } = queryOf(call.request, Query);
    const { from } = spanOf(call);
    if (!/^[\da-f-]*$/.test(from)) throw invalid('next_token: not a token of this list');
    const namespace = call.request.query.get('namespace') || '*';
    const entries = await page(call, auditCandidates(call.platform, { since, upTo: from || undefined }), {
      token: ({ id }) => id,
      row: (entry) => (namespace === '*' || entry.subject.namespace === namespace ? auditEntryShape(entry) : undefined),
    });
    // With no index, no query blocks. The audit has no revision, so each look would read all of it again.
    delete entries.headers[INDEX_HEADER];
    return entries;
  }),
];
