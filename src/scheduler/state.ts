import type { Allocation, Claim } from '../model/allocation.ts';
import type { Amounts } from '../model/amounts.ts';
import type { Binding } from '../model/binding.ts';
import type { Deployment } from '../model/deployment.ts';
import type { Membership, Reservation } from '../model/gang.ts';
import type { Head, Version } from '../model/head.ts';
import type { Job, TaskGroup } from '../model/job.ts';
import type { Node } from '../model/node.ts';
import type { Cause } from '../model/prompt.ts';
import type { QuotaLedger } from '../model/quota.ts';
import type { SchedulerConfig } from '../model/scheduler-config.ts';
import type { VolumeLoad } from '../model/volume-use.ts';
import type { Unplaced } from './place/failure.ts';

/** What the scheduler is given. It reads nothing else, so a decision can be replayed. */

export interface JobState {
  head: Head;
  job: Job;
  /** The current version, and every other that an allocation runs or may be replaced with. */
  specs: ReadonlyMap<number, Job>;
  /** The versions, allocations and deployments span incarnations. */
  versions: readonly Version[];
  allocations: readonly Allocation[];
  deployments: readonly Deployment[];
  causes: readonly Cause[];
}

export interface NodeLoad {
  node: Node;
  usage: Amounts;
}

export type Loads = ReadonlyMap<string, NodeLoad>;

export interface PassContext {
  now: number;
  /** The index of the records that the plan creates. */
  index: number;
  evalId: string;
  newId(): string;
  /** The cluster's target groups, if a drain with a deadline must leave time for them. */
  targetGroups?: readonly Binding[];
}

export interface Fleet {
  loads: Loads;
  /** The claims of the few nodes that have been looked into, to tell who holds what. */
  claims: ReadonlyMap<string, readonly Claim[]>;
  /** Claims that have been released since the job was read. */
  released: ReadonlySet<string>;
  config: SchedulerConfig;
  /** The quota of the job's namespace, if it has one. */
  quota?: QuotaLedger;
  /** The volumes that the asks name, by ID. One that is left out does not exist. */
  volumes?: ReadonlyMap<string, VolumeLoad>;
  /** The room that is set aside for gangs which are ahead of the job in line. */
  reservations?: readonly Reservation[];
  /** A random number in [0, 1). */
  chance(): number;
  /** A node's lane, while workers are meeting. Each tries its own lowest lanes first, which keeps them apart. */
  lane?: (node: Node) => number;
  /** Whether a closer look at the fleet might yet find room for these. */
  couldReadMore?(unplaced: readonly Unplaced[]): boolean;
}

export interface AllocationChange {
  before: Allocation;
  after: Allocation;
}

/** One allocation that should exist. */
export interface Ask {
  /** `update` stops `previous`, but only if the new allocation finds a place. */
  reason: 'place' | 'migrate' | 'canary' | 'update';
  job: Job;
  version: number;
  group: TaskGroup;
  index: number;
  previous?: Allocation;
  /** The node that a system job's allocation must go on. */
  nodeId?: string;
  canary?: boolean;
  /** A drain waits for the allocation, so its agent must judge its health as it would a migration's. */
  awaited?: boolean;
  /**
   * A drained allocation that serves until this one is healthy. If there is no room beside it, short of preempting, it
   * stops first after all.
   */
  original?: Allocation;
  /** The move is ahead of its turn, so without room it is dropped, and nothing stops. */
  early?: boolean;
  deploymentId?: string;
  /** The allocation starts with a turn, since a roll has yet to prove the values that it will read. */
  turn?: number;
  reschedules?: Allocation['reschedules'];
  /** The asks of one formation are all placed, or none is. */
  gang?: Membership;
}
