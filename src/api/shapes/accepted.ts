import type { Accepted } from '../../control/jobs/jobs.ts';
import type { HttpResponse } from '../http.ts';
import { json } from '../reply.ts';

/** The answer to any write to a job. */
export function accepted({ evalId, jobModifyIndex, index }: Accepted, more: object = {}): HttpResponse {
  const evaluation = { EvalID: evalId ?? '', EvalCreateIndex: evalId ? index : 0 };
  return json({ ...evaluation, JobModifyIndex: jobModifyIndex, Index: index, Warnings: '', ...more }, index);
}
