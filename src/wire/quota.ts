import * as z from 'zod/mini';
import { count, flag, listOf, mapOf, maybe, text } from './fields.ts';

/** As limits, 0 is none and a negative number allows nothing. */
export const QuotaResources = z.object({ CPU: count, Cores: count, MemoryMB: count, MemoryMaxMB: count });
export type QuotaResources = z.infer<typeof QuotaResources>;

const QuotaLimit = z.object({ Region: text, RegionLimit: QuotaResources, Hash: text });

export const Quota = z.object({ Name: z.string(), Description: text, Limits: listOf(QuotaLimit) });

export const QuotaUsage = z.object({
  Name: z.string(),
  /** By the hash of each limit. */
  Used: mapOf(QuotaLimit),
  /** `Counting` names the namespaces whose running work is not all in `Used` yet. */
  Drover: maybe(z.object({ Namespaces: listOf(z.string()), Counting: listOf(z.string()) })),
});

export const NamespaceUsage = z.object({
  Namespace: z.string(),
  Allocations: count,
  Used: QuotaResources,
  /** Its `Used` is that of all the namespaces that share it. */
  Quota: maybe(z.object({ Name: z.string(), Limit: QuotaResources, Used: QuotaResources, Counting: flag })),
});
export type NamespaceUsage = z.infer<typeof NamespaceUsage>;
