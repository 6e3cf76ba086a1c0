import * as z from 'zod/mini';

/** The replies of `/drover/v1/overview`. */

const [text, count] = [z.string(), z.number()];

export const MappedAllocation = z.object({
  ID: text,
  NodeID: text,
  Group: text,
  Index: count,
  Status: text,
  CPU: count,
  MemoryMB: count,
});
export type MappedAllocation = z.infer<typeof MappedAllocation>;

export const AllocationRow = z.extend(MappedAllocation, {
  Namespace: text,
  JobID: text,
  NodeName: text,
  Version: count,
  Stopping: z.boolean(),
  Canary: z.boolean(),
  Healthy: z.optional(z.boolean()),
  Restarts: count,
  Ports: z.array(z.object({ Label: text, Value: count, Dynamic: z.boolean() })),
  CreatedAt: count,
});
export type AllocationRow = z.infer<typeof AllocationRow>;

export const JobRow = z.object({
  ID: text,
  Namespace: text,
  Type: text,
  Status: text,
  Healthy: z.boolean(),
  Desired: count,
  Running: count,
  Finding: z.optional(z.object({ Kind: text, Summary: text })),
  Allocations: z.array(MappedAllocation),
});
export type JobRow = z.infer<typeof JobRow>;

const Amounts = z.object({ CPU: count, MemoryMB: count, DiskMB: count });
export type Amounts = z.infer<typeof Amounts>;

export const NodeRow = z.object({
  ID: text,
  Name: text,
  Datacenter: text,
  NodePool: text,
  State: text,
  Capacity: Amounts,
  Used: Amounts,
});
export type NodeRow = z.infer<typeof NodeRow>;

export const NodeUsage = z.extend(NodeRow, { HeldPorts: z.array(count), Allocations: z.array(AllocationRow) });
export type NodeUsage = z.infer<typeof NodeUsage>;

export const ServiceRow = z.object({
  Namespace: text,
  Name: text,
  Instances: count,
  Passing: count,
  Starting: count,
  Jobs: z.array(text),
  Tags: z.array(text),
});
export type ServiceRow = z.infer<typeof ServiceRow>;

const Placed = z.object({ Namespace: text, JobID: text, AllocID: text });

export const ServiceDetail = z.object({
  Instances: z.array(
    z.extend(Placed, {
      ID: text,
      NodeID: text,
      NodeName: text,
      Address: text,
      Port: count,
      Tags: z.array(text),
      Canary: z.boolean(),
      /** `passing`, `starting` or `failing`. */
      Health: text,
    }),
  ),
  /** Tasks that route to it by a template. `Problem` says why one cannot take up a change. */
  Consumers: z.array(z.extend(Placed, { Task: text, Problem: z.optional(text) })),
});
export type ServiceDetail = z.infer<typeof ServiceDetail>;

/** What the console offers only to some tokens. */
export type ActionName =
  | 'plan'
  | 'run'
  | 'scale'
  | 'revert'
  | 'stop'
  | 'purge'
  | 'promote'
  | 'fail'
  | 'launch'
  | 'pause'
  | 'retry'
  | 'dispatch'
  | 'create-variable'
  | 'write-variable'
  | 'delete-variable'
  | 'read-logs'
  | 'exec'
  | 'restart-allocation'
  | 'stop-allocation'
  | 'drain'
  | 'set-eligibility';

/** `Needs` says what each of the other actions would take. */
export const Allowed = z.object({ Actions: z.array(text), Needs: z.record(text, text) });
export type Allowed = z.infer<typeof Allowed>;
