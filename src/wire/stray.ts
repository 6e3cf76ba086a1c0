import * as z from 'zod/mini';
import { count, listOf, maybe, text } from './fields.ts';
import { JobDiff } from './job.ts';

/** An allocation that a node runs and the cluster had no record of. */
export const Stray = z.object({
  ID: text,
  Namespace: text,
  JobID: text,
  JobVersion: count,
  TaskGroup: text,
  NodeID: text,
  NodeName: text,
  DesiredStatus: text,
  Ports: listOf(count),
  CPU: count,
  MemoryMB: count,
});
export type Stray = z.infer<typeof Stray>;

/** `SilentNodes` and `OldNodes` name those that may have more. */
export const Strays = z.object({ Strays: listOf(Stray), SilentNodes: listOf(text), OldNodes: listOf(text) });

/** An intake without a `Version` makes a new one, which differs from the one before it by `Diff`. */
export const Adoption = z.object({
  Intakes: listOf(z.object({ Version: maybe(z.number()), Diff: maybe(JobDiff), Strays: listOf(Stray) })),
  Refused: listOf(z.object({ Stray, Reason: text })),
  Digest: text,
  Adopted: listOf(text),
});
export type Adoption = z.infer<typeof Adoption>;

export const StraysStopped = z.object({ Stopped: listOf(text) });

/** Bounds one request, which must end within the gateway's 30 s. */
export const MAX_STRAYS_PER_REQUEST = 200;
