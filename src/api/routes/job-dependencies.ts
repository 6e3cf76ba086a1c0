import { dependenciesOf, stagesIn } from '../../control/dependencies/graph.ts';
import { readJobView } from '../../control/jobs/job-view.ts';
import { retryJob } from '../../control/jobs/retry.ts';
import type { Dependencies, Retried } from '../../wire/dependencies.ts';
import type { Sent } from '../../wire/fields.ts';
import { wordStanding } from '../../wording/dependencies.ts';
import { found, json } from '../reply.ts';
import { inNamespace } from '../requirements.ts';
import { type Call, jobOf, route } from '../route.ts';
import { accepted } from '../shapes/accepted.ts';
import { viewIndex } from '../shapes/job.ts';

async function dependencies(call: Call) {
  const view = found(await readJobView(call.platform, jobOf(call)), 'job');
  const { head, job, deployments } = view;
  const jobs = await dependenciesOf(call.platform, view, call.permissions);
  const answer = {
    Version: head.version,
    Stop: head.stop,
    Held: head.hold !== undefined && !head.stop,
    DeploymentID: deployments.find(({ version }) => version === head.version)?.id ?? '',
    Jobs: jobs.map(({ jobId, standing }) => ({ ID: jobId, State: standing, Words: wordStanding(standing) })),
    Groups: job.TaskGroups.map(({ Name, After }) => ({ Name, After, State: stagesIn(view).get(Name) ?? '' })),
  } satisfies Sent<typeof Dependencies>;
  return json(answer, Math.max(viewIndex(view), ...jobs.map((each) => each.head?.modifyIndex ?? 0)));
}

async function retry(call: Call) {
  const retried = await retryJob(call, jobOf(call));
  const { version: Version, failed: Allocations, groups: Groups, dependants: Dependants } = retried;
  return accepted(retried, { Version, Allocations, Groups, Dependants } satisfies Partial<Sent<typeof Retried>>);
}

export const JOB_DEPENDENCIES = [
  route('GET /drover/v1/job/*id/dependencies', inNamespace('read-job'), dependencies),
  // As much as `job eval --force-reschedule` needs, which also runs failed work again.
  route('PUT /drover/v1/job/*id/retry', inNamespace('submit-job', 'evaluate-job'), retry),
];
