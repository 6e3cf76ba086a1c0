import { z } from 'zod';
import { checkDrivers } from '../control/snapshot/job-checks.ts';
import type { SavedJob } from '../control/snapshot/kinds/jobs.ts';
import { IS_DROPPED } from '../jobspec/prepare/implied-constraints.ts';
import { prepareJob } from '../jobspec/prepare/prepare.ts';
import { readsConsulKeys } from '../jobspec/variables-read.ts';
import { isObject } from '../model/job/field.ts';
import { checked, entries, fields, flag, invalid, words } from './input.ts';
import { checkAddressable, JobBody, keptSubmission, SubmissionBody } from './job-input.ts';
import { readNamespaceBody } from './routes/namespaces.ts';
import { readPolicyBody } from './routes/policies.ts';
import { readPoolBody } from './routes/pools.ts';
import { readQuotaBody } from './routes/quotas.ts';
import { readRoleBody } from './routes/roles.ts';

/** Turns what Nomad's API gave an import into what a snapshot would hold, by the readers of the ordinary routes. */

const Named = fields({ Name: words });
const Variable = fields({ Namespace: words, Path: words, Items: entries(z.string()) });
const JobWithText = fields({ Job: JobBody, Submission: SubmissionBody.optional(), Scaled: flag });

function savedVariable(json: unknown) {
  const { Namespace: namespace, Path: path, Items: items } = checked(Variable, json);
  return { namespace, path, items };
}

const NEEDS_KEYS =
  "its templates read Consul's keys, which an import does not bring, so it would wait or take their defaults; " +
  'load them with "var import-consul", and attach a policy that may read them';

function savedJob(json: unknown, warnings: string[]): SavedJob {
  const { Job, Submission, Scaled } = checked(JobWithText, json);
  // Nomad stamps every job with its region, whether or not the job's file names one.
  const prepared = prepareJob(isObject(Job) ? { ...Job, Region: 'global' } : Job);
  if (!prepared.ok) throw invalid(prepared.problems.join('\n'));
  checkAddressable(prepared.job);
  checkDrivers(prepared.job);
  const text = keptSubmission(Submission, warnings);
  if (readsConsulKeys(prepared.job)) warnings.push(NEEDS_KEYS);
  // Nomad adds five constraints to each group with a bridge. Nobody wrote them, and they would crowd out what matters.
  warnings.push(...prepared.warnings.filter((warning) => !warning.endsWith(IS_DROPPED)));
  return { job: prepared.job, submission: text && Scaled ? { ...text, scaled: true } : text, state: 'running' };
}

const READERS = new Map<string, (json: unknown, warnings: string[]) => unknown>([
  ['pool', (json) => readPoolBody(json)],
  ['quota', (json) => readQuotaBody(json)],
  ['namespace', (json) => readNamespaceBody(json)],
  ['policy', (json) => readPolicyBody(json, checked(Named, json).Name)],
  ['role', readRoleBody],
  ['variable', savedVariable],
  ['job', savedJob],
]);

/** `warnings` gains one for each thing that is dropped on the way. */
export function fromNomad(kind: string, json: unknown, warnings: string[]): unknown {
  const read = READERS.get(kind);
  if (!read) throw invalid('an import brings no such kind of thing');
  return read(json, warnings);
}
