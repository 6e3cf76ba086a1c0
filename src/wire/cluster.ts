import * as z from 'zod/mini';
import { count, flag, listOf, mapOf, maybe, nanoseconds, text } from './fields.ts';

export const Namespace = z.object({
  Name: z.string(),
  Description: text,
  Quota: text,
  Meta: mapOf(text),
  Capabilities: mapOf(listOf(z.string())),
  NodePoolConfiguration: maybe(
    z.object({ Default: text, Allowed: maybe(z.array(z.string())), Denied: listOf(z.string()) }),
  ),
});

export const ServiceNames = z.object({
  Namespace: text,
  Services: listOf(z.object({ ServiceName: z.string(), Tags: listOf(z.string()) })),
});

export const ServiceInstance = z.object({
  ID: text,
  ServiceName: z.string(),
  JobID: text,
  AllocID: text,
  NodeID: text,
  Address: text,
  Port: count,
  Tags: listOf(z.string()),
  /** Nomad itself sends no health. */
  Drover: maybe(z.object({ Passing: flag, Meta: mapOf(text) })),
});

/** A variable. Lists leave out the items. */
export const Variable = z.object({
  Namespace: text,
  Path: z.string(),
  Items: mapOf(z.string()),
  ModifyIndex: count,
  CreateTime: nanoseconds,
  ModifyTime: nanoseconds,
  /** Only a management token, and the holder in the replies to its own calls, is shown a lock. */
  Lock: maybe(z.object({ ID: text, TTL: text, LockDelay: text })),
});
export type Variable = z.infer<typeof Variable>;

/** The body of a 409: the variable that stands in the way, or the reason if a lock does. */
export const VariableConflict = z.object({ ModifyIndex: count, Drover: maybe(z.object({ Reason: text })) });

export const VariableVersion = z.extend(Variable, { Version: count });
export type VariableVersion = z.infer<typeof VariableVersion>;

export const SearchResult = z.object({ Matches: mapOf(listOf(z.string())) });

export const Members = z.object({
  Members: listOf(z.object({ Name: text, Addr: text, Port: count, Status: text, Tags: mapOf(text) })),
});

export const Metrics = z.object({
  Gauges: listOf(z.object({ Name: text, Value: count, Labels: mapOf(text) })),
  Counters: listOf(z.object({ Name: text, Sum: count, Labels: mapOf(text) })),
});

/** The scheduler's configuration is read loosely, because a change sends all of it back. */
export const SchedulerConfiguration = z.object({
  SchedulerConfig: z.looseObject({
    SchedulerAlgorithm: text,
    MemoryOversubscriptionEnabled: flag,
    RejectJobRegistration: flag,
    PauseEvalBroker: flag,
    ModifyIndex: count,
    PreemptionConfig: z.object({
      SystemSchedulerEnabled: flag,
      SysBatchSchedulerEnabled: flag,
      BatchSchedulerEnabled: flag,
      ServiceSchedulerEnabled: flag,
    }),
  }),
});

export const ConfigurationUpdate = z.object({ Updated: maybe(z.boolean()) });

export const PromiseCheck = z.object({
  Violations: listOf(z.object({ Promise: text, Detail: text })),
  Checked: z.object({ Jobs: count, Nodes: count, Allocations: count }),
});

export const DataKey = z.object({ KeyID: text, State: text, CreateTime: nanoseconds, RootKey: text });

export const KeyRotation = z.object({ Key: DataKey });
