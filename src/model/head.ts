import { z } from 'zod';
import { Actor } from './audit.ts';
import { CutOff, Hold } from './dependencies.ts';
import { GangWait } from './gang.ts';
import { Told } from './incident.ts';
import { LaunchQueue, Queued, Seat } from './queue.ts';
import { Booking } from './quota.ts';

export interface JobRef {
  namespace: string;
  jobId: string;
}

export const JobStatus = z.enum(['pending', 'running', 'dead']);
export type JobStatus = z.infer<typeof JobStatus>;

const count = z.int();

/** What a list says of a job, as a pass counted it from the records. */
export const Summary = z.object({
  /** How many times agents had reported on the job. One more report voids the summary. */
  reports: z.int(),
  status: JobStatus,
  /** The index of the current version, and of the newest report. */
  submitIndex: z.int(),
  reportIndex: z.int(),
  /** Each group's name, and how many are queued, pending, running, complete, failed, lost and unknown. */
  groups: z.array(z.tuple([z.string(), count, count, count, count, count, count, count])),
});
export type Summary = z.infer<typeof Summary>;

/** The one row that every write to a job goes through. */
export const Head = z.object({
  namespace: z.string(),
  jobId: z.string(),
  /** New when a purged job is submitted again, so that nothing of the old job passes for the new. */
  incarnation: z.string(),
  fence: z.int(),
  /** How many rows the last commit stamped, and with which fence. A reader that counts fewer saw half of it. */
  stamped: z.object({ fence: z.int(), rows: z.int() }),
  version: z.int(),
  type: z.string(),
  priority: z.int(),
  pool: z.string(),
  stop: z.boolean(),
  skipShutdownDelay: z.boolean().optional(),
  /** The job is gone, as far as users can see. The head stays until its allocations and evaluations are collected. */
  purged: z.boolean(),
  parent: z.object({ jobId: z.string(), token: z.string().optional() }).optional(),
  /** The status as of the last pass. Readers work it out afresh, with `jobStatus`. */
  status: JobStatus,
  statusAt: z.number(),
  /** This launch of a sysbatch job has finished once. It takes no new node, even while what failed is retried. */
  launchOver: z.boolean().optional(),
  /** The latest time that a periodic job has launched for or passed over. */
  launchedUpTo: z.number().optional(),
  /** An operator has paused the job's schedule. */
  paused: z.boolean().optional(),
  /** The last version that was forced. Allocations of earlier ones are replaced, however little has changed. */
  forced: z.int().optional(),
  /** The queue of the job's launches. A job that has had a limit keeps it. */
  queue: LaunchQueue.optional(),
  /** The launch is held in its parent's queue. It has this or a seat, and never both. */
  queued: Queued.optional(),
  seat: Seat.optional(),
  /** The current version waits for other jobs. */
  hold: Hold.optional(),
  /** The jobs among whose dependants this one has a row, of either kind. */
  ties: z.object({ names: z.array(z.string()), waits: z.array(z.string()) }).optional(),
  /** Whether other jobs are held for this one. Absent until a pass has looked. */
  awaited: z.boolean().optional(),
  cutOff: CutOff.optional(),
  /** An operator has asked that the allocations which had failed by this time be replaced. */
  retriedUpTo: z.number().optional(),
  /** Names the job's blocked record. The digests tell whether a pass has anything new to write. */
  blocked: z
    .object({
      evalId: z.string(),
      pool: z.string(),
      place: z.string(),
      needsDigest: z.string(),
      reasonsDigest: z.string(),
      /** The job also has a row among those that wait for volumes. */
      forVolumes: z.boolean().optional(),
      /** The quota in whose line the job has a row too, at the same place. */
      quota: z.string().optional(),
    })
    .optional(),
  /** What the job's allocations, of every incarnation, hold of its namespace's quota. */
  booking: Booking.optional(),
  /** Set while one of the job's gangs is blocked. */
  gang: GangWait.optional(),
  told: Told.optional(),
  /** Names the job's one timer. */
  timerAt: z.number().optional(),
  /** When to look for old evaluations. */
  sweepAt: z.number().optional(),
  /** Left by the last commit of a pass, and dropped by any other. */
  summary: Summary.optional(),
  createIndex: z.int(),
  jobModifyIndex: z.int(),
  modifyIndex: z.int(),
});
export type Head = z.infer<typeof Head>;

/**
 * How a version came about, unless by a changed job. `from` is the version that it copies. A `rerun` is the same job
 * again, after a stop or a failure.
 */
export const Origin = z.object({
  code: z.enum(['scale', 'rerun', 'revert', 'auto-revert']),
  from: z.int(),
  /** For an automatic revert, the deployment that failed. It was of the version just before this one. */
  deploymentId: z.string().optional(),
});
export type Origin = z.infer<typeof Origin>;

/** What is known of a version without reading its body. */
export const Version = z.object({
  incarnation: z.string(),
  version: z.int(),
  stable: z.boolean(),
  origin: Origin.optional(),
  /** Absent if the control plane made the version by itself, or an earlier release did. */
  author: Actor.optional(),
  /** A user's name for the version, which keeps it and its job from collection. `index` is when it was given. */
  tag: z.object({ name: z.string(), description: z.string(), index: z.int() }).optional(),
  /** The index of the write that made the version, which is also its submit time. */
  jobModifyIndex: z.int(),
});
export type Version = z.infer<typeof Version>;

/** Whether a version begins a release. The scales and reruns that follow it belong to the same one. */
export const beginsRelease = ({ origin }: Version): boolean => origin?.code !== 'scale' && origin?.code !== 'rerun';

/** The text that a version was made from. */
export const Submission = z.object({
  source: z.string(),
  format: z.string(),
  variableFlags: z.array(z.tuple([z.string(), z.string()])),
  variables: z.string(),
  /** The job has been scaled since, so the counts in the text may not be the version's. */
  scaled: z.boolean().optional(),
});
export type Submission = z.infer<typeof Submission>;

export const ScalingEvent = z.object({
  group: z.string(),
  index: z.int(),
  count: z.int().optional(),
  previousCount: z.int(),
  message: z.string(),
  error: z.boolean(),
  evalId: z.string().optional(),
});
export type ScalingEvent = z.infer<typeof ScalingEvent>;
