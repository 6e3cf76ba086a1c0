import * as z from 'zod/mini';
import { count, flag, mapOf, maybe, text, timestamp } from './fields.ts';

export const Deployment = z.object({
  ID: z.string(),
  Namespace: text,
  JobID: text,
  JobVersion: count,
  Status: text,
  StatusDescription: text,
  /** `RevertTo` is the version that a failed deployment rolls back to. */
  Drover: maybe(z.object({ RevertTo: maybe(z.number()) })),
  TaskGroups: mapOf(
    z.object({
      AutoRevert: flag,
      AutoPromote: flag,
      Promoted: flag,
      DesiredCanaries: count,
      DesiredTotal: count,
      PlacedAllocs: count,
      HealthyAllocs: count,
      UnhealthyAllocs: count,
      RequireProgressBy: timestamp,
    }),
  ),
});
export type Deployment = z.infer<typeof Deployment>;

export const DeploymentUpdate = z.object({ EvalID: text, RevertedJobVersion: maybe(z.number()) });

export const isActive = (deployment: Deployment) => !['successful', 'failed', 'cancelled'].includes(deployment.Status);
