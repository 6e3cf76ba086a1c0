import { z } from 'zod';
import { Consumer, Laggard, WaitKind } from '../model/discovery.ts';
import { ServiceInstance } from '../model/report.ts';

/** What a template can ask of the cluster, within its allocation's namespace. Only a service's name can lead to another. */
export const Lookup = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('variable'), path: z.string().max(256) }),
  z.object({ kind: z.literal('variables'), prefix: z.string().max(256) }),
  /** As `variables`, with their items. */
  z.object({ kind: z.literal('tree'), prefix: z.string().max(256) }),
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

const Variable = VariableHeader.extend({ items: z.array(z.tuple([z.string(), z.string()])) });

export const CatalogueEntry = ServiceInstance.extend({
  namespace: z.string(),
  jobId: z.string(),
  allocId: z.string(),
  nodeId: z.string(),
  nodeName: z.string(),
  datacenter: z.string(),
  /** The allocation is a canary that has not been promoted. */
  canary: z.boolean().optional(),
});
export type CatalogueEntry = z.infer<typeof CatalogueEntry>;

export const LookupResult = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('variable'), variable: Variable.nullable() }),
  z.object({ kind: z.literal('tree'), variables: z.array(Variable) }),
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

export const WatchAnswer = z.object({
  id: z.string(),
  digest: z.string(),
  /** The revision of the watch's topic. The result is at least as new. */
  revision: z.int().optional(),
  result: LookupResult,
});
export type WatchAnswer = z.infer<typeof WatchAnswer>;

export const ServiceConsumer = Consumer.extend({ service: z.string().max(256) });
export type ServiceConsumer = z.infer<typeof ServiceConsumer>;

/** Asks whom an allocation still waits for. It is first sent with, or after, the report that the consumers must see. */
export const ConsumerWait = z.object({
  id: z.string().max(128),
  allocId: z.uuid(),
  service: z.string().max(256),
  kind: WaitKind,
  /** What the first answer gave. */
  revision: z.int().optional(),
});
export type ConsumerWait = z.infer<typeof ConsumerWait>;

export const WaitAnswer = z.object({
  id: z.string(),
  revision: z.int().optional(),
  /** The first few of `count` consumers. The wait is over when there are none. */
  laggards: z.array(Laggard),
  count: z.int(),
  /** How long a withdrawal may wait for them, from its start. */
  patienceMs: z.number(),
  /** The time left until the deadline of the node's drain. */
  deadlineMs: z.number().optional(),
});
export type WaitAnswer = z.infer<typeof WaitAnswer>;
