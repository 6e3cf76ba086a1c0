import { z } from 'zod';
import { auditCandidates, isSought, mayReadEntry } from '../../control/history/audit.ts';
import { AUDIT_READ } from '../../model/acl.ts';
import { DEFAULT_NAMESPACE } from '../../model/namespace.ts';
import { MAX_EXAMINED, periodOf } from '../history-query.ts';
import { invalid, keyName, queryOf } from '../input.ts';
import { page } from '../page.ts';
import { INDEX_HEADER } from '../reply.ts';
import type { Requirement } from '../requirements.ts';
import { ALL_NAMESPACES, type Call, route } from '../route.ts';
import { auditEntryShape } from '../shapes/audit.ts';

const Query = z.object({
  job: keyName.optional(),
  node: z.guid("expected a node's whole ID").optional(),
  actor: z.string().max(512).optional(),
});

/** Each entry is then judged by what it is about. */
const SOME_OF_THE_AUDIT: Requirement = {
  name: `read-job, node:read or operator:${AUDIT_READ}`,
  scope: 'cluster',
  allows: (held) =>
    held.onSomeJob(undefined, 'read-job') || held.inArea('node', 'read') || held.inArea('operator', AUDIT_READ),
};

async function list(call: Call) {
  const { job: jobId, node: nodeId, actor } = queryOf(call.request, Query);
  const namespace = call.request.query.get('namespace') || (jobId ? DEFAULT_NAMESPACE : ALL_NAMESPACES);
  if (jobId && namespace === ALL_NAMESPACES) throw invalid("job: name the job's namespace, and not *");
  const search = { ...periodOf(call), job: jobId ? { namespace, jobId } : undefined, nodeId, actor };
  const entries = await page(call, auditCandidates(call.platform, search), {
    token: ({ id }) => id,
    row(entry) {
      const isWithin = namespace === ALL_NAMESPACES || entry.subject.namespace === namespace;
      const isShown = isWithin && isSought(entry, search) && mayReadEntry(call.permissions, entry);
      return isShown ? auditEntryShape(entry) : undefined;
    },
    maxExamined: MAX_EXAMINED,
  });
  // With no index, no query blocks. The audit has no revision, so each look would read all of it again.
  delete entries.headers[INDEX_HEADER];
  return entries;
}

export const AUDIT = [route('GET /drover/v1/audit', SOME_OF_THE_AUDIT, list)];
