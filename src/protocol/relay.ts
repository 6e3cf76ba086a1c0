import { z } from 'zod';
import type { Capability } from '../model/capabilities.ts';
import { DiskFault } from '../model/disk.ts';
import { MAX_SERIES, SeriesSteps, SeriesSubject, UsageWindow } from './usage.ts';

/** The most bytes of a file or log in one answer. In base64 it still fits an item. */
export const MAX_CHUNK_BYTES = 256 * 1024;

/** An exec session ends after this long, so that one which was forgotten does not outlive its token for ever. */
export const MAX_SESSION_MS = 24 * 3_600_000;

export const LogStream = z.enum(['stdout', 'stderr']);
export type LogStream = z.infer<typeof LogStream>;

const allocId = z.uuid();
/** A path is relative to the allocation's directory. */
const path = z.string().max(4096);
/** From `end`, the offset counts backwards. */
const position = { origin: z.enum(['start', 'end']), offset: z.int().min(0) };

/** One log among several. Without an offset, the read starts where the request's `since` and `lines` say. */
export const WantedLog = z.object({ allocId, task: z.string(), stream: LogStream, offset: position.offset.optional() });

/** What the API can ask of an agent. A log's offsets count every byte ever written to it, across rotation. */
export const Action = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('logs'), allocId, task: z.string(), stream: LogStream, ...position }),
  z.object({ kind: z.literal('read'), allocId, path, ...position }),
  z.object({
    kind: z.literal('jobLogs'),
    namespace: z.string(),
    jobId: z.string(),
    logs: z.array(WantedLog),
    since: z.number().optional(),
    lines: z.int().min(0).optional(),
  }),
  z.object({ kind: z.literal('list'), allocId, path }),
  z.object({ kind: z.literal('stat'), allocId, path }),
  z.object({ kind: z.literal('signal'), allocId, task: z.string().optional(), signal: z.string() }),
  z.object({ kind: z.literal('restart'), allocId, task: z.string().optional(), allTasks: z.boolean() }),
  z.object({ kind: z.literal('allocStats'), allocId }),
  z.object({ kind: z.literal('nodeStats') }),
  /** `endAt` is by the control plane's clock. */
  z.object({
    kind: z.literal('usage'),
    window: UsageWindow,
    endAt: z.number(),
    subjects: z.array(SeriesSubject).max(MAX_SERIES),
  }),
  z.object({ kind: z.literal('diskFault'), allocId }),
  z.object({ kind: z.literal('job'), allocId }),
  z.object({
    kind: z.literal('exec'),
    allocId,
    task: z.string(),
    command: z.array(z.string()).min(1),
    tty: z.boolean(),
    /** Where the agent is to meet the client. The ticket opens one connection. */
    relay: z.object({
      url: z.string(),
      session: z.string().regex(/^[\da-f-]+$/),
      ticket: z.string(),
      window: z.int().min(1),
    }),
  }),
]);
export type Action = z.infer<typeof Action>;

/** An agent is sent only the requests for which it has declared the capability. */
export const ACTION_CAPABILITIES: Record<Action['kind'], Capability> = {
  logs: 'files',
  jobLogs: 'job-logs',
  read: 'files',
  list: 'files',
  stat: 'files',
  signal: 'signals',
  restart: 'signals',
  allocStats: 'stats',
  nodeStats: 'stats',
  usage: 'usage',
  diskFault: 'disk-transfer',
  job: 'strays',
  exec: 'remote-exec',
};

export const NodeRequest = z.object({
  id: z.uuid(),
  action: Action,
  /** For `logs` and `read`: with nothing to return yet, the agent waits this long for more before it answers. */
  waitMs: z.int().min(0).optional(),
});
export type NodeRequest = z.infer<typeof NodeRequest>;

const Chunk = z.object({
  /** The bytes, in base64. */
  data: z.string(),
  /** Where the data starts. It is past the offset asked for when rotation has dropped that. */
  offset: z.int(),
  /** The offset of the end of the file or log. */
  size: z.int(),
  file: z.string(),
});
export type Chunk = z.infer<typeof Chunk>;

const FileEntry = z.object({
  name: z.string(),
  isDirectory: z.boolean(),
  size: z.int(),
  /** The file's mode, as `ls -l` prints it. */
  mode: z.string(),
  modifiedAt: z.number(),
});

const Usage = z.object({ cpuPercent: z.number(), cpuMhz: z.number(), memoryBytes: z.number() });

/** The result of each kind of action. */
export const RESULTS = {
  logs: Chunk,
  /** Null for a log that the node does not have. `final` says that its allocation has ended. */
  jobLogs: z.array(Chunk.omit({ file: true }).extend({ final: z.boolean() }).nullable()),
  read: Chunk,
  list: z.array(FileEntry),
  stat: FileEntry,
  signal: z.null(),
  restart: z.null(),
  allocStats: z.array(Usage.extend({ task: z.string() })),
  nodeStats: z.object({
    uptimeSeconds: z.number(),
    cpuMhz: z.number(),
    cores: z.array(z.object({ user: z.number(), system: z.number(), idle: z.number() })),
    memory: z.object({ total: z.number(), available: z.number(), free: z.number() }),
    disk: z.object({ path: z.string(), size: z.number(), available: z.number() }),
  }),
  usage: z.array(SeriesSteps),
  /** What would keep the allocation's ephemeral disk from being sent, as it is now. */
  diskFault: DiskFault.nullable(),
  /** The job that the allocation runs, with its own group alone. */
  job: z.json(),
  /** The agent is at the relay. */
  exec: z.null(),
} satisfies Record<Action['kind'], z.ZodType>;
export type Result<Kind extends Action['kind']> = z.infer<(typeof RESULTS)[Kind]>;

export const Outcome = z.discriminatedUnion('ok', [
  z.object({ ok: z.literal(true), result: z.json() }),
  z.object({ ok: z.literal(false), error: z.enum(['notFound', 'invalid', 'denied', 'failed']), message: z.string() }),
]);
export type Outcome = z.infer<typeof Outcome>;

/** An agent's answer to a request. The body of the `answer` route is this and `FromNode`. */
export const Answer = z.object({ requestId: z.uuid(), outcome: Outcome });
export type Answer = z.infer<typeof Answer>;

/** Bounds one upload, so that in base64 it stays under Lambda's 6 MB. */
export const MAX_ARCHIVE_BYTES = 3 * 1024 * 1024;

/** A stretch of a log, to outlive the node. */
export const LogStretch = z.object({
  namespace: z.string(),
  jobId: z.string(),
  allocId,
  task: z.string(),
  stream: LogStream,
  offset: z.int().min(0),
  /** The bytes, in base64. */
  data: z.string(),
});
export type LogStretch = z.infer<typeof LogStretch>;

/** The end of a running task's log, which no stretch holds yet. Its bytes are text, which packs better than base64. */
export const LogTail = LogStretch.omit({ data: true }).extend({ latin1: z.string() });
export type LogTail = z.infer<typeof LogTail>;

/**
 * What a node's tails have gained, stored as JSON in raw deflate. Each piece is a log, an offset and text. A round of
 * increments gives a log's names once, and from then on its place among the logs that the round has named.
 */
export const LogIncrement = z.array(
  z.tuple([z.union([LogTail.omit({ offset: true, latin1: true }), z.int()]), z.int().min(0), z.string()]),
);
export type LogIncrement = z.infer<typeof LogIncrement>;

/** Bounds an increment before it is compressed, and so what a reader of a whole round must hold. */
export const MAX_INCREMENT_JSON_BYTES = 128 * 1024;

/**
 * Logs to keep, sent to `archive` with `FromNode`. Safe to repeat. `tails` replaces all of the node's: a JSON list of
 * `LogTail` in gzip and base64, or empty for none.
 */
export const LogArchive = z.union([LogStretch, z.object({ tails: z.string() })]);
export type LogArchive = z.infer<typeof LogArchive>;
