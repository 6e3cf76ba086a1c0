import { z } from 'zod';
import { inSteps } from '../../control/commit.ts';
import { deleteEvaluations, isDeletable } from '../../control/jobs/delete-evaluations.ts';
import { getEvaluations, listEvaluations } from '../../control/jobs/reads.ts';
import { Rejection } from '../../control/rejection.ts';
import type { Evaluation } from '../../model/evaluation.ts';
import type * as wire from '../../wire/index.ts';
import { parseFilter } from '../filter.ts';
import type { HttpRequest } from '../http.ts';
import { bodyOf, checked, fields, invalid, keyName, queryOf, words } from '../input.ts';
import { isListed, spanOf } from '../page.ts';
import { json } from '../reply.ts';
import { byJob, MANAGEMENT, toList } from '../requirements.ts';
import { type Call, route } from '../route.ts';
import { evaluationShape } from '../shapes/evaluation.ts';

/** `eval delete`, and the count that the stock CLI shows before it asks whether to. */

/** So many are deleted well within one request, even if each is of another job. */
const MAX_IDS = 1000;
/** A walk of all evaluations must end before the gateway's 30 s. */
const MAX_WALK_MS = 15_000;

const Deletion = fields({
  EvalIDs: z.array(z.guid('expected a whole ID')).max(MAX_IDS, `give at most ${MAX_IDS}, or a Filter`).default([]),
  Filter: words,
});

function matcher(filter: string | undefined): (evaluation: Evaluation) => boolean {
  const keeps = filter ? parseFilter(filter) : undefined;
  return (evaluation) => keeps?.(evaluationShape(evaluation)) ?? true;
}

/** Every ID is checked before any is deleted. */
async function deleteNamed(call: Call, ids: string[]): Promise<wire.Sent<typeof wire.EvaluationsDeleted>> {
  const evaluations = await getEvaluations(call.platform, ids);
  const stored = new Set(evaluations.map(({ id }) => id));
  const missing = ids.find((id) => !stored.has(id));
  if (missing) throw new Rejection('notFound', `eval not found: ${missing}`);
  const blocked = evaluations.find((each) => !isDeletable(each));
  if (blocked) {
    const remedy = 'It ends when the job is placed or stopped';
    throw new Rejection(
      'conflict',
      `eval ${blocked.id} is blocked, and says why job "${blocked.jobId}" waits. ${remedy}`,
    );
  }
  const operator = inSteps(call, { code: 'evaluation.delete', count: ids.length, evalIds: ids.join() });
  return { Count: await deleteEvaluations(operator, evaluations), Drover: undefined };
}

async function deleteMatching(call: Call, filter: string): Promise<wire.Sent<typeof wire.EvaluationsDeleted>> {
  const { platform } = call;
  const matches = matcher(filter);
  const operator = inSteps(call, { code: 'evaluation.delete', filter });
  const until = platform.clock.now() + MAX_WALK_MS;
  const batch: Evaluation[] = [];
  let [Count, Blocked] = [0, 0];
  let NextToken: string | undefined;
  for await (const evaluation of listEvaluations(platform, { from: spanOf(call).from })) {
    if (platform.clock.now() > until) {
      NextToken = evaluation.id;
      break;
    }
    if (!isListed(call, evaluation) || !matches(evaluation)) continue;
    if (!isDeletable(evaluation)) Blocked++;
    else if (batch.push(evaluation) === MAX_IDS) Count += await deleteEvaluations(operator, batch.splice(0));
  }
  Count += await deleteEvaluations(operator, batch);
  return { Count, Drover: { Blocked, NextToken } };
}

/** Nomad's clients send a body. AWS does not promise to pass on a DELETE's, so the query can say the same. */
function deletionOf(request: HttpRequest): z.infer<typeof Deletion> {
  const { query, body } = request;
  const isInQuery = query.has('eval') || query.has('filter');
  if (isInQuery && body.length > 0) throw invalid('name the evaluations in the body or in the query, and not in both');
  if (isInQuery) return checked(Deletion, { EvalIDs: query.getAll('eval'), Filter: query.get('filter') });
  if (body.length > 0) return bodyOf(request, Deletion);
  throw invalid('no body arrived; if one was dropped on the way, use ?eval= or ?filter=, as "drover eval delete" does');
}

async function remove(call: Call) {
  const { EvalIDs, Filter } = deletionOf(call.request);
  if (EvalIDs.length > 0 === (Filter !== '')) throw invalid('give either EvalIDs or a Filter');
  return json(await (Filter ? deleteMatching(call, Filter) : deleteNamed(call, [...new Set(EvalIDs)])));
}

async function count(call: Call) {
  const { platform, request } = call;
  const { filter, prefix } = queryOf(request, z.object({ filter: z.string().optional(), prefix: keyName.optional() }));
  const matches = matcher(filter);
  const until = platform.clock.now() + MAX_WALK_MS;
  let [Count, index] = [0, 0];
  for await (const evaluation of listEvaluations(platform, { prefix })) {
    if (platform.clock.now() > until) throw invalid('there are too many evaluations to count; narrow them by prefix');
    if (!isListed(call, evaluation) || !matches(evaluation)) continue;
    Count++;
    index = Math.max(index, evaluation.modifyIndex);
  }
  return json({ Count } satisfies wire.Sent<typeof wire.EvaluationCount>, index);
}

export const EVALUATION_DELETES = [
  route('DELETE /v1/evaluations', MANAGEMENT, remove),
  route('GET /v1/evaluations/count', byJob(toList('read-job')), count),
];
