import * as z from 'zod/mini';
import { count, flag, listOf, Scheduled, text } from './fields.ts';

export const Dependencies = z.object({
  Version: count,
  Stop: flag,
  /** The version waits for `Jobs`. Once it does not, it may have a deployment. */
  Held: flag,
  DeploymentID: text,
  /** `Words` completes "the job, which …". */
  Jobs: listOf(z.object({ ID: z.string(), State: text, Words: text })),
  /** Only the groups of a batch job that runs have a `State`. */
  Groups: listOf(z.object({ Name: z.string(), After: listOf(z.string()), State: text })),
});
export type Dependencies = z.infer<typeof Dependencies>;

export const Retried = z.object({
  ...Scheduled.shape,
  Index: count,
  Version: count,
  /** How many failed allocations are replaced, their groups, and the groups that may then follow. */
  Allocations: count,
  Groups: listOf(z.string()),
  Dependants: listOf(z.string()),
});
