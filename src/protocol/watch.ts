import { z } from 'zod';
import { ServiceInstance } from '../model/report.ts';

/** What a template can ask of the cluster, always within its allocation's namespace. */
export const Lookup = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('variable'), path: z.string().max(256) }),
  z.object({ kind: z.literal('variables'), prefix: z.string().max(256) }),
  z.object({ kind: z.literal('service'), name: z.string().max(256) }),
  z.object({ kind: z.literal('services') }),
]);
export type Lookup = z.infer<typeof Lookup>;

const VariableHeader = z.object({
  namespace: z.string(),
  path: z.string(),
  createdAt: z.number(),
  modifiedAt: z.number(),
});

export const CatalogueEntry = ServiceInstance.extend({
  namespace: z.string(),
  jobId: z.string(),
  allocId: z.string(),
  nodeId: z.string(),
  nodeName: z.string(),
  datacenter: z.string(),
});
export type CatalogueEntry = z.infer<typeof CatalogueEntry>;

export const LookupResult = z.discriminatedUnion('kind', [
  z.object({
    kind: z.literal('variable'),
    variable: VariableHeader.extend({ items: z.array(z.tuple([z.string(), z.string()])) }).nullable(),
  }),
  z.object({ kind: z.literal('variables'), variables: z.array(VariableHeader) }),
  z.object({ kind: z.literal('service'), instances: z.array(CatalogueEntry) }),
  z.object({
    kind: z.literal('services'),
    services: z.array(z.object({ name: z.string(), tags: z.array(z.string()) })),
  }),
  z.object({ kind: z.literal('denied'), reason: z.string() }),
]);
export type LookupResult = z.infer<typeof LookupResult>;

/** Watches ride on every sync, so that templates cost no calls of their own. */
export const Watch = z.object({
  id: z.string().max(128),
  allocId: z.uuid(),
  task: z.string(),
  lookup: Lookup,
  /** The digest of the last answer that the agent holds. */
  digest: z.string().optional(),
});
export type Watch = z.infer<typeof Watch>;

export const WatchAnswer = z.object({ id: z.string(), digest: z.string(), result: LookupResult });
export type WatchAnswer = z.infer<typeof WatchAnswer>;
