import { z } from 'zod';
import { holdWarnings } from '../control/dependencies/admission.ts';
import { admitJob } from '../control/jobs/admission.ts';
import { getNamespace } from '../control/settings/namespaces.ts';
import { prepareJob } from '../jobspec/prepare/prepare.ts';
import type { Submission } from '../model/head.ts';
import type { Job } from '../model/job.ts';
import { entries, fields, invalid, words } from './input.ts';
import type { Call } from './route.ts';

/** The job is left as it came, for `prepareJob` to judge. */
export const JobBody = z.custom<unknown>((job) => job !== undefined, 'the body needs a job, as {"Job": {…}}');

/** Nomad's default bound on the text that is kept for `job inspect -hcl`. */
const MAX_SUBMISSION_BYTES = 1024 * 1024;

export const SubmissionBody = fields({
  Source: words,
  Format: words,
  VariableFlags: entries(z.string()),
  Variables: words,
});

/** The text to keep beside a job. If it is too long for that, `warnings` gains one. */
export function keptSubmission(
  body: z.infer<typeof SubmissionBody> | undefined,
  warnings: string[],
): Submission | undefined {
  if (!body?.Source) return undefined;
  const { Source: source, Format: format, VariableFlags: variableFlags, Variables: variables } = body;
  const submission = { source, format, variableFlags, variables };
  if (Buffer.byteLength(JSON.stringify(submission)) <= MAX_SUBMISSION_BYTES) return submission;
  warnings.push(`the job's text has over ${MAX_SUBMISSION_BYTES} bytes, and is not kept beside the job`);
  return undefined;
}

/** The gateway decodes `%2F`, so the URL of a job with such an ID would be one of another job's routes. */
const ROUTE_SUFFIX =
  /.(\/(actions?|allocations|deployments?|dispatch|evaluat(e|ions)|periodic\/force|plan|revert|scale|services|stable|submission|summary|tag|versions))$/;

export function checkAddressable({ ID }: Job): void {
  const [, suffix] = ROUTE_SUFFIX.exec(ID) ?? [];
  if (suffix) throw invalid(`ID: cannot end in "${suffix}", which in a URL names one of a job's routes`);
}

export function describeWarnings(warnings: readonly string[]): string {
  if (warnings.length === 0) return '';
  return `${warnings.length} warning${warnings.length > 1 ? 's' : ''}:\n\n${warnings.map((each) => `* ${each}`).join('\n')}`;
}

/** A job that names no pool takes its namespace's. Once it has its defaults, that can no longer be told. */
const NamesPool = fields({ NodePool: z.string().min(1) });

/** The job of a submission or a plan, once the caller and the cluster are known to allow it. */
export async function admittedJob(call: Call, input: unknown): Promise<{ job: Job; warnings: string[] }> {
  const prepared = prepareJob(input, call.platform.clock.now());
  if (!prepared.ok) throw invalid(prepared.problems.join('\n'));
  call.admit({ namespace: call.namespace, jobId: prepared.job.ID });
  const namespace = await getNamespace(call.platform, call.namespace);
  const limits = NamesPool.safeParse(input).success ? undefined : namespace?.pools;
  const job = { ...prepared.job, Namespace: call.namespace, NodePool: limits?.default ?? prepared.job.NodePool };
  checkAddressable(job);
  if (call.id && call.id !== job.ID) throw invalid(`ID: the job is "${job.ID}", and the path names "${call.id}"`);
  const ofCluster = await admitJob(call.platform, job, call.permissions, namespace);
  return { job, warnings: [...prepared.warnings, ...ofCluster, ...(await holdWarnings(call.platform, job))] };
}
