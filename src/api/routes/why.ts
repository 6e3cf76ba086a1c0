import { z } from 'zod';
import { findRun } from '../../control/history/runs.ts';
import { readJobView } from '../../control/jobs/job-view.ts';
import { findAllocation } from '../../control/jobs/reads.ts';
import { readNodeWithClaims } from '../../control/nodes/reads.ts';
import { explainDrain } from '../../control/why/drain.ts';
import { forecastDrain } from '../../control/why/drain-forecast.ts';
import { type Explanation, explainJob } from '../../control/why/explain.ts';
import type { Finding } from '../../control/why/finding.ts';
import { explainCollected, explainRun } from '../../control/why/past.ts';
import type { JobRef } from '../../model/head.ts';
import type * as wire from '../../wire/index.ts';
import type { DrainExplanation } from '../../wire/why.ts';
import { queryFlag, queryOf } from '../input.ts';
import { found, json } from '../reply.ts';
import { inArea, inNamespace, onObject } from '../requirements.ts';
import { type Call, jobOf, route } from '../route.ts';

const findingShape = ({ kind, summary, details = [], fix, allocId, nodeId, jobId }: Finding) => ({
  Kind: kind,
  Summary: summary,
  Details: details,
  Fix: fix,
  AllocID: allocId,
  NodeID: nodeId,
  JobID: jobId,
});

const explanationReply = ({ namespace, jobId }: JobRef, { healthy, summary, groups }: Explanation) =>
  json({
    JobID: jobId,
    Namespace: namespace,
    Healthy: healthy,
    Summary: summary,
    Groups: groups.map(({ name, desired, running, findings }) => ({
      Name: name,
      Desired: desired,
      Running: running,
      Findings: findings.map(findingShape),
    })),
  } satisfies wire.Sent<typeof wire.Explanation>);

async function ofJob({ platform, permissions }: Call, ref: JobRef) {
  const view = await readJobView(platform, ref);
  const explanation = await (view
    ? explainJob(platform, view, permissions)
    : explainCollected(platform, ref, permissions));
  return explanationReply(ref, found(explanation, 'job'));
}

/** An allocation that has yet to end is explained with its job. */
async function ofAllocation(call: Call) {
  const { platform, permissions, id } = call;
  const run = await findRun(platform, id);
  if (run) return explanationReply(run, await explainRun(platform, call.admit(run), permissions));
  return ofJob(call, call.admit(found(await findAllocation(platform, id), 'alloc')));
}

export const WHY = [
  // The answer has no index, so it cannot be a blocking query, which would run the planner again and again.
  route('GET /drover/v1/job/*id/why', inNamespace('read-job'), (call) => ofJob(call, jobOf(call))),
  route('GET /drover/v1/allocation/:id/why', onObject('read-job'), ofAllocation),

  route('GET /drover/v1/node/:id/why', inArea('node', 'read'), async ({ platform, permissions, id }) => {
    const rows = await readNodeWithClaims(platform, id);
    const { summary, findings } = await explainDrain(platform, rows, permissions);
    const answer = { NodeID: rows.node.id, Summary: summary, Findings: findings.map(findingShape) };
    return json(answer satisfies wire.Sent<typeof DrainExplanation>);
  }),

  route('GET /drover/v1/node/:id/forecast', inArea('node', 'read'), async ({ platform, permissions, request, id }) => {
    const { ignore_system } = queryOf(request, z.object({ ignore_system: queryFlag }));
    const rows = await readNodeWithClaims(platform, id);
    const { summary, findings } = await forecastDrain(platform, rows, permissions, ignore_system);
    const answer = { NodeID: rows.node.id, Summary: summary, Findings: findings.map(findingShape) };
    return json(answer satisfies wire.Sent<typeof DrainExplanation>);
  }),
];
