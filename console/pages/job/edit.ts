import * as z from 'zod/mini';
import type { Client } from '../../../src/client/client.ts';
import { ApiError, unlessMissing } from '../../../src/client/errors.ts';
import { route } from '../../../src/client/route.ts';
import { Anything } from '../../../src/wire/fields.ts';
import { type Job, JobPlan, JobSubmission, JobSubmitted } from '../../../src/wire/job.ts';
import { readAllowed } from '../../api/allowed.ts';
import type { Ref } from '../../places.ts';
import { explainConflict } from './conflict.ts';
import { type Edit, isSameText } from './drafts.ts';
import { type ScaledGroup, scaledGroups, withScaledCounts } from './scaled.ts';

/** A job's text, from reading it to planning and running it. */

/** A job as it was when its text was read. */
export interface Original {
  job: Job;
  text: Edit;
}

/** The file that the job came from where that was kept, and otherwise the job as JSON. */
export async function textOf(client: Client, { ID, Version }: Job): Promise<Edit> {
  const query = { version: Version };
  const kept = await client.read(route`/v1/job/${ID}/submission`, JobSubmission, { query }).catch(unlessMissing);
  if (kept) return { source: kept.Source, variables: kept.Drover?.VarFile ?? '' };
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
  text: Edit;
  ref: Ref;
  job: unknown;
  plan: JobPlan;
  /** The job that was being edited, unless the text now names another. */
  original?: Original;
  scaled: ScaledGroup[];
  /** The job holds values that its stored text does not, so even the unedited text would change it. */
  drifted: boolean;
  /** What the token may do in the namespace that the text names. */
  allowed: string[];
}

/** The server cannot read a stored text that uses `file()`, or that lacks a variable. Nothing is then known of it. */
function unlessInvalid(error: unknown): undefined {
  if (error instanceof ApiError && error.status === 400) return undefined;
  throw error;
}

const planOf = (client: Client, ref: Ref, Job: unknown): Promise<JobPlan> =>
  client.in(ref.namespace).write('PUT', route`/v1/job/${ref.id}/plan`, JobPlan, { body: { Job, Diff: true } });

/** Whether a plan edits the job itself. That of a stopped job always changes `Stop`, which no text gives. */
function edits({ Diff }: JobPlan): boolean {
  if (Diff?.Type !== 'Edited') return false;
  const parts = [...Diff.Fields.filter(({ Name }) => Name !== 'Stop'), ...Diff.Objects, ...Diff.TaskGroups];
  return parts.some(({ Type }) => Type !== 'None');
}

/** A client need not send its variables with the text, so two different versions can have the same text. */
async function hasDrifted(client: Client, ref: Ref, job: Job, unedited: Record<string, unknown>): Promise<boolean> {
  const atItsCounts = withScaledCounts(unedited, scaledGroups(job, unedited, unedited));
  const plan = await planOf(client, ref, atItsCounts).catch(unlessInvalid);
  return plan !== undefined && edits(plan);
}

export async function planText(
  client: Client,
  text: Edit,
  edited: Original | undefined,
  keepScaled: boolean,
): Promise<Planned> {
  const parsed = await parse(client, text);
  const ref = { id: parsed.ID || parsed.Name || '', namespace: parsed.Namespace || edited?.job.Namespace || 'default' };
  if (ref.id === '') throw new Error('The job has no ID.');
  const original = edited?.job.ID === ref.id && edited.job.Namespace === ref.namespace ? edited : undefined;
  const unedited = original && (await parse(client, original.text).catch(unlessInvalid));
  const scaled = unedited ? scaledGroups(original.job, unedited, parsed) : [];
  const job = withScaledCounts(parsed, keepScaled ? scaled : []);
  const [plan, allowed] = await Promise.all([
    planOf(client, ref, job),
    readAllowed(client, ref.namespace, { job: ref.id }),
  ]);
  // The text is known to hold everyone's changes only up to the index at which the original was read.
  if (original && plan.JobModifyIndex !== original.job.JobModifyIndex) {
    throw new Error('Someone else has just changed this job. Plan again.');
  }
  const drifted = unedited && edits(plan) ? await hasDrifted(client, ref, original.job, unedited) : false;
  return { text, ref, job, plan, original, scaled, drifted, allowed: allowed.Actions };
}

/** Whether the edit is of comments, layout or the like. The server keeps an unchanged job's HCL rather than JSON. */
export function changesOnlyText({ plan, original, text }: Planned): boolean {
  if (plan.Diff?.Type !== 'None' || !original || isSameText(original.text, text)) return false;
  return isJson(original.text.source) || !isJson(text.source);
}

const OUTCOMES = new Map<string, (id: string) => string>([
  ['new-text', (id) => `Saved the text of ${id}`],
  ['retry', (id) => `Trying the failed rollout of ${id} again`],
  ['unchanged', (id) => `Nothing in ${id} has changed`],
]);

/** Resolves to what to tell the user. It is refused if the job has changed since the plan. */
export async function runPlanned(client: Client, planned: Planned): Promise<string> {
  const { text, ref, job, plan } = planned;
  const Submission = { Source: text.source, Variables: text.variables, Format: isJson(text.source) ? 'json' : 'hcl2' };
  const body = { Job: job, Submission, EnforceIndex: true, JobModifyIndex: plan.JobModifyIndex };
  const { Warnings, Drover } = await client
    .in(ref.namespace)
    .write('PUT', '/v1/jobs', JobSubmitted, { body })
    .catch(explainConflict);
  const told = OUTCOMES.get(Drover?.Outcome ?? '')?.(ref.id) ?? `Submitted ${ref.id}`;
  return Warnings && Warnings !== plan.Warnings ? `${told}. ${Warnings}` : told;
}
