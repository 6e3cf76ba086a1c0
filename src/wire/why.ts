import * as z from 'zod/mini';
import { listOf, text } from './fields.ts';

/** The reply of `/drover/v1/node/:id/why`, and of `/drover/v1/node/:id/forecast`. */
export const DrainExplanation = z.object({
  NodeID: z.string(),
  Summary: text,
  Findings: listOf(z.object({ Kind: text, Summary: text, Details: listOf(z.string()), Fix: text, JobID: text })),
});
export type DrainExplanation = z.infer<typeof DrainExplanation>;
