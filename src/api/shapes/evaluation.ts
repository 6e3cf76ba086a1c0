import type { Evaluation } from '../../model/evaluation.ts';
import type { Failure } from '../../model/placement-failure.ts';
import type * as wire from '../../wire/index.ts';
import { wordNames } from '../../wording/dependencies.ts';
import { ruleLabel, shortageLabel, wordReason } from '../../wording/placement.ts';
import { quotaLabels } from '../../wording/quotas.ts';
import { stampsOf } from './stamps.ts';

const sum = (counts: [unknown, number][]): number => counts.reduce((total, [, count]) => total + count, 0);

const failureMetric = (failure: Failure) => ({
  NodesEvaluated: failure.evaluated,
  NodesInPool: failure.nodesInPool,
  NodesAvailable: Object.fromEntries(failure.available),
  NodesFiltered: sum(failure.filtered),
  ConstraintFiltered: Object.fromEntries(failure.filtered.map(([rule, count]) => [ruleLabel(rule), count])),
  NodesExhausted: sum(failure.exhausted),
  DimensionExhausted: Object.fromEntries(
    failure.exhausted.map(([shortage, count]) => [shortageLabel(shortage), count]),
  ),
  QuotaExhausted: failure.reasons.flatMap(quotaLabels),
  /** Nomad counts only the failures after the first. */
  CoalescedFailures: Math.max(0, failure.count - 1),
  Drover: { Reasons: failure.reasons.map(wordReason) },
});

export const failedGroups = (failures: readonly Failure[]) =>
  failures.length === 0 ? null : Object.fromEntries(failures.map((each) => [each.group, failureMetric(each)]));

function quotaReached({ failures }: Evaluation): string {
  const [quota = ''] = failures.flatMap(({ reasons }) =>
    reasons.flatMap((each) => ('quota' in each ? each.quota : [])),
  );
  return quota;
}

function descriptionOf({ previousEval, heldFor }: Evaluation): string {
  if (previousEval) return 'created to place remaining allocations';
  return heldFor ? `held for ${wordNames('job', heldFor)}` : '';
}

export const evaluationShape = (evaluation: Evaluation) =>
  ({
    ID: evaluation.id,
    Namespace: evaluation.namespace,
    JobID: evaluation.jobId,
    Type: evaluation.type,
    Priority: evaluation.priority,
    TriggeredBy: evaluation.trigger,
    Status: evaluation.status,
    StatusDescription: descriptionOf(evaluation),
    DroverHeldFor: evaluation.heldFor,
    NodeID: evaluation.nodeId ?? '',
    DeploymentID: evaluation.deploymentId ?? '',
    BlockedEval: evaluation.blockedEval ?? '',
    PreviousEval: evaluation.previousEval ?? '',
    NextEval: '',
    FailedTGAllocs: failedGroups(evaluation.failures),
    QuotaLimitReached: quotaReached(evaluation),
    QueuedAllocations: Object.fromEntries(evaluation.failures.map(({ group, count }) => [group, count])),
    JobModifyIndex: evaluation.jobModifyIndex,
    ...stampsOf(evaluation),
  }) satisfies wire.Sent<typeof wire.Evaluation>;
