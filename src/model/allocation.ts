import { z } from 'zod';
import { type Amounts, coreResource, portResource } from './amounts.ts';
import { AssignedPort, Assignment } from './assignment.ts';
import { WaitKind } from './discovery.ts';
import { DiskCopy, DiskFault, DiskNews, TransferState } from './disk.ts';
import { Membership } from './gang.ts';
import { ClientStatus, Health, TaskStatus } from './report.ts';
import { Roll } from './roll.ts';
import { AssignedVolume } from './volume-mount.ts';
import { ATTACHMENTS } from './volume-use.ts';

export const StopReason = z.enum([
  'job',
  'purged',
  'unneeded',
  'updated',
  'asked',
  'drained',
  'unsuited',
  'canary',
  'duplicate',
  'lost',
  'preempted',
  'gang',
  'unassembled',
]);
export type StopReason = z.infer<typeof StopReason>;

/** What the scheduler decides. Only a write under the job's fence changes these. */
export const Placement = z.object({
  id: z.string(),
  namespace: z.string(),
  jobId: z.string(),
  incarnation: z.string(),
  version: z.int(),
  group: z.string(),
  index: z.int(),
  nodeId: z.string(),
  nodeName: z.string(),
  evalId: z.string(),
  createIndex: z.int(),
  modifyIndex: z.int(),
  cpu: z.number(),
  memory: z.number(),
  disk: z.number(),
  ports: z.array(AssignedPort),
  cores: z.array(z.int()).optional(),
  /** How many EBS volumes the allocation has. */
  attachments: z.int().optional(),
  /** Whether tasks may use memory up to `memory_max`. */
  oversubscribed: z.boolean().optional(),
  /** What those hard limits come to, which a quota counts. */
  memoryMax: z.number().optional(),
  desired: z.enum(['run', 'stop', 'evict']),
  stopReason: StopReason.optional(),
  skipShutdownDelay: z.boolean().optional(),
  preemptedBy: z.string().optional(),
  follows: z.array(z.string()).optional(),
  previous: z.string().optional(),
  gang: Membership.optional(),
  /** The allocation that supersedes this one. */
  next: z.string().optional(),
  /**
   * The allocation is being drained, and goes on serving until the one in its place is healthy. It is `stalled` while that
   * one has failed, or has been judged unhealthy.
   */
  handover: z.enum(['waiting', 'stalled']).optional(),
  deploymentId: z.string().optional(),
  canary: z.boolean().optional(),
  migrated: z.boolean().optional(),
  /** The latest turn in a roll. It is an index, so it also says who has gone longest without one. */
  turn: z.int().optional(),
  /** An operator's verdict, which overrides the agent's. */
  judged: Health.optional(),
  /**
   * Set while the agent's verdict of healthy does not count yet. The probation ends at `until`, if the tasks are still up
   * and have restarted no more than `restarts` times.
   */
  probation: z.object({ until: z.number().optional(), restarts: z.int().optional() }).optional(),
  /** The latest reschedules that led here, oldest first. */
  reschedules: z.array(z.object({ at: z.number(), delayMs: z.number() })).optional(),
  /** When this failed allocation will be replaced. */
  rescheduleAt: z.number().optional(),
  /** Since when the allocation's node has been down. */
  disconnectedAt: z.number().optional(),
  /** `lost_after` ran out. The claim stays until its agent answers or its node is retired. */
  givenUp: z.boolean().optional(),
  nodesEvaluated: z.int(),
  score: z.number(),
});
export type Placement = z.infer<typeof Placement>;

/** What the agent has said, in brief. Only `sync` and a node's retirement change these. */
export const Reported = z.object({
  report: z
    .object({
      status: ClientStatus,
      index: z.int(),
      description: z.string().optional(),
      interrupted: z.boolean().optional(),
      portsTaken: z.array(z.int()).optional(),
      hasDisk: z.boolean().optional(),
      diskNews: DiskNews.optional(),
      isReady: z.boolean().optional(),
      health: Health.optional(),
      roll: Roll.optional(),
      /** The allocation waits for consumers, whom its details name. */
      awaits: WaitKind.optional(),
      /** A task keeps crashing in place, and last did at this time. */
      loopedAt: z.number().optional(),
      tasks: z.array(TaskStatus),
    })
    .optional(),
  /** The sequence of the sync that carried the report. */
  sequence: z.int().optional(),
  /** Set in the write that releases the claim, and final. */
  endedAt: z.number().optional(),
  /** That write also left the record of a run, as an earlier release's did not. */
  recorded: z.boolean().optional(),
});
export type Reported = z.infer<typeof Reported>;

/** How far an ended allocation's disk has come on its way to another node. Only agents' calls change these. */
const Transferred = z.object({
  transfer: TransferState.optional(),
  diskCopy: DiskCopy.optional(),
  diskFault: DiskFault.optional(),
});

export const Allocation = Placement.extend(Reported.shape).extend(Transferred.shape);
export type Allocation = z.infer<typeof Allocation>;

/** `guarded` is that of the volume's use, which a release must know without reading it. */
export const ClaimedVolume = AssignedVolume.extend({ guarded: z.boolean() });
export type ClaimedVolume = z.infer<typeof ClaimedVolume>;

/** A node's record of one allocation. `holds` never changes, and the node's ledger is the sum of it over its claims. */
export const Claim = Assignment.extend({
  holds: z.record(z.string(), z.number()),
  priority: z.int(),
  /** Whether the allocation is of a system or sysbatch job, which a drain stops last. */
  system: z.boolean(),
  /** Whether the allocation ends by itself, so that a gang can wait for its room. */
  isBatch: z.boolean().optional(),
  /** What the allocation has in the service catalogue, and the sequence of the sync that put it there. */
  services: z.object({ names: z.array(z.string()), digest: z.string(), canary: z.boolean().optional() }).optional(),
  registered: z.int().optional(),
  /** The instances that an operator has deleted, and how many times one has been. */
  dismissed: z.array(z.string()).optional(),
  dismissals: z.int().optional(),
  volumes: z.array(ClaimedVolume).optional(),
  /** How many times `volumes` has changed. */
  volumeChanges: z.int().optional(),
});
export type Claim = z.infer<typeof Claim>;

export function holdsOf(
  placed: Pick<Allocation, 'cpu' | 'memory' | 'disk' | 'ports' | 'cores' | 'attachments'>,
): Amounts {
  const holds: Record<string, number> = { claims: 1, cpu: placed.cpu, memory: placed.memory, disk: placed.disk };
  for (const port of placed.ports) if (!port.shared) holds[portResource(port.value)] = 1;
  for (const core of placed.cores ?? []) holds[coreResource(core)] = 1;
  if (placed.attachments) holds[ATTACHMENTS] = placed.attachments;
  return holds;
}

export const isEnded = (allocation: Allocation): boolean => allocation.endedAt !== undefined;

/** Whether an allocation is meant to run, and not known to be over. */
export const isWanted = (allocation: Allocation): boolean => allocation.desired === 'run' && !isEnded(allocation);

export const isLive = (allocation: Allocation): boolean => isWanted(allocation) && allocation.next === undefined;

/** Whether a drained allocation still runs beside its replacement, which alone is live. */
export const isHandingOver = (allocation: Allocation): boolean =>
  isWanted(allocation) && allocation.handover !== undefined;

/** Whether an allocation has been ordered to stop, and still holds its claim. */
export const isStopping = (allocation: Allocation): boolean => allocation.desired !== 'run' && !isEnded(allocation);

/** Whether an allocation's tasks succeeded by themselves. One that exits 0 on a kill signal has not done its work. */
export const isDone = ({ report }: Allocation): boolean => report?.status === 'complete' && !report.interrupted;

/** Whether an allocation got far enough for its disk to count, in place of its predecessor's. */
export const hasOwnDisk = ({ report }: Allocation): boolean =>
  report !== undefined && (report.hasDisk === true || report.tasks.some(({ startedAt }) => startedAt !== undefined));

export function clientStatus(allocation: Allocation): ClientStatus | 'unknown' {
  if (allocation.givenUp) return 'lost';
  if (!isEnded(allocation) && allocation.disconnectedAt !== undefined) return 'unknown';
  return allocation.report?.status ?? 'pending';
}

/** The verdict for the allocation's present deployment, or for its migration. An operator's overrides the agent's. */
export const verdictOn = ({ judged, report, deploymentId }: Allocation): Health | undefined =>
  [judged, report?.health].find((each) => each && each.deploymentId === deploymentId);

/** Whether a canary has been promoted, and its consumers have yet to route to it as an ordinary instance. */
export const isUnrouted = (allocation: Allocation): boolean =>
  !allocation.canary && verdictOn(allocation)?.asCanary === true;

/** The verdict that counts. In a deployment, an allocation that fails is unhealthy whatever was said of it before. */
export function healthOf(allocation: Allocation): boolean | undefined {
  const { report, judged, deploymentId, desired, probation } = allocation;
  const verdict = verdictOn(allocation);
  if (deploymentId !== undefined && report?.status === 'failed' && (desired === 'run' || !verdict)) return false;
  return probation && verdict?.healthy && verdict !== judged ? undefined : verdict?.healthy;
}

/** Whether, by its agent's last report, an allocation runs with no task failed or waiting to be restarted. */
export const isUp = ({ report }: Allocation): boolean =>
  report?.status === 'running' &&
  !report.tasks.some(({ failed, state, restarts }) => failed || (state === 'pending' && restarts > 0));

/** A verdict is given once, and tasks can die after it. Only an allocation that is also up moves a rollout on. */
export const isHealthyNow = (allocation: Allocation): boolean => healthOf(allocation) === true && isUp(allocation);

export const allocationName = ({ jobId, group, index }: Pick<Allocation, 'jobId' | 'group' | 'index'>): string =>
  `${jobId}.${group}[${index}]`;

/** The scheduler and the agent each keep an index, and readers see the later. */
export const allocationIndex = (allocation: Allocation): number =>
  Math.max(allocation.modifyIndex, allocation.report?.index ?? 0);
