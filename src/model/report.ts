import { z } from 'zod';
import { Awaiting } from './discovery.ts';
import { DiskNews } from './disk.ts';
import { Roll } from './roll.ts';
import { SecretFailure } from './secret-failure.ts';
import { VolumeReport } from './volume-mount.ts';

/** All times here are milliseconds since the epoch, by the node's clock. */
const time = z.number();

/** The types of event that say why a task could not be started. */
export const START_FAILURES = ['Setup Failure', 'Driver Failure'] as const;

/** Nomad's names for what happens to a task. */
export type TaskEventType =
  | (typeof START_FAILURES)[number]
  | 'Received'
  | 'Task Setup'
  | 'Downloading Artifacts'
  | 'Identity'
  | 'Template'
  | 'Secret'
  | 'Vault'
  | 'Driver'
  | 'Started'
  | 'Terminated'
  | 'Restart Signaled'
  | 'Restarting'
  | 'Not Restarting'
  | 'Signaling'
  | 'Withdrawing'
  | 'Waiting for shutdown delay'
  | 'Killing'
  | 'Killed'
  | 'Leader Task Dead'
  | 'Main Tasks Dead'
  | 'Sibling Task Failed'
  | 'Alloc Unhealthy'
  | 'Warning';

export const TaskEvent = z.object({
  /** A `TaskEventType`, or one that a newer agent has added. */
  type: z.string(),
  at: time,
  message: z.string().max(2048),
  exitCode: z.int().optional(),
  signal: z.int().optional(),
  outOfMemory: z.boolean().optional(),
  failsTask: z.boolean().optional(),
  /** The fault that began the task's latest crash loop. Later events do not push it out. */
  first: z.boolean().optional(),
  secret: SecretFailure.optional(),
});
export type TaskEvent = z.infer<typeof TaskEvent>;

export const TaskStatus = z.object({
  name: z.string(),
  state: z.enum(['pending', 'running', 'dead']),
  failed: z.boolean(),
  restarts: z.int(),
  /** How many of its runs were killed for their memory, if any. */
  oomKills: z.int().min(0).optional(),
  startedAt: time.optional(),
  finishedAt: time.optional(),
  lastRestartAt: time.optional(),
});
export type TaskStatus = z.infer<typeof TaskStatus>;

export const MAX_TASK_EVENTS = 10;

/** What keeps a task's templates from rendering. `path` names a variable that does not exist. */
export const TemplateWait = z.object({
  code: z.enum(['missing-variable', 'denied', 'secret', 'other']),
  path: z.string().optional(),
  secret: SecretFailure.optional(),
});
export type TemplateWait = z.infer<typeof TemplateWait>;

/** A token that the agent cannot get: the first, or the next while the last is still good, or after that. */
export const IdentityFault = z.object({
  code: z.enum(['awaited', 'unrenewed', 'expired']),
  identity: z.string().max(128),
  cause: z.string().max(512),
  expiresAt: time.optional(),
});
export type IdentityFault = z.infer<typeof IdentityFault>;

/** A task tells of this many services that its templates do not find. */
export const MAX_UNFOUND = 3;

export const TaskReport = TaskStatus.extend({
  events: z.array(TaskEvent).max(MAX_TASK_EVENTS),
  /** Why a pending task has not started, such as the variable that its template lacks. */
  waiting: z.string().max(2048).optional(),
  templateWait: TemplateWait.optional(),
  /** Services that the task's templates look up, and of which they find no instance. */
  unfound: z.array(z.string().max(256)).max(MAX_UNFOUND).optional(),
  identityFault: IdentityFault.optional(),
  /** The end of stderr at the last failed exit. */
  stderrTail: z.string().max(2048).optional(),
  /** The same at the first fault, once a later one has left something else. */
  firstStderrTail: z.string().max(2048).optional(),
  /** The most memory that any run of the task has used. */
  peakBytes: z.number().optional(),
});
export type TaskReport = z.infer<typeof TaskReport>;

export const CheckResult = z.object({
  /** An ID that is stable for one check of one allocation. */
  id: z.string(),
  name: z.string(),
  service: z.string(),
  task: z.string().optional(),
  status: z.enum(['pending', 'success', 'failure']),
  /** A readiness check (`on_update = "ignore"`) does not count towards a deployment. */
  mode: z.enum(['healthiness', 'readiness']),
  statusCode: z.int().optional(),
  output: z.string().max(1024),
  /** When the status last changed. */
  at: time,
});
export type CheckResult = z.infer<typeof CheckResult>;

export const ServiceInstance = z.object({
  /** An ID that is unique within the allocation. */
  id: z.string().max(512),
  name: z.string().min(1).max(256),
  address: z.string(),
  port: z.int(),
  tags: z.array(z.string()),
  meta: z.record(z.string(), z.string()),
  /** Patterns of the other namespaces that may look this instance up. */
  offeredTo: z.array(z.string()).optional(),
  /** Whether all of the service's checks pass. */
  passing: z.boolean(),
  /** The service has yet to pass since its tasks last started, or they have yet to start. */
  starting: z.boolean().optional(),
});
export type ServiceInstance = z.infer<typeof ServiceInstance>;

export const Health = z.object({
  /** The deployment that the claim named when health was judged. Absent for a verdict by the `migrate` block. */
  deploymentId: z.string().optional(),
  healthy: z.boolean(),
  /** The consumers of the allocation's services know it only as a canary, so it cannot take another's place yet. */
  asCanary: z.boolean().optional(),
  at: time,
});
export type Health = z.infer<typeof Health>;

export const ClientStatus = z.enum(['pending', 'running', 'complete', 'failed', 'lost']);
export type ClientStatus = z.infer<typeof ClientStatus>;

/** Whether a status is final. An agent gives one only once every process of the allocation is gone. */
export const hasEnded = (status: ClientStatus): boolean => status !== 'pending' && status !== 'running';

/** The whole present state of one allocation on its node. */
export const Report = z.object({
  allocId: z.uuid(),
  /** An agent says `lost` after `stop_on_client_after`, and when it gives an allocation up over `portsTaken`. */
  status: ClientStatus,
  /** Why the allocation waits or why it ended, for people. */
  description: z.string().max(1024).optional(),
  /**
   * The allocation was stopped before its tasks had finished by themselves, so an exit code of 0 does not mean done.
   */
  interrupted: z.boolean().optional(),
  /** Dynamic ports that a stranger held. Nothing was started. */
  portsTaken: z.array(z.int()).max(100).optional(),
  /** The allocation's disk migrates, and is now the one that a replacement should get. */
  hasDisk: z.boolean().optional(),
  diskNews: DiskNews.optional(),
  /** The allocation is a gang's, and would start now if the gang were open. */
  isReady: z.boolean().optional(),
  volumes: z.array(VolumeReport).optional(),
  health: Health.optional(),
  roll: Roll.optional(),
  awaiting: Awaiting.optional(),
  tasks: z.array(TaskReport),
  checks: z.array(CheckResult),
  /** What should be in the catalogue now. */
  services: z.array(ServiceInstance),
});
export type Report = z.infer<typeof Report>;
