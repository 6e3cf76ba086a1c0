import { z } from 'zod';
import { admitJob } from '../control/jobs/admission.ts';
import { prepareJob } from '../jobspec/prepare/prepare.ts';
import type { Job } from '../model/job.ts';
import { invalid } from './input.ts';
import type { Call } from './route.ts';

/** The job is left as it came, for `prepareJob` to judge. */
export const JobBody = z.custom<unknown>((job) => job !== undefined, 'the body needs a job, as {"Job": {…}}');

/** The gateway decodes `%2F`, so the URL of a job with such an ID would be one of another job's routes. */
const ROUTE_SUFFIX =
  /.(\/(actions?|allocations|deployments?|dispatch|evaluat(e|ions)|periodic\/force|plan|revert|scale|services|stable|submission|summary|tag|versions))$/;

export function describeWarnings(warnings: readonly string[]): string {
  if (warnings.length === 0) return '';
  return `${warnings.length} warning${warnings.length > 1 ? 's' : ''}:\n\n${warnings.map((each) => `* ${each}`).join('\n')}`;
}

/** The request's namespace wins over the job's own, as in Nomad. */
export const inCallsNamespace = (call: Call, job: Job): Job =>
  call.request.query.get('namespace') ? { ...job, Namespace: call.namespace } : job;

/** The job of a submission or a plan, once the caller and the cluster are known to allow it. */
export async function admittedJob(call: Call, input: unknown): Promise<{ job: Job; warnings: string[] }> {
  const prepared = prepareJob(input);
  if (!prepared.ok) throw invalid(prepared.problems.join('\n'));
  const job = inCallsNamespace(call, prepared.job);
  call.admit({ namespace: job.Namespace });
  const [, suffix] = ROUTE_SUFFIX.exec(job.ID) ?? [];
  if (suffix) throw invalid(`ID: cannot end in "${suffix}", which in a URL names one of a job's routes`);
  if (call.id && call.id !== job.ID) throw invalid(`ID: the job is "${job.ID}", and the path names "${call.id}"`);
  return { job, warnings: [...prepared.warnings, ...(await admitJob(call.platform, job, call.permissions))] };
}
