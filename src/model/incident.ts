import { z } from 'zod';
import { digest } from './digest.ts';

/** An incident is something that a person should be told of. It holds codes and names, and never a task's output. */

const ofJob = { namespace: z.string(), jobId: z.string(), parentId: z.string().optional() };

export const Trouble = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('deployment.failed'),
    ...ofJob,
    deploymentId: z.string(),
    version: z.int(),
    cause: z.string().optional(),
    revertTo: z.int().optional(),
  }),
  z.object({ type: z.literal('launch.failed'), ...ofJob }),
  z.object({
    type: z.literal('launch.missed'),
    ...ofJob,
    /** `overlap`: the last launch still ran. `late`: a later time had come before this one was launched. */
    cause: z.enum(['overlap', 'late', 'queue-full']),
    /** The first of the times that were missed. */
    dueAt: z.number(),
  }),
  z.object({ type: z.literal('job.crash-loop'), ...ofJob, version: z.int(), group: z.string(), allocId: z.string() }),
  z.object({ type: z.literal('job.blocked'), ...ofJob, since: z.number() }),
  z.object({ type: z.literal('job.set-aside'), ...ofJob }),
  z.object({ type: z.literal('roll.halted'), ...ofJob, group: z.string(), allocId: z.string() }),
  z.object({
    type: z.literal('node.down'),
    nodeId: z.string(),
    nodeName: z.string(),
    pool: z.string(),
    datacenter: z.string(),
    /** Other nodes fell silent with it, so the network is suspected. */
    inOutage: z.boolean(),
  }),
  /** Stands for the incidents of one type that were past the allowance. `names` are the first of their jobs or nodes. */
  z.object({ type: z.literal('summary'), of: z.string(), count: z.int(), names: z.array(z.string()) }),
  z.object({ type: z.literal('test') }),
]);
export type Trouble = z.infer<typeof Trouble>;
export type IncidentType = Trouble['type'];

export const INCIDENT_TYPES: readonly IncidentType[] = Trouble.options.map(({ shape }) => shape.type.value);

export const Incident = z.intersection(z.object({ id: z.string(), at: z.number() }), Trouble);
export type Incident = z.infer<typeof Incident>;

/** Eleven hexadecimal digits hold any time in milliseconds before the year 2500. */
const TIME_DIGITS = 11;

/** What the IDs of a millisecond start with. IDs therefore sort by time. */
export const idsAt = (at: number): string => Math.max(0, Math.floor(at)).toString(16).padStart(TIME_DIGITS, '0');

export const INCIDENT_ID = /^[\da-f]{11}-[\da-f]{24}$/;

/** The same trouble at the same time has the same ID, whoever records it. */
export const incidentOf = (at: number, trouble: Trouble, identity: unknown = trouble): Incident => ({
  ...trouble,
  id: `${idsAt(at)}-${digest(identity)}`,
  at: Math.floor(at),
});

/** What a job's head remembers of the incidents that its passes have recorded, so that each is recorded once. */
export const Told = z.object({
  /** The create index of the latest deployment whose failure is recorded. */
  deployment: z.int().optional(),
  /** The index of the version of a launch whose failure is recorded. */
  launch: z.int().optional(),
  /** The ID of the blocked evaluation. */
  blocked: z.string().optional(),
  /** The latest crash of the loop, and the index of the release that loops. */
  crashLoop: z.object({ seenAt: z.number(), release: z.int() }).optional(),
  rollHalted: z.boolean().optional(),
});
export type Told = z.infer<typeof Told>;
