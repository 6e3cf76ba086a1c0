import * as z from 'zod/mini';
import { count, flag, listOf, text, timestamp } from './fields.ts';

export const Notification = z.object({
  ID: z.string(),
  Time: timestamp,
  /** Such as `deployment.failed` or `node.down`. */
  Type: z.string(),
  /** What happened, in one sentence. */
  Title: text,
  Namespace: text,
  JobID: text,
  /** The job that launched this one. */
  ParentID: text,
  NodeID: text,
  /** What `why` said at the time. */
  Summary: text,
  Findings: listOf(z.object({ Kind: text, Summary: text, Details: listOf(z.string()), Fix: text })),
  /** It was counted in a summary, and not sent by itself. */
  Folded: flag,
  Deliveries: listOf(
    z.object({
      Channel: z.string(),
      /** `pending`, `delivered` or `failed`. */
      State: z.string(),
      Attempts: count,
      LastAttempt: timestamp,
      Error: text,
    }),
  ),
  NextAttempt: timestamp,
});
export type Notification = z.infer<typeof Notification>;

/** The cluster's webhook. Only the reply that made a secret has it. */
export const Webhook = z.object({ Origin: text, Secret: text, ModifyTime: timestamp });
export type Webhook = z.infer<typeof Webhook>;

export const TestSent = z.object({ ID: z.string() });
