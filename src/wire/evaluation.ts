import * as z from 'zod/mini';
import { count, listOf, mapOf, maybe, nanoseconds, text } from './fields.ts';

export const PlacementMetric = z.object({
  NodesEvaluated: count,
  NodesFiltered: count,
  NodesExhausted: count,
  NodesAvailable: mapOf(count),
  ConstraintFiltered: mapOf(count),
  DimensionExhausted: mapOf(count),
  /** Nomad counts only the failures after the first. */
  CoalescedFailures: count,
  Drover: maybe(z.object({ Reasons: listOf(z.string()) })),
});
export type PlacementMetric = z.infer<typeof PlacementMetric>;

export const Evaluation = z.object({
  ID: z.string(),
  Namespace: text,
  JobID: text,
  NodeID: text,
  Type: text,
  Priority: count,
  TriggeredBy: text,
  Status: text,
  StatusDescription: text,
  /** The jobs that the version was held for. */
  DroverHeldFor: listOf(z.string()),
  DeploymentID: text,
  NextEval: text,
  PreviousEval: text,
  BlockedEval: text,
  FailedTGAllocs: mapOf(PlacementMetric),
  CreateIndex: count,
  CreateTime: nanoseconds,
  ModifyTime: nanoseconds,
});
export type Evaluation = z.infer<typeof Evaluation>;

export const EvaluationCount = z.object({ Count: count });

export const EvaluationsDeleted = z.object({
  Count: count,
  /** For a filter: how many matches were blocked and so kept, and where to go on if the time ran out. */
  Drover: maybe(z.object({ Blocked: count, NextToken: maybe(z.string()) })),
});
