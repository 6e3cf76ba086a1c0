import { z } from 'zod';
import { listEvaluationsByAge } from '../../control/jobs/by-age.ts';
import { getEvaluation, getEvaluations, readEvaluations, readWork } from '../../control/jobs/reads.ts';
import type { Evaluation } from '../../model/evaluation.ts';
import { keyName, queryFlag, queryOf } from '../input.ts';
import { byAge, isListed, pageByAge, pageOf } from '../page.ts';
import { found, json } from '../reply.ts';
import { byJob, inNamespace, onObject, toList } from '../requirements.ts';
import { ALL_NAMESPACES, type Call, jobOf, route } from '../route.ts';
import { evaluationShape } from '../shapes/evaluation.ts';
import { allocationList } from './allocations.ts';

const Narrowing = z.object({ job: keyName.optional(), status: z.string().optional() });

const requireEvaluation = async (call: Call): Promise<Evaluation> =>
  call.admit(found(await getEvaluation(call.platform, call.id), 'eval'));

async function list(call: Call) {
  const { job, status } = queryOf(call.request, Narrowing);
  const row = (evaluation: Evaluation) => {
    const wanted =
      (job ?? evaluation.jobId) === evaluation.jobId && (status ?? evaluation.status) === evaluation.status;
    return wanted && isListed(call, evaluation) ? evaluationShape(evaluation) : undefined;
  };
  if (job !== undefined && call.namespace !== ALL_NAMESPACES) {
    const evaluations = await readEvaluations(call.platform, { namespace: call.namespace, jobId: job }, true);
    return pageOf(call, evaluations, { ...byAge, row });
  }
  return pageByAge(call, listEvaluationsByAge, row);
}

export const EVALUATIONS = [
  route('GET /v1/evaluations', byJob(toList('read-job')), list),

  route('GET /v1/job/*id/evaluations', inNamespace('read-job'), async (call) =>
    pageOf(call, await readEvaluations(call.platform, jobOf(call)), { ...byAge, row: evaluationShape }),
  ),

  route('GET /v1/evaluation/:id', onObject('read-job'), async (call) => {
    const { related } = queryOf(call.request, z.object({ related: queryFlag }));
    const evaluation = await requireEvaluation(call);
    const linked = [evaluation.previousEval, evaluation.blockedEval].filter((id) => id !== undefined);
    const others = related ? await getEvaluations(call.platform, [...new Set(linked)]) : undefined;
    return json({ ...evaluationShape(evaluation), RelatedEvals: others?.map(evaluationShape) }, evaluation.modifyIndex);
  }),

  route('GET /v1/evaluation/:id/allocations', onObject('read-job'), async (call) => {
    const evaluation = await requireEvaluation(call);
    const { allocations } = await readWork(call.platform, evaluation, true);
    const placed = allocations.filter(({ evalId }) => evalId === evaluation.id);
    return allocationList(call, placed, evaluation.modifyIndex);
  }),
];
