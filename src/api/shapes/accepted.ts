import type { Accepted } from '../../control/jobs/jobs.ts';
import type * as wire from '../../wire/index.ts';
import type { HttpResponse } from '../http.ts';
import { json } from '../reply.ts';

/** The answer to any write to a job, with the fields that only some of those writes have. */
export function accepted({ evalId, jobModifyIndex, index }: Accepted, more: object = {}): HttpResponse {
  const scheduled = {
    EvalID: evalId ?? '',
    EvalCreateIndex: evalId ? index : 0,
    JobModifyIndex: jobModifyIndex,
    Index: index,
    Warnings: '',
  } satisfies wire.Sent<typeof wire.Scheduled>;
  return json({ ...scheduled, ...more }, index);
}
