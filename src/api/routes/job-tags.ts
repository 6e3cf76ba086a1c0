import { z } from 'zod';
import { tagVersion, untagVersion } from '../../control/jobs/tags.ts';
import type { JobRef } from '../../model/head.ts';
import { bodyOf, checked, description, fields, invalid } from '../input.ts';
import { byJob, inNamespace } from '../requirements.ts';
import { type Call, route } from '../route.ts';
import { accepted } from '../shapes/accepted.ts';

const BETWEEN = '/versions/';
/** The path's ID is more than the job's, so `aimOf` judges the token. */
const TO_TAG = byJob(inNamespace('submit-job'));

/** The path is `/v1/job/JOB/versions/TAG/tag`, and both names may hold slashes. */
function aimOf({ namespace, id, admit }: Call): { job: JobRef; name: string } {
  const at = id.lastIndexOf(BETWEEN);
  if (at < 1) throw invalid("a tag's path is /v1/job/JOB/versions/TAG/tag");
  return { job: admit({ namespace, jobId: id.slice(0, at) }), name: id.slice(at + BETWEEN.length) };
}

const Named = z.object({
  Name: z
    .string()
    .regex(/^\P{Cc}{1,128}$/u, 'expected 1 to 128 characters, and no control character')
    .refine((name) => !/^\d+$/.test(name), 'a number would be taken for a version; put a letter in it, as in "v2"'),
});

const Body = fields({ Version: z.int().min(0).optional(), Description: description });

export const JOB_TAGS = [
  route('PUT /v1/job/*id/tag', TO_TAG, async (call) => {
    const { job, name } = aimOf(call);
    checked(Named, { Name: name });
    const { Version: version, Description } = bodyOf(call.request, Body);
    return accepted(await tagVersion(call, job, { name, version, description: Description }));
  }),

  route('DELETE /v1/job/*id/tag', TO_TAG, async (call) => {
    const { job, name } = aimOf(call);
    return accepted(await untagVersion(call, job, name));
  }),
];
