import * as z from 'zod/mini';
import { count, listOf, mapOf, maybe, nanoseconds, text, timestamp } from './fields.ts';

export const PlacementMetric = z.object({
  NodesEvaluated: count,
  NodesFiltered: count,
  NodesExhausted: count,
  NodesAvailable: mapOf(count),
  ClassFiltered: mapOf(count),
  ConstraintFiltered: mapOf(count),
  ClassExhausted: mapOf(count),
  DimensionExhausted: mapOf(count),
  /** Failures beyond the first. */
  CoalescedFailures: count,
  ScoreMetaData: listOf(z.object({ NodeID: text, NormScore: count })),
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
  DeploymentID: text,
  NextEval: text,
  PreviousEval: text,
  BlockedEval: text,
  FailedTGAllocs: mapOf(PlacementMetric),
  WaitUntil: timestamp,
  CreateIndex: count,
  CreateTime: nanoseconds,
  ModifyTime: nanoseconds,
});
export type Evaluation = z.infer<typeof Evaluation>;
