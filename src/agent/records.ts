import { z } from 'zod';
import { Assignment } from '../model/assignment.ts';
import { DiskNews } from '../model/disk.ts';
import { Roster } from '../model/gang.ts';
import { Job } from '../model/job.ts';
import { CheckResult, Health, TaskReport } from '../model/report.ts';
import { Turn } from '../model/roll.ts';

/** What the agent keeps on disk. */

export const RECORD_FORMAT = 1;
const format = z.literal(RECORD_FORMAT);

export const NodeRecord = z.object({
  format,
  /** Labels what the drivers start. Unlike the node's ID, it survives retirement. */
  ownerId: z.uuid(),
  nodeId: z.uuid(),
  secret: z.string(),
  /** No sync has used a sequence number above this. */
  sequenceLimit: z.int(),
});
export type NodeRecord = z.infer<typeof NodeRecord>;

export const RestartWindow = z.object({ start: z.number(), count: z.int() });
export type RestartWindow = z.infer<typeof RestartWindow>;

export const TaskRecord = TaskReport.omit({ waiting: true, templateWait: true, unfound: true }).extend({
  /** The run that may have processes. */
  runId: z.string().optional(),
  /** The address of that run's container, if it has one. */
  address: z.string().optional(),
  /** The lifecycle allows the task to start. */
  admitted: z.boolean().optional(),
  /** The run is being ended so that another can start. */
  restarting: z.enum(['free', 'counted']).optional(),
  /** The group's services are out of the catalogue until the task has restarted. */
  unlisted: z.boolean().optional(),
  /** The task was stopped before it had finished. */
  cutShort: z.boolean().optional(),
  notBefore: z.number().optional(),
  window: RestartWindow.optional(),
});
export type TaskRecord = z.infer<typeof TaskRecord>;

/** Why an allocation is ending. The first reason stands. */
export const Ending = z.object({
  cause: z.enum(['finished', 'failed', 'stopped', 'lost']),
  description: z.string(),
  at: z.number(),
  portsTaken: z.array(z.int()).optional(),
});
export type Ending = z.infer<typeof Ending>;

export const AllocationRecord = z.object({
  format,
  assignment: Assignment,
  /** The version that `assignment` names, with this allocation's group only. Absent until it has been fetched. */
  job: Job.optional(),
  tasks: z.array(TaskRecord),
  /** When the allocation's wait for others ended and its tasks were allowed to start. */
  startedAt: z.number().optional(),
  /** Where the members of the allocation's gang are. */
  roster: Roster.optional(),
  /** Since when the allocation has waited for its disk to come from another node. */
  diskWaitSince: z.number().optional(),
  diskNews: DiskNews.optional(),
  /** The volumes on which a file system was begun and not finished. */
  formatting: z.array(z.string()).optional(),
  /** The verdict on health that is owed, and since when. */
  trial: z.object({ deploymentId: z.string().optional(), since: z.number() }).optional(),
  health: Health.optional(),
  /** The latest turn in a roll. */
  turn: Turn.optional(),
  /**
   * The checks' results, kept so that a restart of the agent does not show in the catalogue. `key` names the check and
   * the runs that it judged.
   */
  checks: z.array(z.object({ key: z.string(), result: CheckResult, starting: z.boolean().optional() })).optional(),
  /** Every service that the allocation has had in the catalogue, so that a restarted agent knows what to withdraw. */
  listed: z.array(z.object({ id: z.string(), name: z.string() })).optional(),
  ending: Ending.optional(),
  /** When the allocation's last process was gone. */
  endedAt: z.number().optional(),
  /** The control plane knows of the end, and the claim has gone. */
  released: z.boolean().optional(),
});
export type AllocationRecord = z.infer<typeof AllocationRecord>;
