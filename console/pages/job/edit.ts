import * as z from 'zod/mini';
import type { Client } from '../../../src/client/client.ts';
import { unlessMissing } from '../../../src/client/errors.ts';
import { route } from '../../../src/client/route.ts';
import { Anything, mapOf, Scheduled, text } from '../../../src/wire/fields.ts';
import { type Job, JobPlan, JobSubmission } from '../../../src/wire/job.ts';
import type { JobRef } from '../../places.ts';

/** A job's text, from reading it to planning and running it. */

export interface Edit {
  /** HCL or JSON. */
  source: string;
  /** As in a variable file. */
  variables: string;
}

const Submission = z.extend(JobSubmission, { Variables: text, VariableFlags: mapOf(text) });

/** A list or a map was written as HCL on the command line too. Anything else converts from a string. */
function assignment([name, value]: [string, string]): string {
  const quoted = JSON.stringify(value).replace(/([$%])\{/g, '$1$1{');
  return `${name} = ${/^\s*[[{]/.test(value) ? value : quoted}`;
}

/** The file that the job came from where that was kept, and otherwise the job as JSON. */
export async function draftOf(client: Client, { ID, Version }: Job): Promise<Edit> {
  const query = { version: Version };
  const kept = await client.read(route`/v1/job/${ID}/submission`, Submission, { query }).catch(unlessMissing);
  if (kept) {
    const variables = [kept.Variables.trim(), ...[...kept.VariableFlags].map(assignment)];
    return { source: kept.Source, variables: variables.filter(Boolean).join('\n') };
  }
  const stored = await client.read(route`/v1/job/${ID}`, z.record(z.string(), Anything));
  const {
    Status,
    StatusDescription,
    Stable,
    Stop,
    SubmitTime,
    CreateIndex,
    ModifyIndex,
    JobModifyIndex,
    Version: _,
    ...job
  } = stored;
  return { source: JSON.stringify(job, null, 2), variables: '' };
}

export const isJson = (source: string): boolean => source.trimStart().startsWith('{');

const Named = z.looseObject({
  ID: z.nullish(z.string()),
  Name: z.nullish(z.string()),
  Namespace: z.nullish(z.string()),
});

async function parse(client: Client, { source, variables }: Edit) {
  if (!isJson(source))
    return client.write('PUT', '/v1/jobs/parse', Named, { body: { JobHCL: source, Variables: variables } });
  const parsed = JSON.parse(source);
  const job = Named.safeParse(parsed.Job ?? parsed);
  if (!job.success) throw new Error('The JSON is not a job: its ID, Name and Namespace must be strings.');
  return job.data;
}

export interface Planned {
  draft: Edit;
  ref: JobRef;
  job: unknown;
  plan: JobPlan;
}

/** `namespace` is for a job that names none. */
export async function planDraft(client: Client, draft: Edit, namespace: string): Promise<Planned> {
  const job = await parse(client, draft);
  const ref = { id: job.ID || job.Name || '', namespace: job.Namespace || namespace };
  if (ref.id === '') throw new Error('The job has no ID.');
  const body = { Job: job, Diff: true };
  return {
    draft,
    ref,
    job,
    plan: await client.in(ref.namespace).write('PUT', route`/v1/job/${ref.id}/plan`, JobPlan, { body }),
  };
}

/** It is refused if the job has changed since the plan. */
export async function runPlanned(client: Client, { draft, ref, job, plan }: Planned): Promise<void> {
  const Submission = {
    Source: draft.source,
    Variables: draft.variables,
    Format: isJson(draft.source) ? 'json' : 'hcl2',
  };
  const body = { Job: job, Submission, EnforceIndex: true, JobModifyIndex: plan.JobModifyIndex };
  await client.in(ref.namespace).write('PUT', '/v1/jobs', Scheduled, { body });
}
