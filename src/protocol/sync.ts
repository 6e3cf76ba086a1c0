import { z } from 'zod';
import { Assignment } from '../model/assignment.ts';
import { Fingerprint } from '../model/fingerprint.ts';
import { Report } from '../model/report.ts';
import { StrayReport } from '../model/stray.ts';
import { HostRowsAddress, Rest } from './host-rows.ts';
import { NodeRequest } from './relay.ts';
import { ConsumerWait, ServiceConsumer, WaitAnswer, Watch, WatchAnswer } from './watch.ts';

export const PROTOCOL_VERSION = 1;

/**
 * Every call is a POST of JSON, and every success a 200. The token goes in `X-Nomad-Token`: the join token for `join`,
 * none for `joinByRole` (which is signed with SigV4), and the node's secret for the rest. A 404 whose body is
 * `UNKNOWN_NODE` tells the agent to join again.
 */
export const AGENT_ROUTES = {
  join: '/agent/v1/join',
  joinByRole: '/agent/v1/join-by-role',
  sync: '/agent/v1/sync',
  job: '/agent/v1/job',
  roster: '/agent/v1/roster',
  identity: '/agent/v1/identity',
  answer: '/agent/v1/answer',
  archive: '/agent/v1/archive',
  disk: '/agent/v1/disk',
  write: '/agent/v1/write',
} as const;

export const UNKNOWN_NODE = 'unknown node';

export const FromNode = z.object({ protocol: z.literal(PROTOCOL_VERSION), nodeId: z.uuid() });

/** The agent makes and saves its ID and secret first, so that a join whose reply is lost can be repeated. */
export const JoinRequest = FromNode.extend({
  secret: z.string().min(32).max(256),
  fingerprint: Fingerprint,
  /** Whether any allocation has not ended here. An unknown node with such tasks is answered as retired, unless it can tell of strays. */
  busy: z.boolean(),
});
export type JoinRequest = z.infer<typeof JoinRequest>;

/** `retired` is an order: stop every task, then join as a new node. */
export const JoinReply = z.object({ retired: z.boolean() });
export type JoinReply = z.infer<typeof JoinReply>;

/** Bounds the reports, which keeps one sync well inside its timeout. */
export const MAX_REPORTS_PER_SYNC = 50;

export const SyncRequest = FromNode.extend({
  /** The sequence grows with every attempt, across restarts. It may jump. */
  sequence: z.int().min(1),
  /** The fingerprint is sent from the agent's start, and from any change, until a sync that carried it succeeds. */
  fingerprint: Fingerprint.optional(),
  /** Allocations whose present state no successful sync has carried. */
  reports: z.array(Report).max(MAX_REPORTS_PER_SYNC),
  /** More reports wait. A node that was down is revived only once it has told all. */
  more: z.boolean(),
  watches: z.array(Watch),
  /** Every task that routes to a service. Absent from an agent that is too old to say. */
  consumers: z.array(ServiceConsumer).optional(),
  waits: z.array(ConsumerWait).optional(),
  /** The host is going away, as on a Spot notice. */
  drain: z.object({ deadlineMs: z.int().min(0), reason: z.string().max(256) }).optional(),
  /** Sent by an agent that can beat. Without `hasRow`, the sync makes the node's beat row anew. */
  beats: z.object({ hasRow: z.boolean() }).optional(),
  /** The short IDs of the claims that the last reply listed. An agent that sends them is sent the jobs of any others. */
  known: z.array(z.string()).optional(),
  /** Every allocation that has not ended and that the last reply had no claim for. Absent until there has been a reply. */
  strays: z.array(StrayReport).optional(),
});
export type SyncRequest = z.infer<typeof SyncRequest>;

export const SentJob = z.object({ incarnation: z.string(), version: z.int(), job: z.unknown() });
export type SentJob = z.infer<typeof SentJob>;

export const SyncReply = z.object({
  /** The request's sequence. A request older than one already seen gets a 409 whose body is the newest sequence. */
  sequence: z.int(),
  retired: z.boolean(),
  intervalMs: z.int(),
  /** Every claim of the node that the read saw. Absence from it is never an order. */
  assignments: z.array(Assignment),
  /** The strays that are booked, and what each should do. */
  strays: z.array(z.object({ allocId: z.string(), desired: z.enum(['run', 'stop']) })).optional(),
  /** When this changes, the table may have gone back in time, so the agent tells everything again. */
  epoch: z.string().optional(),
  /** The jobs of some new claims, which saves the agent a call before it starts them. */
  jobs: z.array(SentJob).optional(),
  /** The ended allocations whose disks the node should send. Each is listed until its outcome is known. */
  transfers: z.array(z.string()).optional(),
  /** A request is listed until it is answered, so the agent remembers which it has carried out. */
  requests: z.array(NodeRequest),
  /** Answers, only for the watches whose digest differs. */
  answers: z.array(WatchAnswer),
  /** Some answers were held back, and no ring will say when to ask again. */
  owed: z.boolean().optional(),
  /** Present if the request had waits, though it may lack some of them. */
  waits: z.array(WaitAnswer).optional(),
  /** The node's meta, with what operators have set through the API. */
  meta: z.record(z.string(), z.string()),
  /** For `http`, a GET of the path is held until a ring (200) or for 20 s (204). */
  doorbell: z
    .discriminatedUnion('kind', [
      z.object({ kind: z.literal('sqs'), url: z.string(), region: z.string() }),
      z.object({ kind: z.literal('http'), path: z.string() }),
    ])
    .optional(),
  /** For an agent that can beat. Without `rest` it syncs every `intervalMs`. */
  rows: HostRowsAddress.optional(),
  rest: Rest.optional(),
});
export type SyncReply = z.infer<typeof SyncReply>;

const each = z.array(z.unknown());
const Envelope = SyncReply.extend({
  assignments: each,
  requests: each,
  answers: each,
  waits: each.optional(),
  doorbell: SyncReply.shape.doorbell.catch(undefined),
  jobs: SyncReply.shape.jobs.catch(undefined),
  strays: SyncReply.shape.strays.catch(undefined),
  rows: SyncReply.shape.rows.catch(undefined),
  rest: SyncReply.shape.rest.catch(undefined),
});
const BareClaim = z.object({ allocId: z.string(), desired: z.unknown().optional() });
const BareRequest = z.object({ id: z.string() });

/** Parts a list into the elements that fit a schema and the rest. */
export function sift<T>(elements: unknown[], schema: z.ZodType<T>): { known: T[]; rest: unknown[] } {
  const results = elements.map((element) => schema.safeParse(element));
  return {
    known: results.flatMap((result) => (result.success ? [result.data] : [])),
    rest: elements.filter((_, at) => !results[at]?.success),
  };
}

/**
 * Reads a reply element by element, so that one which a later release has added cannot hide an order to stop. Of a
 * claim or a request that this agent cannot read, `unknown` keeps what it can still act on.
 */
export function readSyncReply(body: unknown) {
  const reply = Envelope.parse(body);
  const [claims, requests] = [sift(reply.assignments, Assignment), sift(reply.requests, NodeRequest)];
  return {
    ...reply,
    assignments: claims.known,
    requests: requests.known,
    answers: sift(reply.answers, WatchAnswer).known,
    waits: reply.waits && sift(reply.waits, WaitAnswer).known,
    unknown: { claims: sift(claims.rest, BareClaim).known, requests: sift(requests.rest, BareRequest).known },
  };
}
export type ReceivedReply = ReturnType<typeof readSyncReply>;

/**
 * Asks for a job, and is answered with `{ job }` if the allocation's claim names this version. Otherwise it is a 404.
 */
export const JobRequest = FromNode.extend({ allocId: z.uuid(), version: z.int() });
export type JobRequest = z.infer<typeof JobRequest>;

/** Asks for the roster of an allocation's gang, and is answered with it if the claim is open. Otherwise it is a 404. */
export const RosterRequest = FromNode.extend({ allocId: z.uuid() });
export type RosterRequest = z.infer<typeof RosterRequest>;
